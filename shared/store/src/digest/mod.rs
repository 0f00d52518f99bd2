//! The few facts about a report that lists, facets and rankings need.

mod absent_effect;

pub use absent_effect::AbsentEffect;
use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase, Verdict, rank::Candidate, report::Kind, stack, text,
};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// Every web process holds one digest per package in memory, so each list in it is bounded.
const MAX_NAMES: usize = 200;
const MAX_NAME_CHARS: usize = 128;

/// Stored beside each report, so that no list has to parse whole reports.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub summary: String,
    pub tokens_added: i64,
    pub startup_ms: Option<u64>,
    /// The main job first, each with the reason for its outcome.
    pub outcomes: Vec<(UseCase, Outcome, String)>,
    /// Codes of the findings whose severity is `warning`.
    pub warnings: Vec<FindingCode>,
    pub kinds: Vec<Kind>,
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    /// Tools and `--flags` registered while loading. Pi exits when two packages share one.
    pub exclusive: Vec<String>,
    /// Effects that the probe looked for and did not see.
    #[serde(rename = "restraints")]
    pub absent_effects: Vec<AbsentEffect>,
}

impl Digest {
    pub fn of(report: &Report) -> Self {
        let warnings = report.findings.iter().filter(|finding| finding.severity == Severity::Warning);
        let absent_effects = AbsentEffect::VARIANTS.iter().copied();
        let outcomes = report.use_cases.iter().map(|result| (result.id, result.outcome, result.reason.clone()));
        Self {
            summary: report.summary.clone(),
            tokens_added: report.tokens_added,
            startup_ms: report.cost.startup_ms,
            outcomes: outcomes.collect(),
            warnings: warnings.map(|finding| finding.code).collect(),
            kinds: report.inventory.kinds.clone(),
            tools: bounded(report.tools.iter().map(|tool| tool.name.clone())),
            commands: bounded(report.commands.iter().map(|command| command.name.clone())),
            exclusive: bounded(stack::exclusive_names(report)),
            absent_effects: absent_effects.filter(|effect| effect.holds_for(report)).collect(),
        }
    }

    /// A tool's, command's or flag's name as a digest holds it.
    pub fn short_name(name: &str) -> String {
        text::clip(name, MAX_NAME_CHARS)
    }

    /// The package as ranking sees it at one job. Downloads and deprecation are the caller's to fill in.
    pub fn candidate(&self, name: String, verdict: Verdict, use_case: UseCase) -> Option<Candidate> {
        let (_, outcome, evidence) = self.outcomes.iter().find(|(id, ..)| *id == use_case)?;
        Some(Candidate {
            name,
            verdict,
            outcome: *outcome,
            evidence: evidence.clone(),
            warnings: self.warnings.len(),
            tokens_added: self.tokens_added,
            startup_ms: self.startup_ms,
            monthly_downloads: None,
            deprecated: false,
        })
    }
}

fn bounded(names: impl Iterator<Item = String>) -> Vec<String> {
    names.take(MAX_NAMES).map(|name| Digest::short_name(&name)).collect()
}
