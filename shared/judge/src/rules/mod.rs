//! The rules. Each file reads one kind of observation, and fills in its part of the report with the findings on it.

mod delays;
mod errors;
mod files;
mod health;
mod network;
mod next_run;
mod package;
mod processes;
mod request;
mod schema;
mod secrets;
mod use_cases;

use piprobe_shared::{Finding, FindingCode, Outcome, Report, Severity, UseCase, report::Phase, text};

use crate::{context::Context, grouped, quote, unique};

const MAX_EVIDENCE: usize = 12;
const MAX_EVIDENCE_CHARS: usize = 3000;

pub fn apply(cx: &Context, report: &mut Report) {
    package::apply(cx, report);
    health::apply(cx, report);
    delays::apply(cx, report);
    request::apply(cx, report);
    schema::apply(report);
    // From here on, an effect that a passed job requires is not held against the package.
    use_cases::apply(cx, report);
    errors::apply(cx, report);
    files::apply(cx, report);
    next_run::apply(cx, report);
    network::apply(cx, report);
    secrets::apply(cx, report);
    processes::apply(cx, report);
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
