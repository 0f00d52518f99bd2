//! A catalog driven through its store, with the test in the place of the crawler and the worker.

use chrono::{DateTime, Utc};
use piprobe_shared::{Report, change::Change};
use piprobe_store::{
    ChangeFilter, ChangePage, Release, Store,
    dump::DumpLine,
    entity::{package, probe, report},
    queue::Judged,
};
use sea_orm::{QueryOrder, prelude::*};

use super::{database::Database, reports::PI};

pub struct Catalog {
    pub store: Store,
    pub database: Database,
}

impl Catalog {
    pub async fn new(database: Database) -> Self {
        let catalog = Self { store: database.open().await, database };
        catalog.use_pi(&[PI]).await;
        catalog
    }

    pub async fn use_pi(&self, versions: &[&str]) {
        let versions: Vec<_> = versions.iter().map(|version| version.parse().unwrap()).collect();
        self.store.choose_pi_versions(&versions).await.unwrap();
    }

    /// A package that was published long before the catalog began.
    pub async fn backfill(&self, name: &str, downloads: i64) {
        self.list(name, "1.0.0", DateTime::UNIX_EPOCH, downloads).await;
    }

    pub async fn release(&self, name: &str, version: &str) {
        self.list(name, version, Utc::now(), 0).await;
    }

    async fn list(&self, name: &str, version: &str, at: DateTime<Utc>, downloads: i64) {
        let line = DumpLine {
            published_at: Some(at),
            monthly_downloads: Some(downloads),
            versions: vec![Release { version: version.into(), ..Default::default() }],
            ..DumpLine::new(name, version)
        };
        self.store.import(vec![line]).await.unwrap();
    }

    pub async fn package(&self, name: &str) -> package::Model {
        package::Entity::find().filter(package::Column::Name.eq(name)).one(self.store.db()).await.unwrap().unwrap()
    }

    pub async fn probes(&self) -> Vec<probe::Model> {
        self.store.plan_probes().await.unwrap();
        let probes = probe::Entity::find().order_by_desc(probe::Column::Priority).order_by_asc(probe::Column::Id);
        probes.all(self.store.db()).await.unwrap()
    }

    /// Most urgent first, as "name@version on Pi".
    pub async fn owed(&self) -> Vec<String> {
        let mut owed = Vec::new();
        for probe in self.probes().await {
            let package = package::Entity::find_by_id(probe.package_id).one(self.store.db()).await.unwrap().unwrap();
            owed.push(format!("{}@{} on {}", package.name, probe.version, probe.pi_version));
        }
        owed
    }

    /// Ends one run of an owed probe with this report. Returns whether it was stored.
    pub async fn run(&self, report: Report) -> bool {
        let pair = (self.package(&report.package.name).await.id, &report.package.version, &report.pi_version);
        let probes = self.probes().await;
        let probe = probes.iter().find(|probe| (probe.package_id, &probe.version, &probe.pi_version) == pair);
        let write = self.store.write().await.unwrap();
        let judged = Judged { report, observations: b"observed".to_vec(), readme: Some("# Read\0me".into()) };
        let stored = write.record(probe.expect("the probe is owed"), judged).await.unwrap();
        write.commit().await.unwrap();
        stored
    }

    /// Runs a probe as often as the catalog asks, always with this result.
    pub async fn settle(&self, report: Report) {
        while !self.run(report.clone()).await {}
    }

    /// Publishes the report's version, and probes it with that result.
    pub async fn publish(&self, report: Report) {
        self.release(&report.package.name, &report.package.version).await;
        self.settle(report).await;
    }

    pub async fn reports(&self) -> Vec<report::Model> {
        report::Entity::find().order_by_id_asc().all(self.store.db()).await.unwrap()
    }

    pub async fn announced(&self) -> Vec<Change> {
        let rows = self.store.changes(&ChangeFilter::default(), ChangePage::After(0), 10_000).await.unwrap();
        rows.into_iter().map(|row| row.change.0).collect()
    }
}
