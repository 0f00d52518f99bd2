//! Write transactions, and the revision counter that lets other processes follow them.

use anyhow::Context;
use sea_orm::{
    DatabaseTransaction, IntoActiveModel, QuerySelect, Set, SqliteTransactionMode, TransactionOptions,
    TransactionTrait,
    prelude::*,
    sea_query::{ExprTrait, OnConflict},
};
use tokio::sync::OwnedMutexGuard;

use crate::{
    ROWS_PER_STATEMENT, Store,
    entity::{counter, package},
};

const REVISION: &str = "revision";

type ColumnOf<A> = <<A as ActiveModelTrait>::Entity as EntityTrait>::Column;

/// A transaction that is the only writer of the catalog until it ends. Dropping it rolls it back.
///
/// Revisions, and the ids of rows inserted here, therefore rise in commit order on both databases:
/// a reader that has seen one has seen all that are lower.
pub struct Write {
    tx: DatabaseTransaction,
    revision: i64,
    _lock: OwnedMutexGuard<()>,
}

impl Store {
    /// Starts a write. Keep it short, and do not start another from inside it.
    pub async fn write(&self) -> anyhow::Result<Write> {
        let lock = self.write_lock.clone().lock_owned().await;
        let tx = self.begin().await?;
        let bumped = counter::Entity::update_many()
            .col_expr(counter::Column::Value, Expr::col(counter::Column::Value).add(1))
            .filter(counter::Column::Name.eq(REVISION))
            .exec_with_returning(&tx)
            .await?;
        let revision = bumped.first().context("the database has lost its revision counter")?.value;
        Ok(Write { tx, revision, _lock: lock })
    }

    /// The revision of the last committed write.
    pub async fn revision(&self) -> anyhow::Result<i64> {
        read_counter(self.db(), REVISION).await
    }

    /// 0 for a counter that was never set.
    pub async fn counter(&self, name: &str) -> anyhow::Result<i64> {
        read_counter(self.db(), name).await
    }

    /// On SQLite this takes the write lock at once, since a transaction that reads first cannot wait for it.
    pub(crate) async fn begin(&self) -> Result<DatabaseTransaction, DbErr> {
        let sqlite_transaction_mode = Some(SqliteTransactionMode::Immediate);
        self.db().begin_with_options(TransactionOptions { sqlite_transaction_mode, ..Default::default() }).await
    }
}

impl Write {
    pub fn db(&self) -> &DatabaseTransaction {
        &self.tx
    }

    /// What to put in `packages.revision` for every package that this write changes for readers.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// Marks packages as changed by this write.
    pub async fn touch(&self, package_ids: &[i64]) -> anyhow::Result<()> {
        for ids in package_ids.chunks(ROWS_PER_STATEMENT) {
            let changed = package::ActiveModel { revision: Set(self.revision), ..Default::default() };
            self.update_where(changed, package::Column::Id.is_in(ids.to_vec())).await?;
        }
        Ok(())
    }

    /// Inserts any number of rows, in as few statements as the databases allow.
    pub async fn insert_all<A>(&self, rows: Vec<A>, on_conflict: Option<OnConflict>) -> anyhow::Result<()>
    where
        A: ActiveModelTrait<Entity: EntityTrait<Model: IntoActiveModel<A>>> + Send,
    {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let mut insert = A::Entity::insert_many(rows.by_ref().take(ROWS_PER_STATEMENT));
            if let Some(on_conflict) = &on_conflict {
                insert = insert.on_conflict(on_conflict.clone());
            }
            insert.exec_without_returning(&self.tx).await?;
        }
        Ok(())
    }

    /// Inserts rows. Where a row with the same `key` exists, its `columns` are replaced instead.
    pub async fn upsert<A>(&self, rows: Vec<A>, key: &[ColumnOf<A>], columns: &[ColumnOf<A>]) -> anyhow::Result<()>
    where
        A: ActiveModelTrait<Entity: EntityTrait<Model: IntoActiveModel<A>>> + Send,
    {
        self.insert_all(rows, Some(OnConflict::columns(key.to_vec()).update_columns(columns.to_vec()).to_owned())).await
    }

    /// Writes the fields that are set in `changes` to every row that matches.
    pub async fn update_where(&self, changes: impl ActiveModelTrait, matches: Expr) -> anyhow::Result<()> {
        Ok(EntityTrait::update_many().set(changes).filter(matches).exec(&self.tx).await.map(drop)?)
    }

    pub async fn delete_where<E: EntityTrait>(&self, matches: Expr) -> anyhow::Result<()> {
        Ok(E::delete_many().filter(matches).exec(&self.tx).await.map(drop)?)
    }

    pub async fn set_counter(&self, name: &str, value: i64) -> anyhow::Result<()> {
        let row = counter::ActiveModel { name: Set(name.to_owned()), value: Set(value) };
        self.upsert(vec![row], &[counter::Column::Name], &[counter::Column::Value]).await
    }

    pub async fn commit(self) -> anyhow::Result<()> {
        Ok(self.tx.commit().await?)
    }
}

pub(crate) async fn read_counter(db: &impl ConnectionTrait, name: &str) -> anyhow::Result<i64> {
    let value = counter::Entity::find_by_id(name).select_only().column(counter::Column::Value).into_tuple().one(db);
    Ok(value.await?.unwrap_or(0))
}
