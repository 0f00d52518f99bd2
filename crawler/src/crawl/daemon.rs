//! Running for ever on schedules. Each kind of work has its own loop, so that a slow one delays no other.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use futures::future::BoxFuture;
use piprobe_shared::PackageName;
use piprobe_store::crawl::{Outcome, ScheduledRun};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Crawler, Health, Pace, Schedule, Service, Summary, discovery::Lookback, sweep::Sweep};

const POLL: Duration = Duration::from_secs(1);
const AFTER_ERROR: Duration = Duration::from_secs(5);
/// How soon a sweep, or the advisory check, is resumed after a service has failed.
const AFTER_FAILURE: Duration = Duration::from_secs(30 * 60);
const REQUESTS_AT_ONCE: u64 = 20;
/// Polite rechecks average one in this time: 14,000 packages twice a day, or 860,000 requests a month.
const SECS_PER_RECHECK: i64 = 3;
/// A catalog of this size is rechecked whole each time.
const MIN_RECHECKS: i64 = 100;
const SWEEP: &str = "sweep";

/// What a loop keeps between its iterations.
#[derive(Default)]
struct LoopState {
    /// When a service last failed.
    failed_at: Option<Instant>,
    /// The sweep to resume after that failure.
    unfinished: Option<Sweep>,
    /// When it last did its less frequent work.
    maintained_at: Option<Instant>,
}

impl LoopState {
    fn may_retry(&self) -> bool {
        self.failed_at.is_none_or(|at| at.elapsed() >= AFTER_FAILURE)
    }

    fn maintenance_due(&mut self, every: Duration) -> bool {
        let due = self.maintained_at.is_none_or(|at| at.elapsed() >= every);
        self.maintained_at = if due { Some(Instant::now()) } else { self.maintained_at };
        due
    }
}

type Iteration = for<'a> fn(&'a Crawler, &'a mut LoopState) -> BoxFuture<'a, anyhow::Result<()>>;

impl Crawler {
    /// Crawls until `stop`, or until the future is dropped. Errors are logged and the work is tried again.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let loops: [(&str, Iteration); 6] = [
            ("reading requested packages", |crawler, _| Box::pin(crawler.serve_requests())),
            ("reading packages", |crawler, _| Box::pin(crawler.read_queue())),
            ("following the feed", |crawler, state| Box::pin(crawler.watch_feed(state))),
            ("rechecking packages", |crawler, _| Box::pin(crawler.recheck_oldest())),
            ("sweeping", |crawler, state| Box::pin(crawler.sweep_when_due(state))),
            ("checking advisories", |crawler, state| Box::pin(crawler.watch_advisories(state))),
        ];
        let work = async {
            while let Err(error) = self.start().await {
                tracing::error!("the crawler cannot start: {error:#}");
                tokio::time::sleep(AFTER_ERROR).await;
            }
            let mut tasks = JoinSet::new();
            for (name, iteration) in loops {
                tasks.spawn(self.clone().repeat(name, iteration));
            }
            tasks.join_all().await
        };
        stop.run_until_cancelled(work).await;
    }

    async fn start(&self) -> anyhow::Result<()> {
        self.prepare().await?;
        self.recheck(Utc::now(), Some(MIN_RECHECKS.unsigned_abs())).await?;
        self.check_pi_releases().await
    }

    async fn repeat(self: Arc<Self>, name: &'static str, iteration: Iteration) {
        let mut state = LoopState::default();
        loop {
            let result = iteration(&self, &mut state).await;
            let pause = result.inspect_err(|error| tracing::error!("{name}: {error:#}")).map_or(AFTER_ERROR, |()| POLL);
            tokio::time::sleep(pause).await;
        }
    }

    async fn claim_run(&self, name: &str, schedule: &Schedule) -> anyhow::Result<Option<ScheduledRun>> {
        self.store.claim_scheduled_run(name, |last| schedule.is_due(last)).await
    }

    async fn serve_requests(&self) -> anyhow::Result<()> {
        let names = self.store.requested_names(REQUESTS_AT_ONCE).await?;
        let names: Vec<PackageName> = names.iter().filter_map(|name| name.parse().ok()).collect();
        if names.is_empty() {
            return Ok(());
        }
        for (name, outcome) in self.fetch_now(&names).await? {
            if let Outcome::Failed(reason) = outcome {
                tracing::warn!(package = %name, "could not read {name}: {reason}");
            }
        }
        Ok(())
    }

    async fn read_queue(&self) -> anyhow::Result<()> {
        let mut summary = Summary::default();
        self.drain(&mut summary).await?;
        summary.log();
        if summary.packages_read() > 0 {
            self.store.note_crawl_finished().await?;
        }
        Ok(())
    }

    async fn watch_feed(&self, state: &mut LoopState) -> anyhow::Result<()> {
        if self.claim_run("feed", &self.settings.feed_schedule).await?.is_some() {
            let hourly = state.maintenance_due(Duration::from_secs(60 * 60));
            self.follow_feed(if hourly { Lookback::SixHours } else { Lookback::TenMinutes }).await?;
            self.check_pi_releases().await?;
        }
        Ok(())
    }

    /// The feed misses some unpublishing, and a registry may have no feed.
    async fn recheck_oldest(&self) -> anyhow::Result<()> {
        // `start` has done the first recheck.
        let run = self.claim_run("recheck", &self.settings.recheck_schedule).await?;
        let Some(previous) = run.and_then(|run| run.previous) else { return Ok(()) };
        let allowance = ((Utc::now() - previous).num_seconds() / SECS_PER_RECHECK).max(MIN_RECHECKS).unsigned_abs();
        self.recheck(Utc::now(), (self.settings.pace == Pace::Polite).then_some(allowance)).await
    }

    /// Between sweeps, gives new packages their first download count.
    async fn sweep_when_due(&self, state: &mut LoopState) -> anyhow::Result<()> {
        let last: Option<Sweep> = self.store.crawl_state(SWEEP).await?;
        let owed = last.is_none_or(|last| !last.ended || (self.settings.discover && !last.discover));
        let sweep = match self.claim_run(SWEEP, &self.settings.sweep_schedule).await?.is_some() || owed {
            true => Some(self.begin_sweep(SWEEP).await?),
            false => state.unfinished.filter(|_| state.may_retry()),
        };
        if let Some(sweep) = sweep {
            let mut summary = Summary::default();
            let found = self.find_packages(sweep, &mut summary).await?;
            summary.log();
            let counted = self.renew_downloads(Some(sweep.started_at)).await?;
            self.end_sweep(SWEEP, sweep).await?;
            state.unfinished = (found.max(counted) == Health::Failed).then_some(sweep);
            state.failed_at = state.unfinished.map(|_| Instant::now());
        } else if state.maintenance_due(self.downloads_interval().await?) {
            self.renew_downloads(None).await?;
        }
        Ok(())
    }

    /// A downloads service that is failing is asked less often.
    async fn downloads_interval(&self) -> anyhow::Result<Duration> {
        let failing = self.store.problem(Service::Downloads).await?.is_some();
        Ok(if failing { Duration::from_secs(5 * 60) } else { Duration::from_secs(5) })
    }

    async fn watch_advisories(&self, state: &mut LoopState) -> anyhow::Result<()> {
        // Waiting a little gathers several fresh reports into one request.
        let every = Duration::from_secs(if self.settings.pace == Pace::Off { 2 } else { 30 });
        if state.may_retry() && state.maintenance_due(every) {
            state.failed_at = (self.check_advisories().await? != Health::Worked).then(Instant::now);
        }
        Ok(())
    }
}
