//! Runs a Pi package under the real Pi in a sandbox, and records what it did. It draws no conclusions and has no database.

mod agent;
mod error;
mod gateway;
mod http;
mod install;
mod limits;
mod packument;
mod permits;
mod probe_sandbox;
mod prober;
mod progress;
pub mod public;
mod random;
mod request;
mod sandbox;
mod scenario;
mod session;
mod source;
mod tasks;
mod tokens;
mod toolchain;
mod world;

pub use agent::LiveModel;
pub use error::ProbeError;
pub use limits::Limits;
pub use permits::PROBES_PER_WORKER;
pub use prober::{Prober, ProberSettings, Resolved};
pub use progress::Progress;
pub use request::ProbeRequest;
pub use sandbox::run_if_sandbox_part;
pub use source::Source;
pub use toolchain::load_registries;
pub use world::UserConfiguration;
