//! The catalog as this process holds it in memory, so that lists, facets and rankings need no database query.

mod bits;
mod card;
mod facets;
mod follow;
mod indexer;
mod order;
mod relevance;
mod search;
mod shelf;

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
pub use bits::Bits;
pub use card::Card;
pub use facets::{Facet, FacetCounts, Filter};
pub use order::{Cursor, Sort};
pub use search::{Query, Results};
pub use shelf::Shelf;
use tokio::sync::watch;

use crate::{
    http::{Problem, Result},
    search::TextView,
};

/// How long a search waits for a missing index to have every package's name and description.
const INDEX_PATIENCE: Duration = Duration::from_secs(35);

/// One consistent state of the catalog and its index.
#[derive(Clone)]
pub struct Snapshot {
    pub shelf: Arc<Shelf>,
    text: Arc<TextView>,
    /// False only after a start with no index, until names and descriptions are in it.
    pub searchable: bool,
    /// Packages whose README is still to be indexed or checked.
    pub index_backlog: usize,
}

/// The latest snapshot. A background task keeps it up with the database.
#[derive(Clone)]
pub struct Catalog(watch::Receiver<Snapshot>);

impl Catalog {
    pub fn snapshot(&self) -> Snapshot {
        self.0.borrow().clone()
    }

    pub fn shelf(&self) -> Arc<Shelf> {
        self.0.borrow().shelf.clone()
    }

    /// A snapshot that can answer the query. Names would be missing from any other, so then there is no answer.
    pub async fn snapshot_for(&self, query: &Query) -> Result<Snapshot> {
        if !query.text.is_empty() && !self.0.borrow().searchable {
            let mut snapshots = self.0.clone();
            let searchable = snapshots.wait_for(|snapshot| snapshot.searchable);
            if !matches!(tokio::time::timeout(INDEX_PATIENCE, searchable).await, Ok(Ok(_))) {
                return Err(Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The search index is being built. Try again soon.",
                ));
            }
        }
        Ok(self.snapshot())
    }
}
