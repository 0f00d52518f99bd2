//! Opening the database and bringing its tables up to date.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use piprobe_migrations::{Migrator, MigratorTrait};
use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend,
    sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous},
    sqlx::{Connection, PgConnection, postgres::PgConnectOptions},
};

const POOL_SIZE: u32 = 8;
/// How long a statement waits for a connection, or for another process to finish writing.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// The write-ahead log is cut back to this size after a burst of writes.
const WAL_BYTES: u64 = 64 << 20;
/// Any number that no other user of the database locks.
const MIGRATION_LOCK: i64 = 0x7069_7072_6f62;

/// A pool of connections to the catalog. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Store {
    db: DatabaseConnection,
    /// Serialises this process's writers, so that they hold no connection while they wait.
    pub(crate) write_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Store {
    /// Opens a `sqlite:` or `postgres:` URL, and creates or upgrades the tables.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        Self::connect(url, None).await?.migrate().await
    }

    /// Opens or creates a SQLite file, whatever characters its path holds.
    pub async fn open_file(path: &Path) -> anyhow::Result<Self> {
        let open = async { Self::connect("sqlite:catalog", Some(path)).await?.migrate().await };
        open.await.with_context(|| format!("cannot use {}", path.display()))
    }

    /// Like [`Store::open_file`], but refuses a SQLite file that holds no catalog.
    pub(crate) async fn open_existing(path: &Path) -> anyhow::Result<Self> {
        let store = Self::connect("sqlite:catalog", Some(path)).await?;
        anyhow::ensure!(!piprobe_migrations::applied(&store.db).await?.is_empty(), "it holds no catalog");
        store.migrate().await
    }

    /// Moves SQLite's write-ahead log into the main file first, so that a copy of that file is complete.
    pub async fn close(self) -> anyhow::Result<()> {
        if !self.is_postgres() {
            self.db.execute_unprepared("PRAGMA wal_checkpoint(PASSIVE)").await?;
        }
        // A connection to a server that has gone away may never close.
        tokio::time::timeout(CLOSE_TIMEOUT, self.db.close()).await.unwrap_or(Ok(()))?;
        Ok(())
    }

    /// For reading. Changes to packages, reports and the change log go through [`Store::write`].
    pub fn db(&self) -> &DatabaseConnection {
        &self.db
    }

    pub fn is_postgres(&self) -> bool {
        self.db.get_database_backend() == DbBackend::Postgres
    }

    /// None on PostgreSQL.
    pub fn sqlite_file(&self) -> Option<PathBuf> {
        (!self.is_postgres()).then(|| self.db.get_sqlite_connection_pool().connect_options().get_filename().to_owned())
    }

    async fn connect(url: &str, file: Option<&Path>) -> anyhow::Result<Self> {
        if !["sqlite:", "postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            bail!("the database URL must start with sqlite: or postgres://");
        }
        if url.starts_with("postgres") {
            // The pool would try for half a minute and then report a timeout, and sea-orm's errors quote the URL.
            let options: PgConnectOptions = url.parse().context("the database URL cannot be read")?;
            let connecting = tokio::time::timeout(BUSY_TIMEOUT, PgConnection::connect_with(&options)).await;
            let place = || format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
            connecting.with_context(place)?.map_err(|error| anyhow::anyhow!("{}: {error}", place()))?.close().await?;
        }
        let file = file.map(Path::to_owned);
        let mut options = ConnectOptions::new(url);
        options.max_connections(POOL_SIZE).acquire_timeout(BUSY_TIMEOUT).sqlx_logging(false);
        options.test_before_acquire(!url.starts_with("sqlite:"));
        options.map_sqlx_sqlite_opts(move |options: SqliteConnectOptions| {
            file.iter()
                .fold(options, SqliteConnectOptions::filename)
                .create_if_missing(true)
                .busy_timeout(BUSY_TIMEOUT)
                .synchronous(SqliteSynchronous::Normal)
                .pragma("journal_size_limit", WAL_BYTES.to_string())
        });
        let db = Database::connect(options).await.context("cannot connect to the database")?;
        Ok(Self { db, write_lock: Arc::default() })
    }

    /// Whether migrations are pending. Reads only, and refuses a database from a newer release.
    async fn is_outdated(&self) -> anyhow::Result<bool> {
        let applied = piprobe_migrations::applied(&self.db).await.context("cannot read the database")?;
        let known: Vec<_> = Migrator::migrations().iter().map(|migration| migration.name().to_owned()).collect();
        if let Some(unknown) = applied.iter().find(|name| !known.contains(name)) {
            bail!("a newer release of piprobe wrote this database (migration {unknown}); upgrade piprobe to open it");
        }
        Ok(applied.len() < known.len())
    }

    async fn migrate(self) -> anyhow::Result<Self> {
        let outdated = self.is_outdated().await?;
        if let Some(file) = self.sqlite_file() {
            // A new database will hold subscribers' addresses. SQLite gives its other files the same mode.
            if std::fs::metadata(&file)?.len() == 0 {
                std::fs::set_permissions(&file, Permissions::from_mode(0o600))?;
            }
            // Of two processes that change the mode at once, SQLite fails one without waiting.
            let _alone = self.lease("setup").await?;
            self.db.execute_unprepared("PRAGMA journal_mode = WAL").await?;
        }
        if outdated {
            // One transaction under a lock: processes that start together migrate one after another, and a crash changes nothing.
            let tx = self.begin().await?;
            if self.is_postgres() {
                tx.execute_unprepared(&format!("SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")).await?;
            }
            Migrator::up(&tx, None).await.context("cannot create or upgrade the database's tables")?;
            tx.commit().await?;
        }
        Ok(self)
    }
}
