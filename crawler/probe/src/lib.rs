//! Runs a Pi package under the real Pi in a sandbox, and records what it did.
#![allow(dead_code, unused_imports)]

mod error;
pub mod npm;
mod progress;
pub mod public;
mod sandbox;
mod toolchain;

pub use error::ProbeError;
pub use progress::Progress;
pub use sandbox::run_if_sandbox_part;

/// Pi's own package on npm.
pub const PI_PACKAGE: &str = "@earendil-works/pi-coding-agent";

/// Chooses the process's TLS provider, which every reqwest client needs. Calling it again does nothing.
pub fn install_tls_provider() {
    #[expect(deprecated, reason = "the database drivers bring ring, and a second provider would double the C to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
