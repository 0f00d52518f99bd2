//! The operator's commands: `reprobe`, `rejudge`, `hide` and `grant-worker`.

use anyhow::{Context, ensure};
use piprobe_crawler::queue::{self, JobQueue};
use piprobe_shared::{PackageName, PackageSpec, text};
use piprobe_store::{
    Store,
    entity::{package, pi_version, probe::Reason, version},
};
use sea_orm::prelude::*;

use super::database::Database;

#[derive(clap::Args)]
pub struct Reprobe {
    /// NAME or NAME@VERSION. They go to the front of the queue, even if they were parked
    #[arg(required_unless_present = "all")]
    packages: Vec<PackageSpec>,
    /// Every package, behind new releases
    #[arg(long, conflicts_with = "packages")]
    all: bool,
    #[command(flatten)]
    database: Database,
}

impl Reprobe {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.database.open_existing().await?;
        let matrix = pi_version::matrix(store.db()).await?;
        ensure!(!matrix.is_empty(), "no Pi release is known yet; run `piprobe crawl` first");
        let mut wanted = Vec::new();
        for spec in &self.packages {
            let package = find(&store, &spec.name).await?;
            ensure!(!package.hidden, "{} is hidden; show it first with `piprobe hide --undo`", spec.name);
            ensure!(*package.state == package::State::Listed, "the registry does not serve {}", spec.name);
            wanted.push((package.id, wanted_version(&store, &package, spec).await?));
        }
        let write = store.write().await?;
        for (package_id, version) in &wanted {
            write.owe_now(*package_id, version, &matrix).await?;
        }
        let count = if self.all { write.owe_all(Reason::Reprobe).await? } else { wanted.len() };
        write.commit().await?;
        println!("Queued {} on Pi {}", text::count(count, "package"), text::list(&matrix, 10));
        store.close().await
    }
}

#[derive(clap::Args)]
pub struct Rejudge {
    /// [default: all]
    packages: Vec<PackageName>,
    #[command(flatten)]
    database: Database,
}

impl Rejudge {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.database.open_existing().await?;
        let count = queue::rejudge(&store, &find_ids(&store, &self.packages).await?).await?;
        println!("Re-judged {}", text::count(count, "report"));
        store.close().await
    }
}

#[derive(clap::Args)]
pub struct Hide {
    #[arg(required = true)]
    packages: Vec<PackageName>,
    /// Show them again
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    database: Database,
}

impl Hide {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.database.open_existing().await?;
        for (id, name) in find_ids(&store, &self.packages).await?.into_iter().zip(&self.packages) {
            store.set_hidden(id, !self.undo).await?;
            println!("{name} is {}", if self.undo { "shown" } else { "hidden" });
        }
        store.close().await
    }
}

#[derive(clap::Args)]
pub struct GrantWorker {
    /// A role that exists already, and owns nothing
    role: String,
    #[command(flatten)]
    database: Database,
}

impl GrantWorker {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.database.open().await?;
        JobQueue::open(&store).await?;
        store.grant_worker(&self.role).await?;
        println!("{} can now take probe jobs and hand back observations", text::printable(&self.role));
        store.close().await
    }
}

pub async fn find(store: &Store, name: &PackageName) -> anyhow::Result<package::Model> {
    let found = package::Entity::find().filter(package::Column::Name.eq(name.as_str())).one(store.db()).await?;
    found.with_context(|| format!("{name} is not in the catalog"))
}

async fn find_ids(store: &Store, names: &[PackageName]) -> anyhow::Result<Vec<i64>> {
    let mut ids = Vec::new();
    for name in names {
        ids.push(find(store, name).await?.id);
    }
    Ok(ids)
}

/// The newest published version that a spec allows. With no version or range, that is the latest.
pub async fn wanted_version(store: &Store, package: &package::Model, spec: &PackageSpec) -> anyhow::Result<String> {
    let latest = package.version.as_deref().unwrap_or_default();
    let Some(wanted) = spec.wanted.as_deref().filter(|wanted| *wanted != "latest") else {
        return Ok(latest.to_owned());
    };
    let range =
        nodejs_semver::Range::parse(wanted).ok().with_context(|| format!("{wanted:?} is not a version or a range"))?;
    let rows = version::Entity::find().filter(version::Column::PackageId.eq(package.id)).all(store.db()).await?;
    let served = rows
        .into_iter()
        .filter(|row| !row.removed)
        .filter_map(|row| Some((nodejs_semver::Version::parse(&row.version).ok()?, row.version)));
    let best = served.filter(|(version, _)| range.satisfies(version)).max().map(|(_, text)| text);
    best.with_context(|| format!("{} has no version {wanted}; the latest is {latest}", spec.name))
}
