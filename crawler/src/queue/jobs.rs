//! The apalis storage, on whichever database the catalog uses.

use std::time::Duration;

use anyhow::Context;
use apalis::prelude::{Attempt, BackendExt, BoxDynError, TaskBuilder, WorkerBuilder, WorkerBuilderExt};
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use piprobe_store::Store;
use sea_orm::{
    ConnectionTrait, FromQueryResult,
    sea_query::{Expr, ExprTrait, IntoTableRef, Query, TableRef},
};

use super::message::Job;

const QUEUE: &str = "probes";
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// After this many, other workers take a silent worker's jobs.
const MISSED_HEARTBEATS: usize = 7;
/// With its table, since SQLite takes a bare name that its cached schema lacks for a string.
const KEY: (&str, &str) = ("jobs", "idempotency_key");
const PENDING: &str = "Pending";
const TAKEN: [&str; 2] = ["Queued", "Running"];
/// The status that a worker gives the jobs that it lets go of on purpose.
const RELEASED: &str = "Killed";

#[derive(Clone)]
pub struct Jobs {
    store: Store,
}

/// A row of apalis's table.
#[derive(FromQueryResult)]
pub(super) struct Entry {
    idempotency_key: String,
    status: String,
    pub priority: i32,
}

impl Entry {
    pub fn probe_id(&self) -> i64 {
        self.idempotency_key.parse().unwrap_or_default()
    }

    pub fn is_pending(&self) -> bool {
        self.status == PENDING
    }

    pub fn is_over(&self) -> bool {
        !self.is_pending() && !TAKEN.contains(&self.status.as_str())
    }

    pub fn was_released(&self) -> bool {
        self.status == RELEASED
    }
}

impl Jobs {
    /// Creates apalis's tables, unless the database role is only a worker's.
    pub async fn open(store: &Store) -> anyhow::Result<Self> {
        if !store.is_postgres() {
            // Not `setup`, which turns off synchronous writes on a connection that the catalog shares. And in one
            // transaction: a connection that saw the tables half made would keep their old columns in its statements.
            let mut tx = store.db().get_sqlite_connection_pool().begin_with("BEGIN IMMEDIATE").await?;
            SqliteStorage::migrations().run(&mut tx).await.context("cannot create the queue's tables")?;
            tx.commit().await?;
        } else if store.may_write().await? {
            let pool = store.db().get_postgres_connection_pool();
            PostgresStorage::setup(pool).await.context("cannot create the queue's tables")?;
        }
        Ok(Self { store: store.clone() })
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    fn table(&self) -> TableRef {
        if self.store.is_postgres() { ("apalis", "jobs").into_table_ref() } else { "Jobs".into_table_ref() }
    }

    pub(super) async fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let query = Query::select().columns([KEY, ("jobs", "status"), ("jobs", "priority")]).from(self.table()).take();
        Ok(Entry::find_by_statement(self.store.db().get_database_backend().build(&query)).all(self.store.db()).await?)
    }

    /// Each job comes with its priority.
    pub(super) async fn push(&self, jobs: &[(Job, i64)]) -> anyhow::Result<()> {
        let mut tasks = Vec::new();
        for (job, priority) in jobs {
            let task = TaskBuilder::new(serde_json::to_vec(job)?).priority((*priority).try_into()?);
            tasks.push(task.idempotency_key(job.probe_id.to_string()).max_attempts(1).build());
        }
        if self.store.is_postgres() {
            let mut connection = self.store.db().get_postgres_connection_pool().acquire().await?;
            apalis_postgres::queries::push_tasks(&mut *connection, QUEUE, tasks).await?;
        } else {
            let mut tx = self.store.db().get_sqlite_connection_pool().begin().await?;
            apalis_sqlite::queries::push_tasks(&mut *tx, QUEUE, &tasks).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// Frees these probes' keys, so that they can be queued again.
    pub(super) async fn remove(&self, db: &impl ConnectionTrait, probe_ids: &[i64]) -> anyhow::Result<()> {
        db.execute(Query::delete().from_table(self.table()).and_where(keyed(probe_ids))).await?;
        Ok(())
    }

    /// Takes back those of these jobs that no worker has taken.
    pub(super) async fn withdraw(&self, db: &impl ConnectionTrait, probe_ids: &[i64]) -> anyhow::Result<()> {
        let untaken = keyed(probe_ids).and(Expr::col("status").eq(PENDING));
        db.execute(Query::delete().from_table(self.table()).and_where(untaken)).await?;
        Ok(())
    }

    /// Lets go of a stopped consumer's jobs, without counting that as a crash.
    pub(super) async fn release(&self, consumer: &str) -> anyhow::Result<()> {
        let held = Expr::col("lock_by").eq(consumer).and(Expr::col("status").is_in(TAKEN));
        self.store.db().execute(Query::update().table(self.table()).value("status", RELEASED).and_where(held)).await?;
        Ok(())
    }

    /// Deletes apalis's record of each consumer that has been gone for a day.
    pub(super) async fn forget_consumers(&self) -> anyhow::Result<()> {
        let sql = match self.store.is_postgres() {
            true => {
                "DELETE FROM apalis.workers WHERE last_seen < now() - interval '1 day' \
                     AND NOT EXISTS (SELECT 1 FROM apalis.jobs WHERE lock_by = workers.id)"
            }
            false => {
                "DELETE FROM Workers WHERE last_seen < unixepoch('now', '-1 day') \
                      AND NOT EXISTS (SELECT 1 FROM Jobs WHERE lock_by = Workers.id)"
            }
        };
        self.store.db().execute_unprepared(sql).await?;
        Ok(())
    }

    /// Runs `handle` on up to `slots` jobs at a time. Returns only when the database fails.
    pub(super) async fn consume<H, F>(&self, consumer: &str, slots: usize, handle: H) -> anyhow::Result<()>
    where
        H: Fn(Job) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let task = move |job: Job, attempt: Attempt| {
            // A job that apalis took from a dead worker goes back to the dispatcher, which counts the death.
            let work = (attempt.current() <= 1).then(|| handle(job));
            async move { futures::future::OptionFuture::from(work).await.unwrap_or(Ok(())).map_err(BoxDynError::from) }
        };
        // The two storages share their methods, but no trait that names them.
        macro_rules! run {
            ($storage:expr, $config:expr) => {{
                // One at a time, so that no job waits with a busy worker while a more urgent one arrives.
                let config = $config.queue(QUEUE).batch_size(1).heartbeat_interval(HEARTBEAT);
                let storage = $storage.with_config(config.missed_heartbeats(MISSED_HEARTBEATS).lock_tasks(false));
                let worker = WorkerBuilder::new(consumer).backend(storage.poll_with_interval(POLL_INTERVAL));
                Ok(worker.concurrency(slots).build(task).run().await?)
            }};
        }
        let db = self.store.db();
        if self.store.is_postgres() {
            run!(PostgresStorage::<Job>::new(db.get_postgres_connection_pool()), apalis_postgres::Config::default())
        } else {
            run!(SqliteStorage::<Job>::new(db.get_sqlite_connection_pool()), apalis_sqlite::Config::default())
        }
    }
}

fn keyed(probe_ids: &[i64]) -> Expr {
    Expr::col(KEY).is_in(probe_ids.iter().map(i64::to_string))
}
