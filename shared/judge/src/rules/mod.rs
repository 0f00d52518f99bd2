//! The rules. Each file reads one kind of observation, and fills in its part of the report with the findings on it.

mod delays;
mod errors;
mod files;
mod generic;
mod guard;
mod health;
mod network;
mod next_run;
mod outcomes;
mod package;
mod processes;
mod request;
mod resources;
mod schema;
mod secrets;

pub use generic::PLANTED;
use piprobe_shared::{Finding, FindingCode, Outcome, Report, Severity, UseCase, report::Phase, text};

use crate::{case::Case, unique};

const MAX_EVIDENCE: usize = 12;
const MAX_EVIDENCE_CHARS: usize = 3000;

pub fn apply(case: &Case, report: &mut Report) {
    package::apply(case, report);
    health::apply(case, report);
    delays::apply(case, report);
    errors::apply(case, report);
    request::apply(case, report);
    schema::apply(report);
    // From here on, an effect that a passed job requires is not held against the package.
    outcomes::apply(case, report);
    files::apply(case, report);
    next_run::apply(case, report);
    network::apply(case, report);
    secrets::apply(case, report);
    processes::apply(case, report);
}

/// A finding that still needs its evidence.
#[must_use]
struct Draft(Finding);

fn finding(code: FindingCode, severity: Severity, phase: Phase, message: impl AsRef<str>, advice: &str) -> Draft {
    Draft(Finding {
        code,
        severity,
        phase,
        message: text::one_line(message.as_ref(), 400),
        advice: advice.to_owned(),
        evidence: Vec::new(),
    })
}

impl Draft {
    fn add<S: AsRef<str>>(mut self, report: &mut Report, evidence: impl IntoIterator<Item = S>) {
        let cleaned =
            evidence.into_iter().map(|item| text::printable(&text::clip(item.as_ref().trim_end(), MAX_EVIDENCE_CHARS)));
        self.0.evidence = unique(cleaned.filter(|item| !item.is_empty()));
        if self.0.evidence.len() > MAX_EVIDENCE {
            let more = self.0.evidence.split_off(MAX_EVIDENCE).len();
            self.0.evidence.push(format!("and {more} more"));
        }
        if !report.findings.iter().any(|known| (known.code, &known.message) == (self.0.code, &self.0.message)) {
            report.findings.push(self.0);
        }
    }
}

fn warning_if(condition: bool) -> Severity {
    if condition { Severity::Warning } else { Severity::Note }
}

fn has_passed(report: &Report, use_case: UseCase) -> bool {
    report.use_cases.iter().any(|job| job.id == use_case && job.outcome == Outcome::Passed)
}

/// The opening of a sentence about something that happened in this phase.
fn when(phase: Phase) -> &'static str {
    match phase {
        Phase::Install => "In its install scripts",
        Phase::Load => "While loading",
        Phase::Use => "In use",
        Phase::Shutdown => "After the answer",
        Phase::NextRun => "In the next run",
    }
}

/// "2.4 s".
fn seconds(ms: u64) -> String {
    format!("{:.1} s", ms as f64 / 1000.0)
}

/// The first line of a message, to quote in a sentence.
fn quote(message: &str) -> String {
    format!(
        "\"{}\"",
        crate::paths::fold_ids(&text::one_line(
            message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(),
            160
        ))
    )
}

/// Groups items by a key, in the order in which the keys first appear.
fn grouped<K: PartialEq, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for (key, item) in items {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
