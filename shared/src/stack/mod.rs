//! Sets of packages that are loaded together.
//!
//! [`StackFile`] reads what a user listed. [`assess`] gives the answer from each member's own report: as a
//! prediction, or settled by a run of all of them together. [`export`] writes the set back, pinned.

mod assess;
mod clash;
mod conflict_fix;
mod entry;
pub mod export;
mod file;
mod filter;
mod interference;
mod joint;
mod member;
mod registration;
mod report;
#[cfg(test)]
mod tests;

pub use assess::assess;
pub use conflict_fix::suggest_alternatives;
pub use entry::{Entry, InvalidSource, Source};
pub use file::{Format, MAX_ENTRIES, MAX_FILE_BYTES, ParseError, StackFile, closest};
pub use filter::{Filter, admits};
pub use joint::JointRun;
pub use member::{Member, MemberStatus};
pub use registration::exclusive_names;
pub use report::{Conflict, ConflictEffect, ConflictKind, MemberRow, StackCode, StackFinding, StackReport, StackTool};
