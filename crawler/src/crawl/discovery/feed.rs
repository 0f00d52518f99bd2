//! Following the change feed: for packages in the catalog always, and for new ones when discovering.

use chrono::Utc;
use piprobe_shared::Service;
use piprobe_store::crawl::Urgency;

use super::{
    has_pi_word,
    replication::{PAGE_ROWS, Row},
};
use crate::crawl::{Crawler, Health};

/// How far behind the cursor to start, since rows are sometimes inserted there. npm uses 170,000 numbers a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookback {
    TenMinutes = 1200,
    SixHours = 42_500,
    Day = 170_000,
}

/// Pages are cached for four hours by address, so each minute of those asks with another limit.
const CACHE_MINUTES: u64 = 256;

impl Crawler {
    /// Queues the packages that have changed.
    pub(in crate::crawl) async fn follow_feed(&self, lookback: Lookback) -> anyhow::Result<Health> {
        if self.endpoints.replication.is_none() && !self.settings.discover {
            return Ok(Health::Worked);
        }
        self.record_health(Service::Feed, self.read_feed(lookback).await).await
    }

    /// The key of a cursor. Each scope has its own, so that widening the scope reads the rows that were skipped.
    pub(super) fn cursor_key(&self, service: Service) -> String {
        let scope = match (self.settings.discover, self.settings.every_change) {
            (false, _) => "tracked",
            (true, false) => "likely",
            (true, true) => "every",
        };
        format!("{service}:{scope}")
    }

    async fn read_feed(&self, lookback: Lookback) -> anyhow::Result<()> {
        let head = self.feed_head().await?;
        let Some(cursor) = self.store.crawl_state::<u64>(&self.cursor_key(Service::Feed)).await? else {
            return self.start_feed(head).await;
        };
        let any_rows = self.read_changes(cursor.saturating_sub(lookback as u64), cursor, head).await?;
        // A cached head can be behind the cursor too, but then the feed has rows there.
        if head < cursor && !any_rows {
            tracing::warn!("the change feed was numbered afresh ({head} is below {cursor}); starting it again");
            self.store.set_crawl_state(&self.cursor_key(Service::Names), None::<&()>).await?;
            return self.start_feed(head).await;
        }
        Ok(())
    }

    async fn start_feed(&self, head: u64) -> anyhow::Result<()> {
        self.read_changes(head.saturating_sub(Lookback::Day as u64), head, head).await.map(drop)
    }

    /// Reads from `since` to the end, and says whether there was any row. Those after `seen_to` are new.
    pub(super) async fn read_changes(&self, mut since: u64, seen_to: u64, head: u64) -> anyhow::Result<bool> {
        let limit = PAGE_ROWS - Utc::now().timestamp().unsigned_abs() / 60 % CACHE_MINUTES;
        let mut any_rows = false;
        loop {
            let query = [("since", since.to_string()), ("limit", limit.to_string())];
            let page = self.replication_page(Service::Feed, &query).await?;
            let reached = page.rows.iter().map(|row| row.seq).max().map(|last| page.extent.unwrap_or(last).max(last));
            // An empty page may be a fault, so it does not move the cursor.
            let cursor = reached.unwrap_or(seen_to).max(seen_to.min(head));

            let rows = page.rows.iter().filter(|row| self.client.is_public(&row.id));
            let names = rows.map(|row| row.discovered(self.interest_in(row, seen_to))).collect();
            let write = self.store.write().await?;
            write.store_discovered_names(names).await?;
            if !any_rows || reached.is_some() {
                write.set_crawl_state(&self.cursor_key(Service::Feed), &cursor).await?;
            }
            write.commit().await?;

            any_rows |= reached.is_some();
            match reached {
                Some(reached) if reached > since && (reached < head || page.rows.len() as u64 >= limit) => {
                    since = reached
                }
                _ => return Ok(any_rows),
            }
        }
    }

    /// How soon to read a changed package that the catalog does not have.
    fn interest_in(&self, row: &Row, seen_to: u64) -> Option<Urgency> {
        match (self.settings.discover, has_pi_word(&row.id)) {
            (true, true) if row.seq > seen_to => Some(Urgency::Fresh),
            (true, likely) if likely || self.settings.every_change => Some(Urgency::Listed),
            _ => None,
        }
    }
}
