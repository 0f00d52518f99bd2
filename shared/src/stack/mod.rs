//! Sets of packages that are loaded together.
//!
//! [`StackFile`] reads what a user listed. [`assess`] gives the answer from each member's own report: as a
//! prediction, or settled by a run of all of them together. [`export`] writes the set back, pinned.

mod assess;
mod clash;
mod entry;
pub mod export;
mod file;
mod filter;
mod interference;
mod member;
mod orbi;
mod report;
mod settings;
#[cfg(test)]
mod tests;
mod way_out;

pub use assess::assess;
pub use entry::{Entry, InvalidSource, Source};
pub use file::{Format, MAX_ENTRIES, MAX_FILE_BYTES, ParseError, StackFile, closest};
pub use filter::{Filter, admits};
pub use member::{Member, Standing};
pub use report::{Conflict, ConflictEffect, ConflictKind, MemberRow, StackCode, StackFinding, StackReport, StackTool};
pub use way_out::suggest_alternatives;
