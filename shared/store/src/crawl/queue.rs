//! The packuments that are owed a read, and which packages are due to join them.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use sea_orm::{
    Condition, QueryOrder, QuerySelect, Set,
    prelude::*,
    sea_query::{ExprTrait, NullOrdering, OnConflict, Order},
};

use super::{
    entity::queue::{self, Column},
    find_all,
};
use crate::{
    Store, Word, Write,
    entity::package::{self, Origin, State},
};

/// Why a packument is wanted. The first is read first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// The feed says that a package in the catalog has changed.
    Changed,
    /// The feed has just shown a likely name.
    Fresh,
    /// A routine check.
    Recheck,
    Searched,
    /// Any other name that the replication service has.
    Listed,
}

#[derive(Debug, Clone)]
pub struct Wish {
    pub name: String,
    pub urgency: Urgency,
    /// The generation of `_rev` that the packument should have reached.
    pub generation: Option<i64>,
}

impl Wish {
    pub fn recheck(name: String) -> Self {
        Self { name, urgency: Urgency::Recheck, generation: None }
    }
}

impl Store {
    /// The most urgent reads that are due.
    pub async fn due_reads(&self, limit: u64) -> anyhow::Result<Vec<queue::Model>> {
        Ok(due().order_by_asc(Column::Urgency).order_by_asc(Column::DueAt).limit(limit).all(self.db()).await?)
    }

    pub async fn count_due_reads(&self) -> anyhow::Result<u64> {
        Ok(due().count(self.db()).await?)
    }

    /// The packages that someone is waiting for, longest wait first.
    pub async fn requested_names(&self, limit: u64) -> anyhow::Result<Vec<String>> {
        use package::Column::{CheckedAt, Name, RequestedAt};
        let waiting = CheckedAt.is_null().or(Expr::col(RequestedAt).gt(Expr::col(CheckedAt)));
        let select = package::Entity::find().filter(RequestedAt.is_not_null()).filter(waiting);
        Ok(select.order_by_asc(RequestedAt).limit(limit).select_only().column(Name).into_tuple().all(self.db()).await?)
    }

    /// Packages that were last checked before `cutoff`, oldest first. Names that came to nothing are left alone,
    /// unless the operator chose them.
    pub async fn unchecked_since(&self, cutoff: DateTime<Utc>, limit: Option<u64>) -> anyhow::Result<Vec<String>> {
        use package::Column::{CheckedAt, Name};
        let worth_it = Condition::any()
            .add(package::Column::State.is_in([State::Unchecked, State::Listed].map(Word)))
            .add(package::Column::Version.is_not_null())
            .add(package::Column::Origin.is_in([Origin::Starter, Origin::Added].map(Word)));
        let select = package::Entity::find().filter(worth_it).filter(CheckedAt.is_null().or(CheckedAt.lt(cutoff)));
        let select = select.order_by_with_nulls(CheckedAt, Order::Asc, NullOrdering::First).limit(limit);
        Ok(select.select_only().column(Name).into_tuple().all(self.db()).await?)
    }

    pub async fn packages_named(&self, names: &[&str]) -> anyhow::Result<Vec<package::Model>> {
        Ok(find_all(self.db(), package::Entity::find(), package::Column::Name, names).await?)
    }
}

fn due() -> Select<queue::Entity> {
    queue::Entity::find().filter(Column::DueAt.lte(Utc::now()))
}

impl Write {
    /// Queues reads. A name that is queued already is disturbed only by greater urgency or by a new generation.
    pub async fn wish(&self, wishes: impl IntoIterator<Item = Wish>) -> anyhow::Result<()> {
        let now = Utc::now();
        let by_name: BTreeMap<_, _> = wishes.into_iter().map(|wish| (wish.name.clone(), wish)).collect();
        let rows = by_name.into_values().map(|wish| queue::ActiveModel {
            name: Set(wish.name),
            urgency: Set(wish.urgency as i32),
            generation: Set(wish.generation),
            attempts: Set(0),
            due_at: Set(now),
            ticket: Set(self.revision()),
        });
        let more_urgent = Expr::col(("excluded", Column::Urgency)).lt(Expr::col((queue::Entity, Column::Urgency)));
        let on_conflict = OnConflict::column(Column::Name)
            .update_columns([Column::Urgency, Column::Generation, Column::Attempts, Column::DueAt, Column::Ticket])
            .action_and_where(more_urgent.or(Expr::col(("excluded", Column::Generation)).is_not_null()))
            .to_owned();
        self.insert_all(rows.collect(), Some(on_conflict)).await
    }

    /// Takes reads off the queue, except those that were wished for again after `revision`.
    pub async fn finish_reads(&self, names: &[&str], revision: i64) -> anyhow::Result<()> {
        let finished = Column::Name.is_in(names.iter().copied()).and(Column::Ticket.lte(revision));
        queue::Entity::delete_many().filter(finished).exec(self.db()).await?;
        Ok(())
    }

    /// Counts an attempt at a read, and leaves it until `due_at`.
    pub async fn defer_read(&self, read: &queue::Model, due_at: DateTime<Utc>) -> anyhow::Result<()> {
        queue::Entity::update_many()
            .col_expr(Column::Attempts, Expr::value(read.attempts + 1))
            .col_expr(Column::DueAt, Expr::value(due_at))
            .filter(Column::Name.eq(&read.name).and(Column::Ticket.eq(read.ticket)))
            .exec(self.db())
            .await?;
        Ok(())
    }

    /// Makes the reads that would be due before `horizon` due now, and counts them.
    pub async fn hasten_reads(&self, horizon: DateTime<Utc>) -> anyhow::Result<u64> {
        let update = queue::Entity::update_many().col_expr(Column::DueAt, Expr::value(Utc::now()));
        Ok(update.filter(Column::DueAt.lte(horizon)).exec(self.db()).await?.rows_affected)
    }

    /// Makes the next read of every package a full one.
    pub async fn forget_etags(&self) -> anyhow::Result<()> {
        let update = package::Entity::update_many().col_expr(package::Column::Etag, Expr::value(None::<String>));
        update.exec(self.db()).await?;
        Ok(())
    }
}
