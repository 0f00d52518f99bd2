//! What the crawler reads and writes: packuments into the catalog, its queue and cursors, and its status.

mod advisories;
mod downloads;
pub mod entity;
mod pi_releases;
mod queue;
mod reading;
mod readings;
mod revise;
mod sightings;
mod state;
mod status;

use sea_orm::prelude::*;

pub use advisories::Audited;
pub use downloads::MonthlyCount;
pub use queue::{Urgency, Wish};
pub use reading::{Answer, Listing, Outcome, Reading, Release};
pub use sightings::{Member, SearchHit, Sighting};
pub use state::Turn;
pub use status::{Coverage, CrawlStatus, Problem, Progress, Service, Stage};

use crate::ROWS_PER_STATEMENT;

/// The rows of `select` whose `column` is one of `keys`, however many those are.
async fn find_all<E: EntityTrait, K: Into<Value> + Clone>(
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
