//! Bounding the database's size, and hiding packages. Verdicts and their history stay.

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{JoinType, QuerySelect, Set, prelude::*, sea_query::ExprTrait};

use crate::{
    Store, Word,
    entity::{contact, delivery, package, report, report_body, subscription, token, worker},
    pack,
    reports::load_report,
};

const DELIVERY_LOG: TimeDelta = TimeDelta::days(30);
const UNCONFIRMED: TimeDelta = TimeDelta::days(3);
/// Longer than any period over which contacts are counted.
const CONTACTS: TimeDelta = TimeDelta::days(2);
/// How long the links in an e-mail work.
const MAIL_LINKS: TimeDelta = TimeDelta::days(400);
/// How long a release that is no longer the latest keeps its observations, transcripts and logs.
const OLD_LOGS: TimeDelta = TimeDelta::days(90);
const SILENT_WORKERS: TimeDelta = TimeDelta::days(1);

impl Store {
    /// Deletes what is too old at `now`.
    pub async fn trim(&self, now: DateTime<Utc>) -> anyhow::Result<()> {
        let write = self.write().await?;
        let ended = delivery::Column::State.ne(Word(delivery::State::Pending));
        write.delete_where::<delivery::Entity>(ended.and(delivery::Column::CreatedAt.lt(now - DELIVERY_LOG))).await?;
        let unconfirmed = subscription::Column::State.eq(Word(subscription::State::Unconfirmed));
        let expired = unconfirmed.and(subscription::Column::CreatedAt.lt(now - UNCONFIRMED));
        write.delete_where::<subscription::Entity>(expired).await?;
        write.delete_where::<contact::Entity>(contact::Column::CreatedAt.lt(now - CONTACTS)).await?;
        let mailed = token::Column::Purpose.ne(Word(token::Purpose::Manage));
        write.delete_where::<token::Entity>(mailed.and(token::Column::CreatedAt.lt(now - MAIL_LINKS))).await?;
        write.delete_where::<worker::Entity>(worker::Column::SeenAt.lt(now - SILENT_WORKERS)).await?;
        write.commit().await?;
        self.trim_logs(now - OLD_LOGS).await
    }

    async fn trim_logs(&self, before: DateTime<Utc>) -> anyhow::Result<()> {
        let to_package =
            report::Entity::belongs_to(package::Entity).from(report::Column::PackageId).to(package::Column::Id);
        let old = report::Entity::find()
            .select_only()
            .column(report::Column::Id)
            .join(JoinType::InnerJoin, to_package.into())
            .join(JoinType::InnerJoin, report::to_body())
            .filter(report::Column::ProbedAt.lt(before))
            .filter(report::Column::Version.into_expr().ne(package::Column::Version.into_expr()))
            .filter(report_body::Column::Observations.is_not_null());
        for id in old.into_tuple::<i64>().all(self.db()).await? {
            let write = self.write().await?;
            let mut report = load_report(write.db(), id).await?;
            report.runs.clear();
            let body =
                report_body::ActiveModel { report_id: Set(id), report: Set(pack(&report)?), observations: Set(None) };
            body.update(write.db()).await?;
            write.commit().await?;
        }
        Ok(())
    }

    /// Takes a package off the site, feeds and queue, or puts it back. Nothing is deleted.
    pub async fn set_hidden(&self, package_id: i64, hidden: bool) -> anyhow::Result<()> {
        let write = self.write().await?;
        let revision = Set(write.revision());
        let changes = package::ActiveModel { hidden: Set(hidden), revision, ..Default::default() };
        write.update_where(changes, package::Column::Id.eq(package_id)).await?;
        write.commit().await
    }
}
