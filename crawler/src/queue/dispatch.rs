//! Keeping the apalis queue filled with the most urgent of the probes that are owed.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use chrono::Utc;
use piprobe_store::{
    Store, Word, Write,
    entity::{
        package,
        probe::{self, Reason, State},
        report, worker,
    },
};
use sea_orm::{QueryOrder, QuerySelect, Set, prelude::*};

use super::{Jobs, intake, jobs::Entry, maintenance, message::Job, rejudge::Stale};
use crate::crawl::Schedule;

const BUSY_TICK: Duration = Duration::from_millis(200);
const IDLE_TICK: Duration = Duration::from_millis(500);
/// The queue holds this many jobs, and `PER_SLOT` more for each probe that can run at once.
const WINDOW: u64 = 32;
const PER_SLOT: u64 = piprobe_probe::PROBES_PER_WORKER as u64 + 1;
/// Keeps the lists of ids in one statement within both databases' limits.
const MAX_WINDOW: u64 = 5000;
/// A probe during which this many workers in a row have died is parked.
const MAX_STARTS: i32 = 3;

pub struct Dispatcher {
    jobs: Jobs,
}

impl Dispatcher {
    pub fn new(jobs: Jobs) -> Self {
        Self { jobs }
    }

    /// Returns only when the database fails. One process at a time should run it.
    /// `dependencies` says when to resolve every package's tree again.
    pub async fn run(&self, dependencies: &Schedule) -> anyhow::Result<()> {
        tokio::try_join!(self.dispatch(), maintenance::run(&self.jobs, dependencies)).map(drop)
    }

    async fn dispatch(&self) -> anyhow::Result<()> {
        let mut stale = Stale::default();
        loop {
            let queued = self.step().await?;
            if !stale.rejudge_some(self.jobs.store()).await? {
                tokio::time::sleep(if queued > 0 { BUSY_TICK } else { IDLE_TICK }).await;
            }
        }
    }

    /// Records what workers have handed back, plans, and refills the queue. Returns the queue's length.
    pub async fn step(&self) -> anyhow::Result<usize> {
        // A worker sends its result before its job is over, so these have theirs in the intake, or have none.
        let over: Vec<_> = self.jobs.entries().await?.into_iter().filter(Entry::is_over).collect();
        intake::take_in(&self.jobs).await?;
        if !over.is_empty() {
            self.clear(&over).await?;
        }
        self.jobs.store().plan_probes().await?;
        self.refill().await
    }

    async fn clear(&self, over: &[Entry]) -> anyhow::Result<()> {
        let write = self.jobs.store().write().await?;
        let released = over.iter().filter(|entry| entry.was_released()).map(Entry::probe_id);
        let forgiven = probe::Entity::update_many().col_expr(probe::Column::Starts, Expr::value(0));
        forgiven.filter(probe::Column::Id.is_in(released)).exec(write.db()).await?;
        self.jobs.remove(write.db(), &over.iter().map(Entry::probe_id).collect::<Vec<_>>()).await?;
        write.commit().await
    }

    async fn refill(&self) -> anyhow::Result<usize> {
        let store = self.jobs.store();
        let mut entries: HashMap<_, _> =
            self.jobs.entries().await?.into_iter().map(|entry| (entry.probe_id(), entry)).collect();
        let urgent = most_urgent(store).await?;
        let (mut missing, mut withdrawn) = (Vec::new(), Vec::new());
        for probe in &urgent {
            match entries.remove(&probe.id) {
                None => missing.push(probe),
                Some(entry) if entry.is_pending() && i64::from(entry.priority) != probe.priority => {
                    withdrawn.push(probe.id)
                }
                Some(_) => {}
            }
        }
        withdrawn.extend(entries.values().filter(|entry| entry.is_pending()).map(Entry::probe_id));
        if missing.is_empty() && withdrawn.is_empty() {
            return Ok(urgent.len());
        }

        let (fatal, missing): (Vec<_>, Vec<_>) = missing.into_iter().partition(|probe| probe.starts >= MAX_STARTS);
        let mut jobs = Vec::new();
        for probe in &missing {
            jobs.push((job_for(store, probe).await?, probe.priority));
        }
        let write = store.write().await?;
        self.jobs.withdraw(write.db(), &withdrawn).await?;
        move_state(&write, withdrawn, State::Queued, State::Waiting).await?;
        move_state(&write, missing.iter().map(|probe| probe.id).collect(), State::Waiting, State::Queued).await?;
        for probe in fatal {
            park_as_fatal(&write, probe).await?;
        }
        write.commit().await?;
        self.jobs.push(&jobs).await?;
        Ok(urgent.len())
    }
}

async fn most_urgent(store: &Store) -> anyhow::Result<Vec<probe::Model>> {
    let slots: u64 =
        worker::alive().all(store.db()).await?.iter().map(|worker| u64::from(worker.slots.unsigned_abs())).sum();
    let due = probe::Entity::find()
        .filter(probe::Column::State.ne(Word(State::Parked)))
        .filter(probe::Column::NotBefore.lte(Utc::now()))
        .order_by_desc(probe::Column::Priority)
        .order_by_asc(probe::Column::Id);
    Ok(due.limit(MAX_WINDOW.min(WINDOW + PER_SLOT * slots)).all(store.db()).await?)
}

async fn job_for(store: &Store, probe: &probe::Model) -> anyhow::Result<Job> {
    let name = package::Entity::find_by_id(probe.package_id).select_only().column(package::Column::Name);
    let name: String = name.into_tuple().one(store.db()).await?.context("a probe's package is missing")?;
    let mut unless_tree = None;
    if *probe.reason == Reason::Recheck
        && let Some(row) = report::find(probe.package_id, &probe.version, &probe.pi_version).one(store.db()).await?
    {
        unless_tree = Some(store.report(row.id).await?.install.dependencies);
    }
    Ok(Job {
        probe_id: probe.id,
        package: name.try_into()?,
        version: probe.version.clone(),
        pi_version: probe.pi_version.clone(),
        unless_tree,
        alone: probe.starts > 0,
    })
}

async fn move_state(write: &Write, probe_ids: Vec<i64>, from: State, to: State) -> anyhow::Result<()> {
    let update = probe::Entity::update_many().col_expr(probe::Column::State, Expr::value(Word(to)));
    update
        .filter(probe::Column::Id.is_in(probe_ids))
        .filter(probe::Column::State.eq(Word(from)))
        .exec(write.db())
        .await?;
    Ok(())
}

async fn park_as_fatal(write: &Write, probe: &probe::Model) -> anyhow::Result<()> {
    let error = format!("The worker died during each of the last {MAX_STARTS} tries.");
    tracing::warn!(probe = probe.id, "Parked a probe: {error}");
    let parked = probe::ActiveModel { state: Set(Word(State::Parked)), error: Set(Some(error)), ..Default::default() };
    probe::Entity::update_many().set(parked).filter(probe::Column::Id.eq(probe.id)).exec(write.db()).await?;
    write.touch(&[probe.package_id]).await
}
