//! Observations, and the pure rules that turn them into reports.

pub mod classify;
pub mod observation;

pub use observation::Observations;
