//! The queue of packuments to fetch, and which packages are due for it.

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

/// Why a packument is wanted. The first is fetched first.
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
pub struct FetchRequest {
    pub name: String,
    pub urgency: Urgency,
    /// The generation of `_rev` that the packument should have reached.
    pub generation: Option<i64>,
}

impl FetchRequest {
    pub fn recheck(name: String) -> Self {
        Self { name, urgency: Urgency::Recheck, generation: None }
    }
}

impl Store {
    /// The most urgent fetches that are due.
    pub async fn due_fetches(&self, limit: u64) -> anyhow::Result<Vec<queue::Model>> {
        Ok(due().order_by_asc(Column::Urgency).order_by_asc(Column::DueAt).limit(limit).all(self.db()).await?)
    }

    pub async fn count_due_fetches(&self) -> anyhow::Result<u64> {
        Ok(due().count(self.db()).await?)
    }

    /// The packages that someone is waiting for, longest wait first.
    pub async fn requested_names(&self, limit: u64) -> anyhow::Result<Vec<String>> {
        use package::Column::{CheckedAt, Name, RequestedAt};
        let waiting = CheckedAt.is_null().or(Expr::col(RequestedAt).gt(Expr::col(CheckedAt)));
        let select = package::Entity::find().filter(RequestedAt.is_not_null()).filter(waiting);
        Ok(select.order_by_asc(RequestedAt).limit(limit).select_only().column(Name).into_tuple().all(self.db()).await?)
    }

    /// Packages that were last checked before `cutoff`, oldest first. Names that were never listed are skipped,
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
    /// Queues fetches. A name that is already queued is updated only for greater urgency or a new generation.
    pub async fn queue_fetches(&self, requests: impl IntoIterator<Item = FetchRequest>) -> anyhow::Result<()> {
        let now = Utc::now();
        let by_name: BTreeMap<_, _> = requests.into_iter().map(|request| (request.name.clone(), request)).collect();
        let rows = by_name.into_values().map(|request| queue::ActiveModel {
            name: Set(request.name),
            urgency: Set(request.urgency as i32),
            generation: Set(request.generation),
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

    /// Takes fetches off the queue, except those that were requested again after `revision`.
    pub async fn finish_fetches(&self, names: &[&str], revision: i64) -> anyhow::Result<()> {
        let finished = Column::Name.is_in(names.iter().copied()).and(Column::Ticket.lte(revision));
        self.delete_where::<queue::Entity>(finished).await
    }

    /// Counts an attempt at a fetch, and postpones it until `due_at`.
    pub async fn defer_fetch(&self, fetch: &queue::Model, due_at: DateTime<Utc>) -> anyhow::Result<()> {
        let deferred =
            queue::ActiveModel { attempts: Set(fetch.attempts + 1), due_at: Set(due_at), ..Default::default() };
        self.update_where(deferred, Column::Name.eq(&fetch.name).and(Column::Ticket.eq(fetch.ticket))).await
    }

    /// Makes the fetches that would be due before `horizon` due now, and counts them.
    pub async fn expedite_fetches(&self, horizon: DateTime<Utc>) -> anyhow::Result<u64> {
        let update = queue::Entity::update_many().col_expr(Column::DueAt, Expr::value(Utc::now()));
        Ok(update.filter(Column::DueAt.lte(horizon)).exec(self.db()).await?.rows_affected)
    }

    /// Makes the next fetch of every package a full one.
    pub async fn forget_etags(&self) -> anyhow::Result<()> {
        let forgotten = package::ActiveModel { etag: Set(None), ..Default::default() };
        self.update_where(forgotten, package::Column::Etag.is_not_null()).await
    }
}
