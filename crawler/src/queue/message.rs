//! What the dispatcher sends to a worker, and what comes back.

use piprobe_judge::Observations;
use piprobe_shared::{PackageName, report::Dependency};
use serde::{Deserialize, Serialize};

/// All that a worker needs for one probe, so that it reads none of the catalog's tables.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProbeJob {
    pub probe_id: i64,
    pub package: PackageName,
    pub version: String,
    pub pi_version: String,
    /// Skip the probe when the dependencies still resolve to this.
    pub unless_tree: Option<Vec<Dependency>>,
    /// A worker died during this probe. It now runs alone, so that another crash is counted against no other probe.
    pub alone: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerMessage {
    Started,
    Observed(Box<Observations>),
    TreeUnchanged,
    /// The probe gave no observations. This never becomes a verdict.
    Failed {
        error: String,
        /// Whether the cause is likely to stay, such as a missing tarball. Such a probe is parked after a few tries.
        lasting: bool,
    },
}
