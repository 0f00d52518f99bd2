//! A sweep renews discovery, download counts and advisories. A pass (`piprobe crawl`) also rechecks every package.

use std::{collections::BTreeMap, time::Instant};

use chrono::{DateTime, TimeDelta, Utc};
use piprobe_store::crawl::FetchRequest;
use serde::{Deserialize, Serialize};

use super::{Crawler, Health, Summary, discovery::Lookback};

/// An interrupted sweep that is older than this starts afresh, since what it did is stale.
const RESUME_WITHIN: TimeDelta = TimeDelta::days(1);
/// How many more times a pass retries reads that failed or lagged. The rest wait for the next pass.
const FINAL_RETRIES: u32 = 2;

/// A sweep as it is stored, so that it can be resumed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sweep {
    pub started_at: DateTime<Utc>,
    pub discover: bool,
    pub ended: bool,
}

impl Crawler {
    /// Brings everything up to date once. A pass that was interrupted goes on where it stopped.
    /// A service that fails is named in the summary; an error is our own database's.
    pub async fn pass(&self) -> anyhow::Result<Summary> {
        const KEY: &str = "pass";
        let (clock, mut summary) = (Instant::now(), Summary::default());
        *self.pass_problems.lock().await = Some(BTreeMap::new());
        self.prepare().await?;
        self.check_pi_releases().await?;
        let sweep = self.begin_sweep(KEY).await?;
        self.recheck(sweep.started_at, None).await?;
        self.make_retries_due(TimeDelta::days(2)).await?;

        self.find_packages(sweep, &mut summary).await?;
        for retry in 1..=FINAL_RETRIES {
            if self.make_retries_due(TimeDelta::minutes(2)).await? > 0 {
                tokio::time::sleep(self.settings.pace.retry_delay() * retry).await;
                self.drain(&mut summary).await?;
            }
        }
        self.renew_downloads(Some(sweep.started_at)).await?;
        self.check_advisories().await?;
        self.end_sweep(KEY, sweep).await?;

        summary.problems = self.pass_problems.lock().await.take().unwrap_or_default();
        (summary.traffic, summary.elapsed) = (self.client.take_traffic(), clock.elapsed());
        summary.unread = self.store.crawl_status().await?.queued.saturating_sub(summary.failures.len() as u64);
        summary.not_found.sort();
        summary.not_found.dedup();
        if !summary.registry_failed() {
            self.store.note_crawl_finished().await?;
        }
        Ok(summary)
    }

    /// The sweep under `key` if it was interrupted lately, else a new one.
    pub(super) async fn begin_sweep(&self, key: &str) -> anyhow::Result<Sweep> {
        let (now, discover) = (Utc::now(), self.settings.discover);
        let resumable = |sweep: &Sweep| {
            !sweep.ended && sweep.discover == discover && (now - RESUME_WITHIN..=now).contains(&sweep.started_at)
        };
        if let Some(sweep) = self.store.crawl_state(key).await?.filter(resumable) {
            tracing::info!("resuming the crawl that began at {}", sweep.started_at.format("%F %T UTC"));
            return Ok(sweep);
        }
        let sweep = Sweep { started_at: now, discover, ended: false };
        self.expire_advisories().await?;
        self.store.set_crawl_state(key, Some(&sweep)).await?;
        Ok(sweep)
    }

    pub(super) async fn end_sweep(&self, key: &str, sweep: Sweep) -> anyhow::Result<()> {
        self.store.set_crawl_state(key, Some(&Sweep { ended: true, ..sweep })).await
    }

    /// Reads the feed and, when discovering, search and the list of names.
    pub(super) async fn find_packages(&self, sweep: Sweep, summary: &mut Summary) -> anyhow::Result<Health> {
        // The feed's cursor is set first, so that nothing published during the rest is missed.
        let feed = self.follow_feed(Lookback::Day).await?;
        if !sweep.discover {
            return self.drain(summary).await.map(|()| feed);
        }
        let mut search = self.search(sweep.started_at).await?;
        let plain = search.plain().await?;
        let names = self.list_names(feed).await?;
        self.drain(summary).await?;
        let searched = if plain == Health::Worked { search.narrow(summary).await? } else { plain };
        Ok(feed.max(names).max(searched))
    }

    /// Queues a conditional read of packages that were last checked before `cutoff`.
    pub(super) async fn recheck(&self, cutoff: DateTime<Utc>, limit: Option<u64>) -> anyhow::Result<()> {
        let names = self.store.unchecked_since(cutoff, limit).await?;
        let write = self.store.write().await?;
        write.queue_fetches(names.into_iter().map(FetchRequest::recheck)).await?;
        write.commit().await
    }

    async fn make_retries_due(&self, within: TimeDelta) -> anyhow::Result<u64> {
        let write = self.store.write().await?;
        let count = write.expedite_fetches(Utc::now() + within).await?;
        write.commit().await.map(|()| count)
    }
}
