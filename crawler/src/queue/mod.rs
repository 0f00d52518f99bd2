//! The probe queue.
//!
//! The `probes` table says what is owed. One process, the [`Dispatcher`], mirrors the most urgent rows
//! into apalis. Any number of [`Worker`]s take those jobs and hand back observations, which the
//! dispatcher judges and records. So a worker needs no right to write a verdict.

mod dispatch;
mod intake;
mod jobs;
mod maintenance;
mod message;
mod rejudge;
mod worker;

pub use dispatch::Dispatcher;
pub use jobs::Jobs;
pub use rejudge::rejudge;
pub use worker::Worker;
