//! Talking to the user's npm registries.

mod config;
pub(crate) mod packument;

pub use config::Registries;
