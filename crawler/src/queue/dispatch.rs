//! Keeping the apalis queue filled with the most urgent of the probes that are owed.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use chrono::Utc;
use piprobe_store::{
    Store, Word, Write,
    entity::{
        package,
        probe::{self, State},
        worker,
    },
};
use sea_orm::{ExprTrait, QueryOrder, QuerySelect, Set, prelude::*};

use super::{
    intake,
    job_queue::{self, JobQueue, JobState},
    maintenance,
    message::ProbeJob,
    rejudge::rejudge_stale_after,
};
use crate::crawl::Schedule;

const BUSY_TICK: Duration = Duration::from_millis(200);
const IDLE_TICK: Duration = Duration::from_millis(500);
/// The queue holds this many jobs, and `PER_SLOT` more for each probe that can run at once.
const WINDOW: u64 = 32;
const PER_SLOT: u64 = piprobe_probe::PROBES_PER_WORKER as u64 + 1;
/// Keeps the lists of ids in one statement within both databases' limits.
const MAX_WINDOW: u64 = 5000;
/// A probe is parked after this many workers in a row have died during it. apalis's count of attempts also includes
/// jobs that a dead worker held and had not started, so `probes.starts` decides.
const MAX_STARTS: i32 = 3;

/// Returns only when the database fails. One process at a time should run it.
/// `dependencies` says when to resolve every package's tree again.
pub async fn dispatch(jobs: &JobQueue, dependencies: &Schedule) -> anyhow::Result<()> {
    tokio::try_join!(keep_filled(jobs), maintenance::run(jobs, dependencies)).map(drop)
}

/// Between steps, it re-judges the reports that older rules made until none is left.
async fn keep_filled(jobs: &JobQueue) -> anyhow::Result<()> {
    let mut stale_after = Some(0);
    loop {
        let queued = step(jobs).await?;
        match stale_after {
            Some(id) => stale_after = rejudge_stale_after(jobs.store(), id).await?,
            None => tokio::time::sleep(if queued > 0 { BUSY_TICK } else { IDLE_TICK }).await,
        }
    }
}

/// Processes workers' messages, plans, and refills the queue. Returns the queue's length.
async fn step(jobs: &JobQueue) -> anyhow::Result<usize> {
    let store = jobs.store();
    // A worker sends its result before its job ends, so the result of each job that has ended is processed next.
    let mut states = jobs.states().await?;
    intake::process_messages(store).await?;
    let ended = states.extract_if(|_, state| matches!(state, JobState::Finished | JobState::Released));
    let ended: HashMap<_, _> = ended.collect();
    if !ended.is_empty() {
        let released = ended.iter().filter(|(_, state)| **state == JobState::Released).map(|(id, _)| *id);
        let write = store.write().await?;
        let reset = probe::Entity::update_many().col_expr(probe::Column::Starts, Expr::value(0));
        reset.filter(probe::Column::Id.is_in(released)).exec(write.db()).await?;
        jobs.delete(write.db(), &Vec::from_iter(ended.into_keys())).await?;
        write.commit().await?;
    }
    store.plan_probes().await?;
    refill(jobs, states).await
}

/// Gives a job to each urgent probe that has none, and cancels pending jobs that are no longer urgent. apalis
/// cannot change a priority, so a job whose priority has changed is cancelled, and pushed again by the next step.
async fn refill(jobs: &JobQueue, mut states: HashMap<i64, JobState>) -> anyhow::Result<usize> {
    let store = jobs.store();
    let urgent = most_urgent(store).await?;
    let (mut tasks, mut queued, mut cancelled, mut fatal) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for probe in &urgent {
        match states.remove(&probe.id) {
            None if probe.starts >= MAX_STARTS => fatal.push(probe),
            None => {
                let (priority, attempts) = (probe.priority.try_into()?, (MAX_STARTS - probe.starts).try_into()?);
                tasks.push(job_queue::task(job_for(store, probe).await?, priority, attempts));
                queued.push(probe.id);
            }
            Some(JobState::Pending { priority }) if priority as i64 != probe.priority => cancelled.push(probe.id),
            Some(_) => {}
        }
    }
    cancelled.extend(states.into_iter().filter(|(_, state)| *state != JobState::Running).map(|(id, _)| id));
    if queued.is_empty() && cancelled.is_empty() && fatal.is_empty() {
        return Ok(urgent.len());
    }
    let write = store.write().await?;
    jobs.delete(write.db(), &cancelled).await?;
    move_state(&write, cancelled, State::Queued, State::Waiting).await?;
    move_state(&write, queued, State::Waiting, State::Queued).await?;
    for probe in fatal {
        park_as_fatal(&write, probe).await?;
    }
    write.commit().await?;
    jobs.push(tasks).await?;
    Ok(urgent.len())
}

async fn most_urgent(store: &Store) -> anyhow::Result<Vec<probe::Model>> {
    let slots: u64 =
        worker::alive().all(store.db()).await?.iter().map(|worker| u64::from(worker.slots.unsigned_abs())).sum();
    let due = probe::Entity::find()
        .filter(probe::Column::State.ne(Word(State::Parked)))
        .filter(probe::Column::NotBefore.lte(Utc::now()))
        .order_by_desc(probe::Column::Priority)
        .order_by_asc(probe::Column::Id);
    Ok(due.limit(Ord::min(MAX_WINDOW, WINDOW + PER_SLOT * slots)).all(store.db()).await?)
}

async fn job_for(store: &Store, probe: &probe::Model) -> anyhow::Result<ProbeJob> {
    let name = package::Entity::find_by_id(probe.package_id).select_only().column(package::Column::Name);
    let name: String = name.into_tuple().one(store.db()).await?.context("a probe's package is missing")?;
    let mut unless_tree = None;
    if let Some(report_id) = intake::report_to_recheck(store.db(), probe).await? {
        unless_tree = Some(store.report(report_id).await?.install.dependencies);
    }
    Ok(ProbeJob {
        probe_id: probe.id,
        package: name.try_into()?,
        version: probe.version.clone(),
        pi_version: probe.pi_version.clone(),
        unless_tree,
        alone: probe.starts > 0,
    })
}

async fn move_state(write: &Write, probe_ids: Vec<i64>, from: State, to: State) -> anyhow::Result<()> {
    let moved = probe::ActiveModel { state: Set(Word(to)), ..Default::default() };
    write.update_where(moved, probe::Column::Id.is_in(probe_ids).and(probe::Column::State.eq(Word(from)))).await
}

async fn park_as_fatal(write: &Write, probe: &probe::Model) -> anyhow::Result<()> {
    let error = format!("The worker died during each of the last {MAX_STARTS} tries.");
    tracing::warn!(probe = probe.id, "Parked a probe: {error}");
    let parked = probe::ActiveModel { state: Set(Word(State::Parked)), error: Set(Some(error)), ..Default::default() };
    write.update_where(parked, probe::Column::Id.eq(probe.id)).await?;
    write.touch(&[probe.package_id]).await
}
