//! Read queries behind the site's pages and the API.

mod digest;
mod listing;
mod package;
mod queue;
mod restraint;

pub use digest::Digest;
pub use listing::{Listing, Position, Wording};
pub use package::PackageRecords;
pub use queue::{ParkedProbe, QueueCount};
pub use restraint::Restraint;
