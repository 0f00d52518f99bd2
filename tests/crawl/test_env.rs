//! A real database and crawler beside the npm stand-in.

use std::{collections::BTreeMap, sync::Arc};

use clap::Parser;
use piprobe_crawler::crawl::{self, Crawler, Outcome, Summary};
use piprobe_npm::Registries;
use piprobe_npm_standin::{Request, Service, Settings, Standin};
use piprobe_store::{
    Store,
    entity::{
        package::{self, Origin, State},
        probe, report,
    },
};
use sea_orm::EntityTrait;
use tempfile::TempDir;
use tokio::process::Command;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::support::eventually;

pub const PI: &str = "1.11.0";
pub const DISCOVER: &[&str] = &["--discover"];
/// Six fields, so that a test need not wait for the minute.
pub const EVERY_SECOND: &str = "* * * * * *";

#[derive(Parser)]
#[command(args_override_self = true)]
struct Flags {
    #[command(flatten)]
    settings: crawl::Settings,
}

pub struct TestEnv {
    pub npm: Standin,
    pub store: Store,
    pub folder: TempDir,
}

impl TestEnv {
    pub async fn new() -> Self {
        Self::with(Settings::default()).await
    }

    pub async fn with(settings: Settings) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::open_file(&folder.path().join("catalog.db")).await.unwrap();
        Self { npm: Standin::start_with(settings).unwrap(), store, folder }
    }

    /// A crawler for the stand-in, with no starter list and no waits unless the flags say otherwise.
    pub async fn crawler(&self, flags: &[&str]) -> Crawler {
        self.crawler_at(self.npm.url(), flags).await
    }

    pub async fn crawler_at(&self, registry: &str, flags: &[&str]) -> Crawler {
        let [downloads, replication] = [Service::Downloads, Service::Replication].map(|s| self.npm.service_url(s));
        let usual =
            ["crawl", "--pace=off", "--starter=off", "--downloads-url", downloads, "--replication-url", replication];
        let settings = Flags::parse_from(usual.iter().chain(flags)).settings;
        let registries = Registries::only(registry.parse().unwrap()).unwrap();
        Crawler::new(self.store.clone(), registries, settings).await.unwrap()
    }

    pub async fn pass(&self, flags: &[&str]) -> Summary {
        self.crawler(flags).await.pass().await.unwrap()
    }

    /// Runs the schedules until the guard is dropped.
    pub async fn run(&self, flags: &[&str]) -> DropGuard {
        let stop = CancellationToken::new();
        tokio::spawn(Arc::new(self.crawler(flags).await).run(stop.clone()));
        stop.drop_guard()
    }

    /// The binary, on this catalog and stand-in. It is killed when dropped.
    pub fn piprobe(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
        command.args(args).envs(self.npm.env()).env("PIPROBE_DATA_DIR", self.folder.path()).kill_on_drop(true);
        command
            .env_remove("PIPROBE_DATABASE_URL")
            .env("PIPROBE_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
        command.env("PIPROBE_STARTER", "off").env("PIPROBE_PI_VERSIONS", PI).env("PIPROBE_LOG", "warn");
        command
    }

    /// Waits for a worker to store this report.
    pub async fn report(&self, name: &str, version: &str, pi: &str) -> report::Model {
        let id = self.package(name).await.id;
        eventually(name, async || {
            let owed = self.all::<probe::Entity>().await;
            let stuck = owed.iter().find(|probe| *probe.state == probe::State::Parked || probe.attempts > 2);
            assert_eq!(stuck, None);
            report::find(id, version, pi).one(self.store.db()).await.unwrap()
        })
        .await
    }

    /// What `piprobe add` does.
    pub async fn add(&self, name: &str) -> Outcome {
        let name = name.parse().unwrap();
        self.store.request_package(&name, Origin::Added).await.unwrap();
        self.crawler(&[]).await.fetch(&[name]).await.unwrap().remove(0).1
    }

    pub async fn find(&self, name: &str) -> Option<package::Model> {
        self.store.packages_named(&[name]).await.unwrap().pop()
    }

    pub async fn package(&self, name: &str) -> package::Model {
        self.find(name).await.unwrap_or_else(|| panic!("{name} is not in the catalog"))
    }

    pub async fn is_listed_at(&self, name: &str, version: &str) -> bool {
        self.find(name).await.is_some_and(|row| *row.state == State::Listed && row.version.as_deref() == Some(version))
    }

    pub async fn all<E: EntityTrait>(&self) -> Vec<E::Model> {
        E::find().all(self.store.db()).await.unwrap()
    }

    pub async fn listed(&self) -> BTreeMap<String, package::Model> {
        let rows = self.all::<package::Entity>().await.into_iter();
        rows.filter(|row| *row.state == State::Listed).map(|row| (row.name.clone(), row)).collect()
    }

    pub async fn listed_names(&self) -> Vec<String> {
        self.listed().await.into_keys().collect()
    }

    /// The requests so far whose path has this text.
    pub fn requests_for(&self, part: &str) -> Vec<Request> {
        self.npm.requests().into_iter().filter(|request| request.path.contains(part)).collect()
    }
}

/// Whether a request was for the packument of a package other than Pi.
pub fn is_packument(request: &Request) -> bool {
    request.service == Service::Registry
        && !request.path.starts_with("/-/")
        && !request.path.contains(piprobe_npm::PI_PACKAGE)
}

/// Runs a command that must succeed, and gives what it printed.
pub async fn succeed(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
