//! Stacks from their files to their verdicts, on made-up reports.

mod files;
mod verdicts;
