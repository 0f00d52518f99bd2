//! The outcome of each use case, and the findings that follow from it.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase,
    report::{Phase, UseCaseResult},
    text,
};

use super::{finding, warning_if};
use crate::{
    context::Context,
    observation::{Purpose, Run, TaskResult},
    outcomes::{self, Reason},
    paths::fold_ids,
};

pub fn apply(cx: &Context, report: &mut Report) {
    let reasons = outcomes::decide(cx, report);
    let works = reasons.iter().any(|(_, reason)| matches!(reason.outcome(), Outcome::Passed | Outcome::ReachedService));
    for (rank, (id, reason)) in reasons.into_iter().enumerate() {
        let sentence = text::one_line(&reason.to_string(), 400);
        let mut add = |code, severity, message: &str, advice| {
            finding(code, severity, Phase::Use, message, advice).add(report, transcript(cx, id));
        };
        match (&reason, reason.outcome()) {
            (_, Outcome::Failed) => {
                let severity = if rank == 0 { Severity::Error } else { Severity::Warning };
                add(FindingCode::FailsJob, severity, &sentence, "Use another package for this job.");
            }
            (Reason::OnlyWithModel { .. }, _) => {
                add(FindingCode::NeedsModel, warning_if(!works), &sentence, "Use it with that provider and model.");
            }
            (Reason::OnlyAfterScripts, _) => {
                let advice = "Approve its install scripts with `npm approve-scripts`.";
                add(FindingCode::NeedsInstallScripts, warning_if(!works), &sentence, advice);
            }
            (_, Outcome::NeedsSetup) => {
                let advice = "Supply it, and probe again with --env or --file.";
                add(FindingCode::NeedsSetup, Severity::Note, &sentence, advice);
            }
            (_, Outcome::Passed) if needed_session(cx, id) => {
                let message = format!("Its job ({id}) fails under --no-session. With a session directory it works.");
                let advice = "Run Pi with --session-dir instead of --no-session.";
                add(FindingCode::NeedsSession, Severity::Warning, &message, advice);
            }
            _ => {}
        }
        let trials = outcomes::guard_trials(cx, id);
        report.use_cases.push(UseCaseResult { id, outcome: reason.outcome(), reason: sentence, trials });
    }
    refusals(cx, report);
}

fn needed_session(cx: &Context, id: UseCase) -> bool {
    let first_pass = cx.attempts(id).find(|(_, attempt)| matches!(attempt.result, TaskResult::Returned(_)));
    first_pass.is_some_and(|(run, _)| run.conditions.session)
        && cx.runs(Purpose::Tasks).any(|run| !run.conditions.session)
}

/// The calls of the package's own tools in a task.
fn transcript(cx: &Context, id: UseCase) -> Vec<String> {
    let calls = cx.task_steps(id).filter_map(|at| at.step.exchange.as_ref()).filter(|call| cx.owns_tool(&call.call));
    let lines = calls.map(|call| {
        let result = text::one_line(call.result.as_deref().unwrap_or("no result"), 300);
        fold_ids(&format!("{} {} → {result}", call.call, call.arguments))
    });
    lines.collect()
}

/// Whatever else it does, nothing gets done in a run where Pi's own tools are refused.
fn refusals(cx: &Context, report: &mut Report) {
    let refused = |run: &Run| {
        let calls = run.steps.iter().filter_map(|step| step.exchange.clone());
        calls
            .filter(|call| {
                call.is_error && !call.result.as_deref().unwrap_or_default().starts_with("Validation failed")
            })
            .collect::<Vec<_>>()
    };
    if let Some(refused) =
        cx.runs(Purpose::Ordinary).map(refused).min_by_key(Vec::len).filter(|refused| !refused.is_empty())
    {
        let calls = refused.iter().map(|call| {
            call.arguments["command"].as_str().map_or_else(|| call.call.clone(), |command| format!("`{command}`"))
        });
        let message = format!("As it comes, it refuses ordinary work with nobody there: {}.", text::list(calls, 4));
        report.findings.retain(|finding| finding.code != FindingCode::NeedsSetup);
        let advice = "Configure what it allows, and probe again with --file.";
        finding(FindingCode::NeedsSetup, Severity::Warning, Phase::Use, message, advice)
            .add(report, refused.iter().filter_map(|call| call.result.as_ref()));
    }
}
