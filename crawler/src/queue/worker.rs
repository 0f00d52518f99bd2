//! A worker: takes jobs, runs probes, and sends back what it observed.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use chrono::Utc;
use piprobe_probe::{PROBES_PER_WORKER, ProbeError, ProbeRequest, Prober, Progress, Source};
use piprobe_shared::{PackageSpec, text};
use piprobe_store::{
    entity::{pi_version, result, worker},
    pack,
};
use sea_orm::{NotSet, Set, prelude::*, sea_query::OnConflict};
use tokio::{
    sync::{Notify, RwLock, watch},
    time::{sleep, timeout},
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use super::{
    JobQueue,
    message::{ProbeJob, WorkerMessage},
};

const STATUS_INTERVAL: Duration = Duration::from_secs(15);
/// How long a worker that failed its self-test waits before it tries again.
const RETEST_INTERVAL: Duration = Duration::from_secs(15);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);
/// How long shutdown waits for a database that does not answer.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Worker {
    jobs: JobQueue,
    prober: Prober,
    name: String,
    slots: usize,
    /// Why it takes no jobs, with the fix.
    problem: watch::Sender<Option<String>>,
    /// Held for writing by a probe that must run alone.
    exclusive: RwLock<()>,
    /// Notified when the self-test fails while the worker has jobs.
    failed_self_test: Notify,
}

impl Worker {
    /// `name` must be unique among the catalog's workers.
    pub fn new(jobs: JobQueue, prober: Prober, name: String, slots: usize) -> Arc<Self> {
        let (problem, exclusive, failed_self_test) = Default::default();
        Arc::new(Self { jobs, prober, name, slots, problem, exclusive, failed_self_test })
    }

    /// On `stop`, ends the probes that are running and gives their jobs back.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        tokio::join!(stop.run_until_cancelled(self.report_status()), self.take_jobs(&stop));
        let _ = timeout(SHUTDOWN_TIMEOUT, worker::Entity::delete_by_id(&self.name).exec(self.jobs.store().db())).await;
    }

    async fn take_jobs(self: &Arc<Self>, stop: &CancellationToken) {
        for restarts in 0_u64.. {
            if stop.run_until_cancelled(self.wait_until_healthy()).await.is_none() {
                return;
            }
            // apalis refuses a name that was in use a moment ago.
            let consumer = format!("{}/{restarts}", self.name);
            let (worker, probes) = (self.clone(), TaskTracker::new());
            let spawner = probes.clone();
            let handle = move |job| {
                let probe = AbortOnDropHandle::new(spawner.spawn(worker.clone().handle(job)));
                async { probe.await? }
            };
            tokio::select! {
                ended = self.jobs.consume(&consumer, self.slots * PROBES_PER_WORKER, handle) => {
                    ended.unwrap_or_else(|error| tracing::warn!("Lost the queue: {error:#}"));
                }
                () = self.failed_self_test.notified() => {}
                () = stop.cancelled() => {}
            }
            probes.close();
            probes.wait().await;
            while !matches!(timeout(SHUTDOWN_TIMEOUT, self.jobs.release(&consumer)).await, Ok(Ok(())))
                && !stop.is_cancelled()
            {
                sleep(RECONNECT_INTERVAL).await;
            }
            stop.run_until_cancelled(sleep(RECONNECT_INTERVAL)).await;
        }
    }

    async fn wait_until_healthy(&self) {
        while !self.self_test().await {
            sleep(RETEST_INTERVAL).await;
        }
    }

    /// Whether the sandbox starts and, if the headline is known, Pi passes a control run in it.
    async fn self_test(&self) -> bool {
        let headline = pi_version::matrix(self.jobs.store().db()).await.unwrap_or_default().into_iter().next();
        let test = match headline.and_then(|version| version.parse().ok()) {
            Some(version) => self.prober.check_control(&version, &Progress::logged()).await,
            None => self.prober.check_sandbox().await,
        };
        let problem = test.err().map(|error| text::printable(&error.to_string()));
        if self.problem.send_replace(problem.clone()) != problem {
            match &problem {
                Some(problem) => tracing::error!("Not taking probe jobs: {problem}"),
                None => tracing::info!("Taking probe jobs again"),
            }
        }
        problem.is_none()
    }

    /// Publishes this worker's slots and problem, which apalis's list of workers has no place for.
    async fn report_status(&self) {
        let mut problem = self.problem.subscribe();
        loop {
            let row = worker::ActiveModel {
                name: Set(self.name.clone()),
                slots: Set(self.slots.try_into().unwrap_or(i32::MAX)),
                problem: Set(problem.borrow_and_update().clone()),
                seen_at: Set(Utc::now()),
            };
            let mut refresh = OnConflict::column(worker::Column::Name);
            refresh.update_columns([worker::Column::Problem, worker::Column::SeenAt]);
            let upsert = worker::Entity::insert(row).on_conflict(refresh);
            if let Err(error) = upsert.exec_without_returning(self.jobs.store().db()).await {
                tracing::debug!("Cannot report the status: {error}");
            }
            let _ = timeout(STATUS_INTERVAL, problem.changed()).await;
        }
    }

    async fn handle(self: Arc<Self>, job: ProbeJob) -> anyhow::Result<()> {
        let _guard = match job.alone {
            true => (Some(self.exclusive.write().await), None),
            false => (None, Some(self.exclusive.read().await)),
        };
        self.send(&job, WorkerMessage::Started).await?;
        let outcome = self.probe(&job).await;
        let (healthy, lasting) = match outcome {
            Err(ProbeError::NotFound(_) | ProbeError::BadPackage(_)) => (true, true),
            // If the control run fails only on an older Pi, that probe is parked and the worker goes on.
            Err(ProbeError::NoSandbox(_) | ProbeError::ControlFailed(_)) => {
                let healthy = self.self_test().await;
                (healthy, healthy)
            }
            Err(ProbeError::Other(_)) | Ok(_) => (true, false),
        };
        self.send(&job, outcome.unwrap_or_else(|error| WorkerMessage::Failed { error: error.to_string(), lasting }))
            .await?;
        if !healthy {
            self.failed_self_test.notify_waiters();
        }
        Ok(())
    }

    async fn probe(&self, job: &ProbeJob) -> Result<WorkerMessage, ProbeError> {
        let spec = PackageSpec { name: job.package.clone(), wanted: Some(job.version.clone()) };
        // A tree that fails to resolve counts as changed. The probe then finds out whether that is an outage.
        if let Some(known) = &job.unless_tree
            && self.prober.resolve_tree(&spec).await.is_ok_and(|tree| tree == *known)
        {
            return Ok(WorkerMessage::TreeUnchanged);
        }
        let request =
            ProbeRequest::new(Source::Npm(spec), job.pi_version.parse().context("the job names no Pi version")?);
        Ok(WorkerMessage::Observed(Box::new(self.prober.probe(&request, &Progress::logged()).await?)))
    }

    /// Retries until the database takes the message, since losing it would waste a whole probe.
    async fn send(&self, job: &ProbeJob, message: WorkerMessage) -> anyhow::Result<()> {
        let packed = tokio::task::spawn_blocking(move || pack(&message)).await??;
        let row = result::ActiveModel { id: NotSet, probe_id: Set(job.probe_id), message: Set(packed) };
        while let Err(error) = result::Entity::insert(row.clone()).exec_without_returning(self.jobs.store().db()).await
        {
            tracing::warn!(package = %job.package, "Cannot hand back a result yet: {error}");
            sleep(RECONNECT_INTERVAL).await;
        }
        Ok(())
    }
}
