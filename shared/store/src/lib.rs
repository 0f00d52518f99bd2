//! The catalog's database: entities and queries, on SQLite or PostgreSQL.

pub mod browse;
mod changes;
mod column;
mod connect;
pub mod crawl;
mod digest;
pub mod entity;
mod reports;
mod requests;
mod write;

pub use column::{Json, Word, pack, unpack};
pub use connect::Store;
pub use digest::{Digest, FindingDigest};
pub use requests::ProbeRequested;
pub use write::Write;

/// Rows per statement that keep a bulk insert under both databases' limits on bound values.
pub const ROWS_PER_STATEMENT: usize = 500;
