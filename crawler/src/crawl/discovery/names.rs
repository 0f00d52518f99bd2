//! Going through the list of all names once. The feed brings whatever is published afterwards.

use piprobe_npm::{Cause, Failure};
use piprobe_shared::Service;
use piprobe_store::crawl::{Stage, Urgency};
use serde::{Deserialize, Serialize};

use super::{has_pi_word, replication::PAGE_ROWS};
use crate::crawl::{Crawler, Health, progress::ProgressTracker};

/// With `--every-change`, a registry of up to this many packages is read whole. npm's millions would be more requests
/// than it allows, so there the option covers changes from now on.
const MAX_READ_WHOLE: u64 = 500_000;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Cursor {
    last_name: Option<String>,
    rows_read: u64,
    finished: bool,
}

impl Crawler {
    /// Queues every name that has `pi` as a word. Without a feed, the list is read again in each sweep.
    pub(in crate::crawl) async fn list_names(&self, feed: Health) -> anyhow::Result<Health> {
        let key = self.cursor_key(Service::Names);
        let cursor = match self.store.crawl_state::<Cursor>(&key).await?.unwrap_or_default() {
            Cursor { finished: true, .. } if feed != Health::Unavailable => return Ok(Health::Worked),
            Cursor { finished: true, .. } => Cursor::default(),
            unfinished => unfinished,
        };
        let job = self.with_progress(Stage::Names, async |tracker| self.read_names(&key, cursor, tracker).await).await;
        let failure = job.as_ref().err().and_then(anyhow::Error::downcast_ref::<Failure>);
        let missing = failure.is_some_and(|failure| matches!(failure.cause, Cause::Missing(_)));
        let health = self.record_health(Service::Names, job).await?;
        if missing && feed == Health::Worked {
            return self.record_health(Service::Feed, self.read_whole_feed(&key).await).await;
        }
        Ok(health)
    }

    /// The feed has one row for each package, so it can stand in for the list.
    async fn read_whole_feed(&self, key: &str) -> anyhow::Result<()> {
        let head = self.feed_head().await?;
        self.read_changes(0, head, head).await?;
        self.store.set_crawl_state(key, Some(&Cursor { finished: true, ..Cursor::default() })).await
    }

    async fn read_names(&self, key: &str, mut cursor: Cursor, tracker: &mut ProgressTracker<'_>) -> anyhow::Result<()> {
        while !cursor.finished {
            let mut query = vec![("limit", PAGE_ROWS.to_string())];
            query.extend(cursor.last_name.as_deref().map(|name| ("startkey", serde_json::json!(name).to_string())));
            let page = self.replication_page(Service::Names, &query).await?;
            let total = page.extent.unwrap_or(u64::MAX);
            if page.rows.is_empty() && total.saturating_sub(cursor.rows_read) >= PAGE_ROWS {
                return Err(Failure::from(Cause::Malformed).into());
            }
            // `startkey` is inclusive, so the list ends when a page brings nothing else.
            let rows: Vec<_> = page.rows.iter().filter(|row| Some(&row.id) != cursor.last_name.as_ref()).collect();
            let last = page.rows.last().map(|row| row.id.clone());
            cursor.finished = last.is_none() || last == cursor.last_name;
            cursor.last_name = last;
            cursor.rows_read += rows.len() as u64;

            let read_whole = self.settings.every_change && total <= MAX_READ_WHOLE;
            let wanted =
                rows.iter().filter(|row| (read_whole || has_pi_word(&row.id)) && self.client.is_public(&row.id));
            let write = self.store.write().await?;
            write.store_discovered_names(wanted.map(|row| row.discovered(Some(Urgency::Listed))).collect()).await?;
            write.set_crawl_state(key, &cursor).await?;
            write.commit().await?;
            let left = page.extent.unwrap_or_default().saturating_sub(cursor.rows_read);
            tracker.advance(rows.len() as u64, left).await?;
        }
        Ok(())
    }
}
