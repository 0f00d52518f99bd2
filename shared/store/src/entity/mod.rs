//! One module for each table.
//!
//! PostgreSQL refuses a NUL in text, so pass text from a package through `text::printable` before storing them.

pub mod change;
pub mod contact;
pub mod counter;
pub mod delivery;
pub mod download;
pub mod logged_report;
pub mod package;
pub mod pi_version;
pub mod probe;
pub mod readme;
pub mod report;
pub mod report_body;
pub mod result;
pub mod subscription;
pub mod token;
pub mod topic;
pub mod verdict_history;
pub mod version;
pub mod worker;
