//! Verdicts across versions and packages.

use sea_orm::{QueryOrder, QuerySelect, prelude::*};

use crate::{
    Store,
    entity::{pi_version, report, verdict_history},
};

const HISTORY_ENTRIES: u64 = 50;

impl Store {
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
