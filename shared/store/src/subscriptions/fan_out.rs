//! Turning new entries of the change log into deliveries, exactly once.

use chrono::{DateTime, Utc};
use sea_orm::{QuerySelect, QueryTrait, prelude::*, sea_query::ExprTrait};

use super::{Following, new_delivery};
use crate::{
    ChangeFilter, ChangePage, Store, Word, Write,
    entity::{
        change, delivery,
        subscription::{self, Column, State},
        topic,
    },
    write::read_counter,
};

/// A counter: the last change that has its deliveries.
const FANNED_OUT: &str = "fanned_out_change";
const CHANGES_PER_CALL: u64 = 20;

impl Store {
    /// `next_digest` is when a daily subscriber next gets mail.
    pub async fn fan_out(&self, next_digest: DateTime<Utc>) -> anyhow::Result<()> {
        let mut done = self.counter(FANNED_OUT).await?;
        for change in self.changes(&ChangeFilter::default(), ChangePage::After(done), CHANGES_PER_CALL).await? {
            let write = self.write().await?;
            if read_counter(write.db(), FANNED_OUT).await? != done {
                break;
            }
            write.queue_deliveries(&change, next_digest).await?;
            write.set_counter(FANNED_OUT, change.id).await?;
            write.commit().await?;
            done = change.id;
        }
        Ok(())
    }
}

impl Write {
    async fn queue_deliveries(&self, change: &change::Model, next_digest: DateTime<Utc>) -> anyhow::Result<()> {
        let concerned = [Following::Everything, Following::Packages(vec![change.change.package.clone()])];
        let concerned = concerned.into_iter().chain(change.use_cases.iter().copied().map(Following::UseCase));
        let topics: Vec<_> = concerned.flat_map(|following| following.topics()).collect();
        let followers = topic::Entity::find().select_only().column(topic::Column::SubscriptionId);
        let mut reached = Column::Id
            .in_subquery(followers.filter(topic::Column::Topic.is_in(topics)).into_query())
            .and(Column::State.eq(Word(State::Active)));
        if !change.regression {
            reached = reached.and(Column::RegressionsOnly.eq(false));
        }
        let ids = subscription::Entity::find().select_only().column(Column::Id).filter(reached.clone());
        let ids: Vec<i64> = ids.into_tuple().all(self.db()).await?;
        let deliveries = ids.into_iter().map(|id| new_delivery(id, delivery::Kind::Change, Some(change.id)));
        self.insert_all(deliveries.collect(), None).await?;
        let idle = subscription::Entity::update_many().filter(reached).filter(Column::DueAt.is_null());
        idle.col_expr(Column::DueAt, next_due_at(next_digest)).exec(self.db()).await?;
        Ok(())
    }
}

/// When a subscription with changes waiting is due.
pub(super) fn next_due_at(next_digest: DateTime<Utc>) -> Expr {
    Expr::case(Column::Daily.eq(true), next_digest).finally(Utc::now()).into()
}
