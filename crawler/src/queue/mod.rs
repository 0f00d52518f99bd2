//! The probe queue.
//!
//! The `probes` table lists every probe that is owed. One process, the [dispatcher](dispatch()), pushes the most urgent to
//! apalis as jobs. Any number of [`Worker`]s take those jobs and send back observations, which the dispatcher judges
//! and stores. So a worker needs no right to write a verdict.

mod dispatch;
mod intake;
mod job_queue;
mod maintenance;
mod message;
mod rejudge;
mod worker;

pub use dispatch::dispatch;
pub use job_queue::JobQueue;
pub use rejudge::rejudge;
pub use worker::Worker;
