//! Telling the caller what a probe is doing.

use std::sync::Arc;

/// Receives short phrases such as "Installing". Cheap to clone.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(&str) + Send + Sync>);

impl Progress {
    pub fn new(show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(show))
    }

    /// Progress that goes to the log only.
    pub fn logged() -> Self {
        Self::new(|stage| tracing::debug!("{stage}"))
    }

    pub(crate) fn stage(&self, stage: &str) {
        self.0(stage);
    }

    /// For a download into the cache, which is rare and slow enough for the log too.
    pub(crate) fn fetching(&self, what: &str) {
        tracing::info!("Fetching {what}");
        self.stage(&format!("Fetching {what}"));
    }
}
