//! What the crawler reads and writes: packuments into the catalog, its queue and cursors, and its status.

mod advisories;
mod discovery;
mod downloads;
pub mod entity;
mod packages;
mod packument;
mod pi_releases;
mod queue;
mod revise;
mod state;
mod status;

use sea_orm::prelude::*;

pub use advisories::Audited;
pub use discovery::{DiscoveredName, SearchHit, SearchTerms};
pub use downloads::MonthlyCount;
pub use packument::{Answer, FetchedPackument, Listing, Outcome};
pub use queue::{FetchRequest, Urgency};
pub use state::ScheduledRun;
pub use status::{Coverage, CrawlStatus, Problem, Progress, Stage};

use crate::ROWS_PER_STATEMENT;

/// The rows of `select` whose `column` is one of `keys`, however many those are.
pub(crate) async fn find_all<E: EntityTrait, K: Into<Value> + Clone>(
    db: &impl ConnectionTrait,
    select: Select<E>,
    column: E::Column,
    keys: &[K],
) -> Result<Vec<E::Model>, DbErr> {
    let mut rows = Vec::new();
    for keys in keys.chunks(ROWS_PER_STATEMENT) {
        rows.extend(select.clone().filter(column.is_in(keys.to_vec())).all(db).await?);
    }
    Ok(rows)
}
