//! Everything that is stored about one package.

use piprobe_shared::Verdict;
use sea_orm::{QueryOrder, QuerySelect, prelude::*};

use super::Listing;
use crate::{
    Store,
    entity::{download, package, pi_version, probe, readme, report, verdict_history, version},
};

/// A year of daily figures is as much as a chart can show.
const DOWNLOAD_DAYS: u64 = 365;
const HISTORY_ENTRIES: u64 = 50;

/// A package with its versions, the reports that it has and the probes that it is owed.
#[derive(Debug, Clone)]
pub struct PackageRecords {
    pub package: package::Model,
    pub versions: Vec<version::Model>,
    pub reports: Vec<report::Model>,
    pub probes: Vec<probe::Model>,
}

impl PackageRecords {
    pub fn report(&self, version: &str, pi: &str) -> Option<&report::Model> {
        self.reports.iter().find(|report| report.version == version && report.pi_version == pi)
    }

    pub fn probe(&self, version: &str, pi: &str) -> Option<&probe::Model> {
        self.probes.iter().find(|probe| probe.version == version && probe.pi_version == pi)
    }

    /// The package as a list would show it if `version` were its latest and `pi` the headline.
    pub fn listing(&self, version: Option<&str>, pi: &str) -> Listing {
        let package = &self.package;
        let release = self.versions.iter().find(|release| Some(release.version.as_str()) == version);
        let (published_at, deprecated) = match release {
            Some(release) if package.version.as_deref() != version => (release.published_at, &release.deprecated),
            _ => (package.published_at, &package.deprecated),
        };
        let report = version.and_then(|version| self.report(version, pi));
        let probe = version.and_then(|version| self.probe(version, pi));
        let of_version = self.reports.iter().filter(|report| Some(report.version.as_str()) == version);
        Listing {
            id: package.id,
            revision: package.revision,
            name: package.name.clone(),
            state: *package.state,
            origin: *package.origin,
            hidden: package.hidden,
            version: version.map(str::to_owned),
            description: package.description.clone(),
            license: package.license.clone(),
            deprecated: deprecated.clone(),
            published_at,
            monthly_downloads: package.monthly_downloads,
            earlier_downloads: package.earlier_downloads,
            use_cases: package.use_cases.0.clone(),
            fetch_error: package.fetch_error.clone(),
            verdict: report.map_or(Verdict::Pending, |report| *report.verdict),
            digest: report.map(|report| report.digest.0.clone()),
            matrix: of_version.map(|report| (report.pi_version.clone(), *report.verdict)).collect(),
            parked: probe.filter(|probe| *probe.state == probe::State::Parked).and_then(|probe| probe.error.clone()),
        }
    }
}

impl Store {
    /// None for a package that is unknown or hidden.
    pub async fn package_records(&self, name: &str) -> anyhow::Result<Option<PackageRecords>> {
        let db = self.db();
        let found = package::Entity::find().filter(package::Column::Name.eq(name)).one(db).await?;
        let Some(package) = found.filter(|package| !package.hidden) else { return Ok(None) };
        let id = package.id;
        // Probes come before reports: one that finishes in between shows as done, not as never asked for.
        let probes = probe::Entity::find().filter(probe::Column::PackageId.eq(id)).all(db).await?;
        let reports = report::Entity::find().filter(report::Column::PackageId.eq(id)).all(db).await?;
        let versions = version::Entity::find().filter(version::Column::PackageId.eq(id)).all(db).await?;
        Ok(Some(PackageRecords { package, versions, reports, probes }))
    }

    pub async fn readme(&self, package_id: i64) -> anyhow::Result<Option<String>> {
        Ok(readme::Entity::find_by_id(package_id).one(self.db()).await?.map(|readme| readme.markdown))
    }

    /// Monthly totals by day, oldest first.
    pub async fn download_history(&self, package_id: i64) -> anyhow::Result<Vec<(Date, i64)>> {
        use download::Column::{Day, Monthly, PackageId};
        let days = download::Entity::find().select_only().columns([Day, Monthly]).filter(PackageId.eq(package_id));
        let mut days = days.order_by_desc(Day).limit(DOWNLOAD_DAYS).into_tuple().all(self.db()).await?;
        days.reverse();
        Ok(days)
    }

    /// The latest verdicts that a package was given, newest first.
    pub async fn verdict_history(&self, package_id: i64) -> anyhow::Result<Vec<verdict_history::Model>> {
        use verdict_history::Column::{Id, PackageId};
        let entries = verdict_history::Entity::find().filter(PackageId.eq(package_id)).order_by_desc(Id);
        Ok(entries.limit(HISTORY_ENTRIES).all(self.db()).await?)
    }

    /// The reports of several packages on one Pi, over all their versions.
    pub async fn reports_on(&self, package_ids: &[i64], pi: &str) -> anyhow::Result<Vec<report::Model>> {
        let rows = report::Entity::find().filter(report::Column::PackageId.is_in(package_ids.iter().copied()));
        Ok(rows.filter(report::Column::PiVersion.eq(pi)).all(self.db()).await?)
    }

    pub async fn is_pi_release(&self, version: &str) -> anyhow::Result<bool> {
        Ok(pi_version::Entity::find_by_id(version).count(self.db()).await? > 0)
    }
}
