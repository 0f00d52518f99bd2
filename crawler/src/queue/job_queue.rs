//! The apalis queue of probe jobs, on whichever database the catalog uses.
//!
//! apalis orders jobs by priority, gives each to one worker, watches workers' heartbeats, and retries a job whose
//! worker died or panicked. It cannot delete a row, so `delete` and `delete_old_consumers` do that in SQL.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use anyhow::{Context, ensure};
use apalis::prelude::{
    Attempt, BackendExt, BoxDynError, Filter, FromRequest, ListTasks, Status, Task, TaskBuilder, TaskResult, TaskSink,
    WorkerBuilder, WorkerBuilderExt,
};
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use futures::TryFutureExt;
use piprobe_store::Store;
use sea_orm::{
    ConnectionTrait,
    sea_query::{Expr, ExprTrait, IntoTableRef, Query},
};

use super::message::ProbeJob;

const QUEUE: &str = "probes";
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// After a worker has missed this many heartbeats, apalis gives its jobs to other workers.
const MISSED_HEARTBEATS: usize = 7;

/// Evaluates `$body` with the catalog's apalis storage. The two storages share their methods, but no one trait.
macro_rules! with_storage {
    ($store:expr, |$storage:pat_param| $body:expr) => {
        if $store.is_postgres() {
            let storage = PostgresStorage::<ProbeJob>::new($store.db().get_postgres_connection_pool());
            with_storage!(@configured storage, apalis_postgres::Config::default(), $storage, $body)
        } else {
            let storage = SqliteStorage::<ProbeJob>::new($store.db().get_sqlite_connection_pool());
            with_storage!(@configured storage, apalis_sqlite::Config::default(), $storage, $body)
        }
    };
    (@configured $new:ident, $config:expr, $storage:pat_param, $body:expr) => {{
        // Batches of one, so that a job never waits at a busy worker while another worker is free.
        let config = $config.queue(QUEUE).batch_size(1).lock_tasks(false);
        let $storage = $new.with_config(config.heartbeat_interval(HEARTBEAT).missed_heartbeats(MISSED_HEARTBEATS));
        $body
    }};
}

#[derive(Clone)]
pub struct JobQueue {
    store: Store,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobState {
    /// Waiting for a worker, for a first attempt or a retry.
    Pending {
        priority: usize,
    },
    Running,
    /// It succeeded, or has no attempts left.
    Finished,
    /// Its worker stopped on purpose or lost the database, so the probe is not at fault.
    Released,
}

impl JobQueue {
    /// Creates apalis's tables, unless the database role is only a worker's.
    pub async fn open(store: &Store) -> anyhow::Result<Self> {
        if !store.is_postgres() {
            // Not `setup`, which turns off synchronous writes on a connection that the catalog shares. One transaction,
            // because a connection that saw half-made tables would keep their old columns in its cached statements.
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

    /// A probe has one job at most. [`Self::delete`] its last one first.
    pub(super) async fn push(&self, jobs: Vec<Task<ProbeJob>>) -> anyhow::Result<()> {
        with_storage!(self.store, |mut storage| Ok(storage.push_all(futures::stream::iter(jobs)).await?))
    }

    /// The state of each probe's job, by the probe's id.
    pub(super) async fn states(&self) -> anyhow::Result<HashMap<i64, JobState>> {
        let mut states = HashMap::new();
        // apalis lists one status at a time. This is the order in which a job passes through them, so that one that
        // advances meanwhile is still seen. `Queued` means that a worker has taken it.
        for status in [Status::Pending, Status::Queued, Status::Failed, Status::Done, Status::Killed] {
            for job in self.list(status).await? {
                let state = match job.status() {
                    Status::Queued => JobState::Running,
                    Status::Killed => JobState::Released,
                    Status::Done => JobState::Finished,
                    Status::Failed if Some(job.attempt()) >= job.max_attempts() => JobState::Finished,
                    _ => JobState::Pending { priority: job.priority().unwrap_or(0) },
                };
                states.insert(job.idempotency_key().context("a job names no probe")?.parse()?, state);
            }
        }
        Ok(states)
    }

    async fn list(&self, status: Status) -> anyhow::Result<Vec<Task<Vec<u8>>>> {
        let all = Filter { status: Some(status), page: 1, page_size: Some(i32::MAX.cast_unsigned()) };
        with_storage!(self.store, |storage| Ok(storage.list_tasks(&all).await?))
    }

    /// Runs `handle` on up to `slots` jobs at a time. Returns only when the database fails.
    pub(super) async fn consume<H, F>(&self, consumer: &str, slots: usize, handle: H) -> anyhow::Result<()>
    where
        H: Fn(ProbeJob) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let run = move |job: ProbeJob, attempt: Attempt, MaxAttempts(max): MaxAttempts| {
            let handle = handle.clone();
            let attempting = async move {
                // apalis counts the attempt of a worker that died, but checks the limit only after an error.
                ensure!(attempt.current() <= max, "the job has no attempts left");
                handle(ProbeJob { alone: job.alone || attempt.current() > 1, ..job }).await
            };
            attempting.map_err(BoxDynError::from)
        };
        with_storage!(self.store, |storage| {
            let worker = WorkerBuilder::new(consumer).backend(storage.poll_with_interval(POLL_INTERVAL));
            Ok(worker.concurrency(slots).build(run).run().await?)
        })
    }

    /// Ends the jobs that a stopped consumer still holds, before apalis would count them as lost in a crash.
    pub(super) async fn release(&self, consumer: &str) -> anyhow::Result<()> {
        let held = self.list(Status::Queued).await?.into_iter().filter(|job| job.lock_by() == Some(consumer));
        for job in held {
            let (task_id, result) = (job.task_id().context("a job has no id")?.clone(), Err("Released".to_owned()));
            let killed = [&TaskResult { task_id, attempt: job.attempt(), status: Status::Killed, result }];
            if self.store.is_postgres() {
                let mut connection = self.store.db().get_postgres_connection_pool().acquire().await?;
                apalis_postgres::queries::handle_results(&mut *connection, &killed, consumer).await?;
            } else {
                apalis_sqlite::queries::ack_tasks(self.store.db().get_sqlite_connection_pool(), &killed, consumer)
                    .await?;
            }
        }
        Ok(())
    }

    /// Deletes these probes' jobs, except any that a worker has taken.
    pub(super) async fn delete(&self, db: &impl ConnectionTrait, probe_ids: &[i64]) -> anyhow::Result<()> {
        let jobs = if self.store.is_postgres() { ("apalis", "jobs").into_table_ref() } else { "Jobs".into_table_ref() };
        // Qualified, since SQLite reads a bare name that its cached schema lacks as a string.
        let named = Expr::col(("jobs", "idempotency_key")).is_in(probe_ids.iter().map(i64::to_string));
        let untaken = Expr::col("status").ne(Status::Queued.to_string());
        db.execute(Query::delete().from_table(jobs).and_where(named.and(untaken))).await?;
        Ok(())
    }

    /// Deletes apalis's record of each consumer that has been gone for a day.
    pub(super) async fn delete_old_consumers(&self) -> anyhow::Result<()> {
        let (schema, day_ago) = match self.store.is_postgres() {
            true => ("apalis", "now() - interval '1 day'"),
            false => ("main", "unixepoch('now', '-1 day')"),
        };
        let unused = format!("NOT EXISTS (SELECT 1 FROM {schema}.jobs WHERE lock_by = workers.id)");
        let sql = format!("DELETE FROM {schema}.workers WHERE last_seen < {day_ago} AND {unused}");
        self.store.db().execute_unprepared(&sql).await?;
        Ok(())
    }
}

/// A job with its place in the queue and its limit on attempts.
pub(super) fn task(job: ProbeJob, priority: usize, max_attempts: usize) -> Task<ProbeJob> {
    let key = job.probe_id.to_string();
    TaskBuilder::new(job).idempotency_key(key).priority(priority).max_attempts(max_attempts).build()
}

struct MaxAttempts(usize);

impl FromRequest<Task<ProbeJob>> for MaxAttempts {
    type Error = Infallible;

    async fn from_request(task: &Task<ProbeJob>) -> Result<Self, Infallible> {
        Ok(Self(task.max_attempts().unwrap_or(1)))
    }
}
