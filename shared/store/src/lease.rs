//! Leases: named locks that elect one process for a task. A crash releases them at once.

use std::{
    fs::{File, TryLockError},
    time::Duration,
};

use anyhow::Context;
use sea_orm::sqlx::{self, Connection, PgConnection};

use crate::Store;

/// How often a holder checks that its PostgreSQL session, and so its lock, still exists.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// Held until it is dropped or its process ends.
pub enum Lease {
    /// A lock on a file beside the SQLite database.
    File(File),
    /// An advisory lock on a connection of its own.
    Session(Box<PgConnection>),
}

impl Store {
    /// Waits for a lease that is only ever held briefly.
    pub(crate) async fn lease(&self, task: &str) -> anyhow::Result<Lease> {
        loop {
            match self.try_lease(task).await? {
                Some(lease) => return Ok(lease),
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    /// None while another process holds the lease for this task.
    pub async fn try_lease(&self, task: &str) -> anyhow::Result<Option<Lease>> {
        if let Some(database) = self.sqlite_file() {
            let path = database.with_added_extension(format!("{task}.lock"));
            let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
            return match file.try_lock() {
                Ok(()) => Ok(Some(Lease::File(file))),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => {
                    Err(error).with_context(|| format!("cannot lock {}", path.display()))
                }
            };
        }
        let mut session = self.db().get_postgres_connection_pool().acquire().await?;
        let lock = sqlx::query_scalar("SELECT pg_try_advisory_lock(hashtext('piprobe'), hashtext($1))").bind(task);
        if !lock.fetch_one(&mut *session).await? {
            return Ok(None);
        }
        let mut session = session.detach();
        // Without these the server would keep the lock of a machine that lost power for two hours.
        sqlx::raw_sql("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5").execute(&mut session).await?;
        Ok(Some(Lease::Session(Box::new(session))))
    }
}

impl Lease {
    /// Completes when another process could have taken the lease.
    pub async fn lost(&mut self) {
        let Self::Session(session) = self else { return std::future::pending().await };
        while matches!(tokio::time::timeout(CHECK_TIMEOUT, session.ping()).await, Ok(Ok(()))) {
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }
}
