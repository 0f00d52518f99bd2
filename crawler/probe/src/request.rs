//! What to probe, and how.

use piprobe_shared::{UseCase, report::Depth};
use semver::Version;

use crate::{Source, UserConfiguration};

#[derive(Debug, Clone)]
pub struct ProbeRequest {
    /// One package, or several to load together in this order. Each may have the filter of its entry in Pi's settings.
    pub packages: Vec<(Source, Option<serde_json::Value>)>,
    pub pi_version: Version,
    pub depth: Depth,
    pub user: UserConfiguration,
    /// The tasks to set. By default they follow from what the package is and registers.
    pub jobs: Option<Vec<UseCase>>,
}

impl ProbeRequest {
    /// The full probe of one package.
    pub fn new(source: Source, pi_version: Version) -> Self {
        Self {
            packages: vec![(source, None)],
            pi_version,
            depth: Depth::Full,
            user: UserConfiguration::default(),
            jobs: None,
        }
    }
}
