//! What was seen with all of a set's packages loaded together.

use serde::{Deserialize, Serialize};

use crate::{
    Finding, Report,
    report::{Extension, RunLog, Tool, UseCaseResult},
};

/// It has no name and no verdict: those belong to the members and to the set.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JointRun {
    pub findings: Vec<Finding>,
    pub tools: Vec<Tool>,
    pub extensions: Vec<Extension>,
    pub use_cases: Vec<UseCaseResult>,
    pub runs: Vec<RunLog>,
    pub tokens_added: i64,
    pub startup_ms: Option<u64>,
    pub flaky: bool,
}

/// A set with one loadable member runs as that member does.
impl From<Report> for JointRun {
    fn from(report: Report) -> Self {
        let Report { findings, tools, inventory, use_cases, runs, tokens_added, cost, probe, .. } = report;
        let (extensions, startup_ms, flaky) = (inventory.extensions, cost.startup_ms, probe.flaky);
        Self { findings, tools, extensions, use_cases, runs, tokens_added, startup_ms, flaky }
    }
}
