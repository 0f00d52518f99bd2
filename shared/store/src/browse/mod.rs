//! Read queries behind the site's pages and the API.

mod listing;
mod queue;
mod records;
mod verdicts;

pub use listing::{Listing, Position, SearchText};
pub use queue::{ParkedProbe, QueueCount};
pub use records::{Extras, PackageRecords};
