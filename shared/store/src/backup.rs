//! Backups. A backup is a SQLite file, whichever database it came from, and restores into either.

use std::path::Path;

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt};
use sea_orm::{
    AccessMode, DatabaseTransaction, IntoActiveModel, IsolationLevel, Iterable, PrimaryKeyToColumn, TransactionTrait,
    prelude::*,
    sqlx::{self, ConnectOptions, sqlite::SqliteConnectOptions},
};

use crate::{Store, Write, crawl::entity as crawl, entity::*};

/// Rows in memory at a time. Some hold whole reports.
const ROWS_PER_COPY: usize = 100;

impl Store {
    /// Writes the catalog as it is at one moment to a new file, while others keep using it.
    pub async fn back_up(&self, path: &Path) -> anyhow::Result<()> {
        ensure!(!path.exists(), "{} exists already", path.display());
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Only its owner can read a temporary file, and a backup holds addresses and signing secrets.
        let partial =
            tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        match self.sqlite_file() {
            Some(database) => snapshot(&database, partial.path()).await?,
            None => {
                let copy = Scratch::new(folder)?;
                let backup = Store::open_file(copy.file.path()).await?;
                backup.copy_from(self).await?;
                // Gathers the write-ahead log into one file.
                snapshot(copy.file.path(), partial.path()).await?;
                backup.close().await?;
            }
        }
        partial.as_file().sync_all()?;
        partial.persist_noclobber(path)?;
        Ok(())
    }

    /// Fills an empty catalog from a backup, or from another catalog's SQLite file, which is only read.
    pub async fn restore(&self, path: &Path, scratch: &Path) -> anyhow::Result<()> {
        // A copy, because a backup from an older release must be upgraded.
        let copy = Scratch::new(scratch)?;
        let read = async {
            snapshot(path, copy.file.path()).await?;
            Store::open_existing(copy.file.path()).await
        };
        let backup = read.await.with_context(|| format!("cannot read {} as a backup", path.display()))?;
        let copied = self.copy_from(&backup).await;
        backup.close().await.and(copied)
    }

    async fn copy_from(&self, source: &Store) -> anyhow::Result<()> {
        let (isolation, access) =
            source.is_postgres().then_some((IsolationLevel::RepeatableRead, AccessMode::ReadOnly)).unzip();
        let from = source.db().begin_with_config(isolation, access).await?;
        let to = self.write().await?;
        let held = package::Entity::find().count(to.db()).await? + subscription::Entity::find().count(to.db()).await?;
        ensure!(held == 0, "this catalog is not empty; restore into a new data directory or a new database");
        macro_rules! copy {
            ($($table:ty),*) => { $(copy_table::<$table>(&from, &to).await?;)* };
        }
        // Parents come before their children. Workers and the queue are left out, since running processes fill those tables again.
        copy!(counter::Entity, pi_version::Entity, package::Entity, readme::Entity, version::Entity, download::Entity);
        copy!(
            report::Entity,
            report_body::Entity,
            verdict_history::Entity,
            logged_report::Entity,
            probe::Entity,
            result::Entity,
            change::Entity
        );
        copy!(subscription::Entity, topic::Entity, token::Entity, delivery::Entity, contact::Entity);
        copy!(crawl::state::Entity, crawl::queue::Entity, crawl::name::Entity, crawl::search::Entity);
        from.commit().await?;
        // A new creation time makes web processes rebuild any search index that came from another database.
        to.set_counter("created_at", chrono::Utc::now().timestamp()).await?;
        to.commit().await
    }
}

/// A private file for a SQLite database, in a folder that also takes away the files that SQLite puts beside it.
struct Scratch {
    file: tempfile::NamedTempFile,
    _folder: tempfile::TempDir,
}

impl Scratch {
    fn new(parent: &Path) -> std::io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        Ok(Self { file: tempfile::NamedTempFile::new_in(&folder)?, _folder: folder })
    }
}

async fn snapshot(database: &Path, empty_file: &Path) -> anyhow::Result<()> {
    let mut source =
        SqliteConnectOptions::new().filename(database).read_only(true).disable_statement_logging().connect().await?;
    let target = empty_file.to_str().context("the path is not UTF-8")?;
    sqlx::query("VACUUM INTO ?").bind(target).execute(&mut source).await?;
    Ok(())
}

async fn copy_table<E>(from: &DatabaseTransaction, to: &Write) -> anyhow::Result<()>
where
    E: EntityTrait<Model: IntoActiveModel<E::ActiveModel>, ActiveModel: Send>,
{
    E::delete_many().exec(to.db()).await?;
    let mut batches = E::find().stream(from).await?.boxed().try_chunks(ROWS_PER_COPY);
    while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
        to.insert_all(rows.into_iter().map(|row| row.into_active_model().reset_all()).collect(), None).await?;
    }
    // PostgreSQL does not move a sequence past ids that were inserted by hand.
    if to.db().get_database_backend() == sea_orm::DbBackend::Postgres && E::PrimaryKey::auto_increment() {
        let table = E::default().table_name();
        for key in E::PrimaryKey::iter().map(|key| key.into_column().as_str()) {
            let sql = format!("SELECT setval(pg_get_serial_sequence('{table}', '{key}'), max({key})) FROM {table}");
            to.db().execute_unprepared(&sql).await?;
        }
    }
    Ok(())
}
