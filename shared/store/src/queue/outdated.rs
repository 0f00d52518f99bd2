//! Probing again the results whose observations are in an older format, which recorded less.
//!
//! They are owed as rechecks, the lowest priority. A recheck of such a result probes even when its tree is unchanged.

use sea_orm::{QueryOrder, QuerySelect, prelude::*};
use serde::Deserialize;

use super::plan::HEADLINE_WEIGHT;
use crate::{
    Store,
    entity::{
        package, pi_version,
        probe::{self, Reason},
        report, report_body,
    },
    unpack,
};

/// Reports that are examined for one transaction.
const BATCH: u64 = 100;

impl Store {
    /// Owes a probe for each current result whose observations are older than `format`.
    ///
    /// Each report is examined once for each format. The cursor is stored with the probes, so a crash loses none.
    pub async fn owe_outdated(&self, format: u32) -> anyhow::Result<()> {
        let cursor = format!("format_{format}_examined_report");
        loop {
            let unexamined = report::Entity::find().filter(report::Column::Id.gt(self.counter(&cursor).await?));
            let reports = unexamined.order_by_asc(report::Column::Id).limit(BATCH).all(self.db()).await?;
            let Some(last) = reports.last() else { return Ok(()) };
            let matrix = pi_version::matrix(self.db()).await?;
            let mut owed = Vec::new();
            for report in reports.iter().filter(|report| matrix.contains(&report.pi_version)) {
                if let Some(package) = package::Entity::find_by_id(report.package_id).one(self.db()).await?
                    && *package.state == package::State::Listed
                    && !package.hidden
                    && package.version.as_ref() == Some(&report.version)
                    && is_outdated(self.db(), report.id, format).await?
                {
                    let downloads = package.monthly_downloads.unwrap_or(0).clamp(0, HEADLINE_WEIGHT - 1);
                    let weight = downloads + if report.pi_version == matrix[0] { HEADLINE_WEIGHT } else { 0 };
                    let (version, pi) = (&report.version, &report.pi_version);
                    owed.push(probe::ActiveModel::owed(package.id, version, pi, Reason::Recheck, weight));
                }
            }
            let write = self.write().await?;
            // The planner then drops any that a release has superseded meanwhile.
            write.touch(&Vec::from_iter(owed.iter().map(|probe| *probe.package_id.as_ref()))).await?;
            write.owe(owed).await?;
            write.set_counter(&cursor, last.id).await?;
            write.commit().await?;
        }
    }
}

/// Whether a report's observations are older than `format`. False for one that has none, such as an imported report.
pub async fn is_outdated(db: &impl ConnectionTrait, report_id: i64, format: u32) -> anyhow::Result<bool> {
    let body = report_body::Entity::find_by_id(report_id).select_only().column(report_body::Column::Observations);
    let Some(packed) = body.into_tuple::<Option<Vec<u8>>>().one(db).await?.flatten() else { return Ok(false) };
    let stored = tokio::task::spawn_blocking(move || format_of(&packed)).await?;
    Ok(stored.is_some_and(|stored| stored < format))
}

/// None for observations that cannot be read.
pub(super) fn format_of(packed: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    unpack::<Header>(packed).ok().map(|header| header.format)
}
