//! Read queries behind the site's pages and the API.

mod digest;
mod listing;
mod queue;
mod records;
mod restraint;
mod verdicts;

pub use digest::Digest;
pub use listing::{Listing, Position, Wording};
pub use queue::{ParkedProbe, QueueCount};
pub use records::{Extras, PackageRecords};
pub use restraint::Restraint;
