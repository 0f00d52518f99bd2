//! Keeping the catalog in memory up to date with the database, whichever process wrote to it.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use piprobe_store::{Store, browse::Position, entity::pi_version};
use tokio::{sync::watch, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{Catalog, IndexedSnapshot, PackageSummary, Snapshot, indexer::Indexer};

const POLL: Duration = Duration::from_millis(150);
const AFTER_FAILURE: Duration = Duration::from_secs(2);
/// A pass is followed by a rest this many times as long, so a busy crawl takes a bounded share of a core.
const REST_FACTOR: u32 = 6;
const LONGEST_REST: Duration = Duration::from_secs(5);
const ROWS_PER_QUERY: i64 = 1000;

struct Follower {
    store: Store,
    /// Changes when the database is replaced by a backup.
    created_at: i64,
    pi_versions: Vec<String>,
    position: Position,
    packages: BTreeMap<i64, Arc<PackageSummary>>,
    /// Whether `snapshot` lacks something that `packages` has.
    stale: bool,
    snapshot: Arc<Snapshot>,
    indexer: Indexer,
}

impl Catalog {
    /// Loads every package, then follows the database until `stop`. The index catches up in the background.
    pub async fn start(store: Store, index_dir: PathBuf, stop: CancellationToken) -> anyhow::Result<Self> {
        let snapshot = Arc::new(Snapshot::new(Vec::new(), Vec::new()));
        let indexer = Indexer::new(store.clone(), index_dir);
        let (pi_versions, position, packages) = Default::default();
        let mut follower =
            Follower { store, created_at: 0, pi_versions, position, packages, stale: false, snapshot, indexer };
        follower.refresh_snapshot().await?;
        let (snapshot, index_backlog) = (follower.snapshot.clone(), follower.indexer.backlog());
        let (sender, receiver) = watch::channel(IndexedSnapshot { snapshot, text: None, index_backlog });
        tokio::spawn(async move { stop.run_until_cancelled(follower.run(sender)).await });
        Ok(Self(receiver))
    }
}

impl Follower {
    async fn run(mut self, snapshots: watch::Sender<IndexedSnapshot>) {
        while !snapshots.is_closed() {
            let started = Instant::now();
            let rest = match self.pass(&snapshots).await {
                Ok(()) if self.indexer.backlog() > 0 => Duration::ZERO,
                Ok(()) => (started.elapsed() * REST_FACTOR).clamp(POLL, LONGEST_REST),
                Err(error) => {
                    tracing::warn!("the site's catalog is falling behind the database: {error:#}");
                    AFTER_FAILURE
                }
            };
            tokio::time::sleep(rest).await;
        }
    }

    async fn pass(&mut self, snapshots: &watch::Sender<IndexedSnapshot>) -> anyhow::Result<()> {
        self.refresh_snapshot().await?;
        let reindexed = self.indexer.advance(&self.snapshot).await?;
        let mut indexed = snapshots.borrow().clone();
        if reindexed || !Arc::ptr_eq(&indexed.snapshot, &self.snapshot) {
            indexed.text = Some(Arc::new(self.indexer.view(self.snapshot.clone()).await?));
            indexed.snapshot = self.snapshot.clone();
        }
        // The old snapshot is freed here, after the swap, and not while readers wait.
        snapshots.send_replace(IndexedSnapshot { index_backlog: self.indexer.backlog(), ..indexed });
        Ok(())
    }

    async fn refresh_snapshot(&mut self) -> anyhow::Result<()> {
        let pi_versions = pi_version::matrix(self.store.db()).await?;
        let created_at = self.store.counter("created_at").await?;
        let restored = std::mem::replace(&mut self.created_at, created_at) != created_at;
        if restored || pi_versions.first() != self.pi_versions.first() {
            self.position = Position::default();
            self.packages.clear();
        }
        self.stale |= restored || pi_versions != self.pi_versions;
        self.pi_versions = pi_versions;
        self.read_changes().await?;
        if self.stale {
            let (pi_versions, packages) = (self.pi_versions.clone(), self.packages.values().cloned().collect());
            self.snapshot = Arc::new(spawn_blocking(|| Snapshot::new(pi_versions, packages)).await?);
            self.stale = false;
        }
        Ok(())
    }

    async fn read_changes(&mut self) -> anyhow::Result<()> {
        loop {
            let headline = self.pi_versions.first().map_or("", String::as_str);
            let listings = self.store.listings(self.position, headline, ROWS_PER_QUERY).await?;
            let more = listings.len() as i64 == ROWS_PER_QUERY;
            for listing in listings {
                self.position = Position { revision: listing.revision, id: listing.id };
                self.indexer.note_change(listing.id);
                self.packages.insert(listing.id, Arc::new(PackageSummary(listing)));
                self.stale = true;
            }
            if !more {
                return Ok(());
            }
        }
    }
}
