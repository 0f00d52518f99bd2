//! Progress with an estimate, for the terminal, the log and the status page.

use std::time::{Duration, Instant};

use chrono::Utc;
use piprobe_shared::text::thousands;
use piprobe_store::crawl::{Progress, Stage};

use super::Crawler;

const STORE_EVERY: Duration = Duration::from_secs(3);
const LOG_EVERY: Duration = Duration::from_secs(30);

/// Follows one run of one stage.
pub struct ProgressTracker<'a> {
    crawler: &'a Crawler,
    stage: Stage,
    done: u64,
    started: Instant,
    stored: Instant,
    logged: Instant,
}

impl Crawler {
    /// Runs a job with a tracker, and clears its progress however it ends.
    pub(super) async fn with_progress<T>(
        &self,
        stage: Stage,
        job: impl AsyncFnOnce(&mut ProgressTracker) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let now = Instant::now();
        let mut tracker = ProgressTracker { crawler: self, stage, done: 0, started: now, stored: now, logged: now };
        let result = job(&mut tracker).await;
        self.progress.send_if_modified(|shown| shown.take_if(|shown| shown.stage == stage).is_some());
        if tracker.stored != tracker.started {
            self.store.set_progress(stage, None).await?;
        }
        result
    }
}

impl ProgressTracker<'_> {
    pub fn done(&self) -> u64 {
        self.done
    }

    /// Counts `steps` more as done, with about `left` to go.
    pub async fn advance(&mut self, steps: u64, left: u64) -> anyhow::Result<()> {
        self.done += steps;
        let per_step = (self.done > 0).then(|| self.started.elapsed().as_secs_f64() / self.done as f64);
        let progress = Progress {
            stage: self.stage,
            done: self.done,
            total: self.done + left,
            seconds_left: per_step.map(|secs| (secs * left as f64).ceil() as u64),
            updated_at: Utc::now(),
        };
        self.crawler.progress.send_replace(Some(progress));
        if self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            tracing::info!("{}", describe(&progress));
        }
        if self.stored.elapsed() >= STORE_EVERY {
            self.stored = Instant::now();
            self.crawler.store.set_progress(self.stage, Some(&progress)).await?;
        }
        Ok(())
    }
}

/// "Reading packages: 1,200 of 15,000, about 23 min left".
pub fn describe(progress: &Progress) -> String {
    let estimate =
        progress.seconds_left.map(|secs| format!(", about {} left", format_duration(secs))).unwrap_or_default();
    format!("{}: {} of {}{estimate}", progress.stage.label(), thousands(progress.done), thousands(progress.total))
}

/// "40 s", "23 min" or "3 h 5 min".
pub fn format_duration(secs: u64) -> String {
    match (secs + 30) / 60 {
        _ if secs < 90 => format!("{secs} s"),
        minutes @ ..60 => format!("{minutes} min"),
        minutes => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}
