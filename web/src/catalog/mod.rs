//! The catalog as this process holds it in memory, so that lists, facets and rankings need no database query.

mod facets;
mod follow;
mod indexer;
mod order;
mod relevance;
mod search;
mod snapshot;
mod summary;

use std::{sync::Arc, time::Duration};

pub use facets::{Facet, FacetCounts, Filter, VERDICTS, kind_label};
pub use order::{Cursor, Sort};
pub use search::{Query, Results};
pub use snapshot::Snapshot;
pub use summary::PackageSummary;
use tokio::sync::watch;

use crate::search::TextView;

/// How long a search waits for a missing index to have every package's name and description.
const INDEX_WAIT: Duration = Duration::from_secs(35);

/// A snapshot of the catalog, with the state of the search index that belongs to it.
#[derive(Clone)]
pub struct IndexedSnapshot {
    pub snapshot: Arc<Snapshot>,
    /// `None` from the start until every package's name and description is in the index.
    pub text: Option<Arc<TextView>>,
    /// Packages whose README is still to be indexed or checked.
    pub index_backlog: usize,
}

/// The latest snapshot. A background task keeps it up to date with the database.
#[derive(Clone)]
pub struct Catalog(watch::Receiver<IndexedSnapshot>);

impl Catalog {
    pub fn indexed(&self) -> IndexedSnapshot {
        self.0.borrow().clone()
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.borrow().snapshot.clone()
    }

    /// Waits until the index has every package's name, if the query has words. `None` when that takes too long.
    pub async fn indexed_for(&self, query: &Query) -> Option<IndexedSnapshot> {
        if !query.text.is_empty() && self.0.borrow().text.is_none() {
            let mut snapshots = self.0.clone();
            tokio::time::timeout(INDEX_WAIT, snapshots.wait_for(|indexed| indexed.text.is_some())).await.ok()?.ok()?;
        }
        Some(self.indexed())
    }
}
