//! Working out which probes are owed, from the packages that changed since the last plan.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use sea_orm::{DerivePartialModel, QuerySelect, Set, prelude::*};

use crate::{
    ROWS_PER_STATEMENT, Store, Word, Write,
    entity::{
        logged_report,
        package::{self, State},
        pi_version,
        probe::{self, Reason},
        report,
    },
    write::read_counter,
};

/// A counter: packages up to this revision have been planned for.
pub(super) const PLANNED: &str = "planned_revision";
/// How long a request by name keeps a package's probes at the front.
const REQUEST_LASTS: TimeDelta = TimeDelta::hours(1);
/// How long a release counts as new for a package with no verdict, and for the older Pi versions.
const RELEASE_IS_NEW: TimeDelta = TimeDelta::days(2);
/// Above any count of downloads, so that every headline verdict comes before the older Pi versions.
pub(super) const HEADLINE_WEIGHT: i64 = 1 << 27;

#[derive(DerivePartialModel)]
#[sea_orm(entity = "package::Entity")]
struct Package {
    id: i64,
    revision: i64,
    state: Word<State>,
    hidden: bool,
    version: Option<String>,
    published_at: Option<DateTimeUtc>,
    requested_at: Option<DateTimeUtc>,
    monthly_downloads: Option<i64>,
}

#[derive(DerivePartialModel)]
#[sea_orm(entity = "report::Entity")]
struct Probed {
    id: i64,
    package_id: i64,
    version: String,
    pi_version: String,
}

struct Planner {
    /// Headline first, and never empty.
    matrix: Vec<String>,
    /// A release from before this is backfill.
    new_since: DateTime<Utc>,
    owed: Vec<probe::ActiveModel>,
    logged_reports: Vec<logged_report::ActiveModel>,
}

impl Store {
    /// Owes the probes that are missing and drops those that are superseded. Cheap when nothing changed.
    pub async fn plan_probes(&self) -> anyhow::Result<()> {
        self.follow_pi_releases().await?;
        let (planned, head) = (self.counter(PLANNED).await?, self.revision().await?);
        let matrix = pi_version::matrix(self.db()).await?;
        let mut after = (planned, i64::MAX);
        if matrix.is_empty() || changed_packages(self.db(), after, 1).await?.is_empty() {
            return Ok(());
        }
        let created = DateTime::from_timestamp(self.counter("created_at").await?, 0).unwrap_or_default();
        let new_since = Ord::max(created, Utc::now() - RELEASE_IS_NEW);
        let mut planner = Planner { matrix, new_since, owed: Vec::new(), logged_reports: Vec::new() };
        loop {
            let write = self.write().await?;
            if read_counter(write.db(), PLANNED).await? != planned
                || pi_version::matrix(write.db()).await? != planner.matrix
            {
                // Another process has planned meanwhile, or has changed the matrix.
                return Ok(());
            }
            let packages = changed_packages(write.db(), after, ROWS_PER_STATEMENT).await?;
            planner.plan(&write, &packages).await?;
            match packages.last() {
                Some(last) if packages.len() == ROWS_PER_STATEMENT && last.revision <= head => {
                    after = (last.revision, last.id)
                }
                _ => {
                    write.set_counter(PLANNED, head).await?;
                    return write.commit().await;
                }
            }
            write.commit().await?;
        }
    }
}

async fn changed_packages(db: &impl ConnectionTrait, after: (i64, i64), limit: usize) -> Result<Vec<Package>, DbErr> {
    package::changed_after(after).limit(limit as u64).into_partial_model().all(db).await
}

impl Planner {
    async fn plan(&mut self, write: &Write, packages: &[Package]) -> anyhow::Result<()> {
        let db = write.db();
        let packages: HashMap<_, _> = packages.iter().map(|package| (package.id, package)).collect();
        let ids = || packages.keys().copied();
        let reports = report::Entity::find().filter(report::Column::PackageId.is_in(ids()));
        let reports: Vec<Probed> = reports.into_partial_model().all(db).await?;
        let probed = reports.into_iter().into_group_map_by(|report| report.package_id);
        let reports_of = |package_id| probed.get(&package_id).map_or(&[][..], Vec::as_slice);
        let logged_reports =
            logged_report::Entity::find().filter(logged_report::Column::PackageId.is_in(ids())).all(db).await?;
        let logged_reports: HashMap<_, _> =
            logged_reports.into_iter().map(|row| (row.package_id, row.report_id)).collect();
        let owed = probe::Entity::find().filter(probe::Column::PackageId.is_in(ids())).all(db).await?;

        let is_superseded = |probe: &&probe::Model| {
            self.is_superseded(packages[&probe.package_id], probe, reports_of(probe.package_id))
        };
        let superseded: Vec<_> = owed.iter().filter(is_superseded).map(|probe| probe.id).collect();
        for ids in superseded.chunks(ROWS_PER_STATEMENT) {
            probe::Entity::delete_many().filter(probe::Column::Id.is_in(ids.to_vec())).exec(db).await?;
        }
        for package in packages.values() {
            self.plan_package(package, reports_of(package.id), logged_reports.get(&package.id).copied());
        }
        write.owe(self.owed.drain(..)).await?;
        let rows = std::mem::take(&mut self.logged_reports);
        write.upsert(rows, &[logged_report::Column::PackageId], &[logged_report::Column::ReportId]).await
    }

    fn is_superseded(&self, package: &Package, probe: &probe::Model, reports: &[Probed]) -> bool {
        let Some(latest) = package.probeable_version() else { return true };
        let imported = matches!(*probe.reason, Reason::Backfill | Reason::PiRelease)
            && reports.iter().any(|report| report.version == probe.version && report.pi_version == probe.pi_version);
        !probe.pinned && (imported || probe.version != latest || !self.matrix.contains(&probe.pi_version))
    }

    /// The headline comes first. The other Pi versions are owed once it has its report.
    fn plan_package(&mut self, package: &Package, reports: &[Probed], logged: Option<i64>) {
        let Some(latest) = package.probeable_version() else { return };
        let report_on = |pi: &str| reports.iter().find(|report| report.version == latest && report.pi_version == pi);
        let logged = reports.iter().find(|report| Some(report.id) == logged);
        let released = logged.is_some_and(|logged| logged.version != latest);
        let reason = |otherwise: Reason| match package {
            Package { requested_at: Some(at), .. } if Utc::now() - *at < REQUEST_LASTS => Reason::Requested,
            _ if released => Reason::NewRelease,
            _ => otherwise,
        };
        let first_time =
            if package.published_at > Some(self.new_since) { Reason::NewRelease } else { Reason::Backfill };
        let downloads = package.monthly_downloads.unwrap_or(0).clamp(0, HEADLINE_WEIGHT - 1);
        let (headline, others) = (&self.matrix[0], &self.matrix[1..]);
        // A version that was probed before it became the latest is probed again, so that the change is announced.
        let Some(current) = report_on(headline).filter(|_| !released) else {
            let reason = reason(if logged.is_some() { Reason::PiRelease } else { first_time });
            let weight = HEADLINE_WEIGHT + downloads;
            return self.owed.push(probe::ActiveModel::owed(package.id, latest, headline, reason, weight));
        };
        if logged.is_none_or(|logged| logged.id != current.id) {
            self.logged_reports.push(logged_report::ActiveModel {
                package_id: Set(package.id),
                report_id: Set(current.id),
                previous_version: Set(None),
            });
        }
        // Behind new releases on the headline, which must have their verdicts within minutes.
        let reason = Ord::min(reason(first_time), Reason::NewRelease);
        for pi in others.iter().filter(|pi| report_on(pi).is_none()) {
            self.owed.push(probe::ActiveModel::owed(package.id, latest, pi, reason, downloads));
        }
    }
}

impl Package {
    fn probeable_version(&self) -> Option<&str> {
        self.version.as_deref().filter(|_| *self.state == State::Listed && !self.hidden)
    }
}
