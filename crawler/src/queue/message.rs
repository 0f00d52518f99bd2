//! What the dispatcher sends to a worker, and what comes back.

use piprobe_judge::Observations;
use piprobe_shared::{PackageName, report::Dependency};
use serde::{Deserialize, Serialize};

/// All that a worker needs for one probe, so that it reads none of the catalog's tables.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub probe_id: i64,
    pub package: PackageName,
    pub version: String,
    pub pi_version: String,
    /// Skip the probe when the dependencies still resolve to this.
    pub unless_tree: Option<Vec<Dependency>>,
    /// A worker died during this probe. It now runs by itself, so that the blame falls on the right package.
    pub alone: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Started,
    Observed(Box<Observations>),
    TreeUnchanged,
    /// Never a verdict.
    Failed {
        error: String,
        /// Whether the cause seems to lie with what the registry holds, so that tries are soon given up.
        lasting: bool,
    },
}
