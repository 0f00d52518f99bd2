//! npm's configuration, and the one HTTP client with which the crawler and the probe ask its services.

mod client;
mod config;
mod failure;
mod pace;

pub use client::{Client, Patience, Reply, Request, Traffic, retry_after};
pub use config::{Registries, run_on_host};
pub use failure::{Cause, Failure};
pub use pace::Pace;

/// Pi's own package on npm.
pub const PI_PACKAGE: &str = "@earendil-works/pi-coding-agent";

/// Chooses the process's TLS provider, which every reqwest client needs. Calling it again does nothing.
pub fn install_tls_provider() {
    #[expect(deprecated, reason = "the database drivers bring ring, and a second provider would double the C to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
