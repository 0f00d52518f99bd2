//! The small part of a report that lists, search and ranking need.

use piprobe_shared::{
    FindingCode, Report, Severity,
    report::{Kind, Phase, UseCaseResult},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub summary: String,
    pub tokens_added: i64,
    pub startup_ms: Option<u64>,
    /// The main job first, without a guard's trials.
    pub use_cases: Vec<UseCaseResult>,
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    pub kinds: Vec<Kind>,
    pub findings: Vec<FindingDigest>,
    pub flaky: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FindingDigest {
    pub code: FindingCode,
    pub severity: Severity,
    pub phase: Phase,
}

impl From<&Report> for Digest {
    fn from(report: &Report) -> Self {
        let without_trials = |result: &UseCaseResult| UseCaseResult { trials: Vec::new(), ..result.clone() };
        let findings = report.findings.iter();
        Self {
            summary: report.summary.clone(),
            tokens_added: report.tokens_added,
            startup_ms: report.cost.startup_ms,
            use_cases: report.use_cases.iter().map(without_trials).collect(),
            tools: report.tools.iter().map(|tool| tool.name.clone()).collect(),
            commands: report.commands.iter().map(|command| command.name.clone()).collect(),
            kinds: report.inventory.kinds.clone(),
            findings: findings.map(|f| FindingDigest { code: f.code, severity: f.severity, phase: f.phase }).collect(),
            flaky: report.probe.flaky,
        }
    }
}
