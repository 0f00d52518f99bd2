//! `piprobe add` and `piprobe crawl`: they read the registry and queue probes, and run none.

use std::{collections::HashMap, process::ExitCode};

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use piprobe_crawler::crawl::{self, Crawler, Outcome, describe_progress};
use piprobe_shared::{PackageSpec, text};
use piprobe_store::{
    ProbeRequested, Store, Word,
    entity::{package::Origin, pi_version, probe},
};
use sea_orm::prelude::*;

use super::{admin, database::Database};
use crate::{EXIT_ERROR, settings::ProbeSettings};

const NO_PI: &str = "the registry has no release of Pi, so nothing can be probed; name one in PIPROBE_PI_VERSIONS";

#[derive(clap::Args)]
pub struct Tracking {
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    crawl: crawl::Settings,
    #[command(flatten)]
    probe: ProbeSettings,
}

impl Tracking {
    async fn open(self) -> anyhow::Result<(Store, Crawler)> {
        let store = self.database.open().await?;
        if !self.probe.pi_versions.is_empty() {
            store.choose_pi_versions(&self.probe.pi_versions).await?;
        }
        Ok((store.clone(), Crawler::new(store, self.probe.registries().await?, self.crawl).await?))
    }
}

#[derive(clap::Args)]
pub struct Add {
    /// NAME, or NAME@VERSION to have that version probed as well as the latest
    #[arg(required = true)]
    packages: Vec<PackageSpec>,
    #[command(flatten)]
    tracking: Tracking,
}

impl Add {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let (store, crawler) = self.tracking.open().await?;
        let names: Vec<_> = self.packages.iter().map(|spec| spec.name.clone()).collect();
        for name in &names {
            store.request_package(name, Origin::Added).await?;
        }
        let (outcomes, ()) = tokio::try_join!(crawler.fetch(&names), crawler.check_pi_releases())?;
        let outcomes: HashMap<_, _> = outcomes.into_iter().collect();
        store.plan_probes().await?;
        let mut code = ExitCode::SUCCESS;
        for spec in &self.packages {
            match queue(&store, spec, &outcomes[&spec.name]).await {
                Ok(line) => println!("{}", text::printable(&line)),
                Err(error) => {
                    eprintln!("error: {}", text::printable(&format!("{error:#}")));
                    code = EXIT_ERROR.into();
                }
            }
        }
        store.close().await.map(|()| code)
    }
}

/// Owes the probe of the version that was asked for, and describes its state.
async fn queue(store: &Store, spec: &PackageSpec, outcome: &Outcome) -> anyhow::Result<String> {
    use piprobe_store::entity::package::State;
    let name = &spec.name;
    if let Outcome::Failed(reason) = outcome {
        bail!("cannot read {name}: {reason}. It stays tracked, and the next crawl tries again");
    }
    let package = admin::find(store, name).await?;
    match *package.state {
        State::Listed => ensure!(!package.hidden, "{name} is hidden; show it with `piprobe hide --undo {name}`"),
        State::Unpublished => bail!("{name} has been unpublished"),
        State::NotFound | State::Unchecked | State::NotPi => {
            bail!("{name} was not found in this registry; check the spelling")
        }
    }
    let version = admin::wanted_version(store, &package, spec).await?;
    let headline = pi_version::matrix(store.db()).await?.into_iter().next();
    let headline = headline.with_context(|| format!("{name} is tracked, but {NO_PI}"))?;
    let is_probed = match spec.wanted {
        Some(_) => store.request_probe(package.id, &version, &headline).await? == ProbeRequested::AlreadyProbed,
        None => piprobe_store::entity::report::find(package.id, &version, &headline).count(store.db()).await? > 0,
    };
    let state = if is_probed { "already probed" } else { "queued for a probe" };
    Ok(format!("Tracking {name}@{version}: {state} on Pi {headline}"))
}

impl Tracking {
    pub async fn crawl(self) -> anyhow::Result<ExitCode> {
        let (store, crawler) = self.open().await?;
        let summary = tokio::select! {
            summary = crawler.pass() => summary?,
            never = show_progress(&crawler) => match never {},
        };
        println!("{}", text::printable(&summary.to_string()));
        ensure!(!summary.registry_failed(), "the registry could not be read, and the catalog is as it was");
        store.plan_probes().await?;
        if pi_version::matrix(store.db()).await?.is_empty() {
            eprintln!("warning: {NO_PI}");
        }
        let owed =
            probe::Entity::find().filter(probe::Column::State.ne(Word(probe::State::Parked))).count(store.db()).await?;
        println!("{} queued.", text::count(owed.try_into()?, "probe"));
        store.close().await.map(|()| ExitCode::SUCCESS)
    }
}

/// One changing line on a terminal, and a line now and then elsewhere.
async fn show_progress(crawler: &Crawler) -> std::convert::Infallible {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let pause = std::time::Duration::from_millis(if bar.is_hidden() { 10_000 } else { 100 });
    let progress = crawler.progress();
    loop {
        tokio::time::sleep(pause).await;
        match progress.borrow().as_ref().map(describe_progress) {
            Some(line) if bar.is_hidden() => eprintln!("{line}"),
            line => bar.set_message(line.unwrap_or_default()),
        }
        bar.tick();
    }
}
