//! The catalog's database: entities and queries, on SQLite or PostgreSQL.

mod backup;
pub mod browse;
mod changes;
mod column;
mod connect;
pub mod crawl;
mod digest;
pub mod dump;
pub mod entity;
mod lease;
mod metadata;
pub mod queue;
mod reports;
mod requests;
mod role;
pub mod subscriptions;
mod trim;
mod write;

pub use changes::{ChangeFilter, ChangeItem, ChangePage};
pub use column::{Json, Word, pack, unpack};
pub use connect::Store;
pub use digest::{AbsentEffect, Digest};
pub use lease::Lease;
pub use metadata::{Metadata, Release};
pub use requests::ProbeRequested;
pub use write::Write;

/// Rows per statement that keep a bulk insert under both databases' limits on bound values.
pub const ROWS_PER_STATEMENT: usize = 500;
