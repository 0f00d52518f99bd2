//! Scheduling probes again that already have a report or were parked.

use chrono::Utc;
use sea_orm::{QuerySelect, QueryTrait, Set, prelude::*};

use crate::{
    Word, Write,
    entity::{
        logged_report, package, pi_version,
        probe::{self, Reason, State},
    },
};

impl Write {
    /// Owes the latest version of every listed package again, and gives parked probes another try.
    /// A recheck covers the headline only. Returns how many packages that is.
    pub async fn owe_all(&self, reason: Reason) -> anyhow::Result<usize> {
        use package::Column;
        let mut matrix = pi_version::matrix(self.db()).await?;
        let mut listed = package::Entity::find()
            .select_only()
            .columns([Column::Id, Column::Version, Column::MonthlyDownloads])
            .filter(Column::State.eq(Word(package::State::Listed)))
            .filter(Column::Hidden.eq(false))
            .filter(Column::Version.is_not_null());
        let mut parked =
            probe::Entity::update_many().set(unparked_now()).filter(probe::Column::State.eq(Word(State::Parked)));
        if reason == Reason::Recheck {
            matrix.truncate(1);
            let probed =
                logged_report::Entity::find().select_only().column(logged_report::Column::PackageId).into_query();
            listed = listed.filter(Column::Id.in_subquery(probed));
        } else {
            parked = parked.col_expr(probe::Column::Starts, Expr::value(0));
        }
        let unparked = parked.exec_with_returning(self.db()).await?;
        self.touch(&unparked.iter().map(|probe| probe.package_id).collect::<Vec<_>>()).await?;
        let listed: Vec<(i64, String, Option<i64>)> = listed.into_tuple().all(self.db()).await?;
        let pairs = listed.iter().flat_map(|package| matrix.iter().map(move |pi| (package, pi)));
        let owed = pairs.map(|((id, version, downloads), pi)| {
            probe::ActiveModel::owed(*id, version, pi, reason, downloads.unwrap_or(0))
        });
        self.owe(owed.collect::<Vec<_>>()).await?;
        Ok(listed.len())
    }

    /// Puts one version of a package at the front of the queue for these Pi versions, even if it was parked.
    pub async fn owe_now(&self, package_id: i64, version: &str, pi_versions: &[String]) -> anyhow::Result<()> {
        let owed = pi_versions.iter().map(|pi| probe::ActiveModel::owed(package_id, version, pi, Reason::Requested, 0));
        self.owe(owed.collect::<Vec<_>>()).await?;
        let pinned = probe::ActiveModel { pinned: Set(true), starts: Set(0), attempts: Set(0), ..unparked_now() };
        self.update_where(pinned, probe::of_release(package_id, version, pi_versions)).await?;
        self.touch(&[package_id]).await
    }
}

fn unparked_now() -> probe::ActiveModel {
    probe::ActiveModel { state: Set(Word(State::Waiting)), not_before: Set(Utc::now()), ..Default::default() }
}
