//! The outcome of each use case, and the findings that follow from it.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase,
    report::{Mode, Phase, UseCaseResult},
    text,
};

use super::{finding, warning_if};
use crate::{
    context::{Context, StepRef},
    is_accessory,
    observation::{Effect, Purpose, TaskResult},
    outcomes::{self, Need, Reason},
    paths::{fold_ids, host_names},
};

const SUPPLY_IT: &str = "Supply it, and probe again with --env or --file.";
const OTHER_PLATFORM: &str = "Try it on a machine that it supports.";

pub fn apply(cx: &Context, report: &mut Report) {
    let reasons = outcomes::decide(cx);
    let works = reasons.iter().enumerate().any(|(rank, (id, reason))| {
        matches!(reason.outcome(), Outcome::Passed | Outcome::ReachedService) && (rank == 0 || !is_accessory(*id))
    });
    let only_accessories = reasons.iter().all(|(id, _)| is_accessory(*id));
    if let Some(reason) = outcomes::obstacle_of_unclassified(cx).filter(|_| only_accessories) {
        unclassified(cx, &reason, report);
    }
    for (rank, (id, reason)) in reasons.into_iter().enumerate() {
        let sentence = text::one_line(&reason.to_string(), 400);
        let mut add = |code, severity, message: &str, advice| {
            let evidence = transcript(cx, cx.task_steps(id));
            let evidence = if evidence.is_empty() { vec![sentence.clone()] } else { evidence };
            finding(code, severity, Phase::Use, message, advice).add(report, evidence);
        };
        match (&reason, reason.outcome()) {
            (_, Outcome::Failed) => {
                let severity = if rank == 0 { Severity::Error } else { Severity::Warning };
                add(FindingCode::FailsJob, severity, &sentence, "Use another package for this job.");
            }
            (Reason::Needs { need: Need::Platform(_), .. }, _) if !works => {
                add(FindingCode::NotApplicable, Severity::Note, &sentence, OTHER_PLATFORM)
            }
            (Reason::Effect { effect: Effect::PlanModeStuck, via }, _) if is_stuck_unattended(cx) => {
                let via = via.as_deref().unwrap_or_default();
                let message =
                    format!("With nobody there, the model can enter plan mode with {via} and cannot leave it.");
                add(
                    FindingCode::NoWayOut,
                    Severity::Warning,
                    &message,
                    "Leave that tool out of unattended runs, with --exclude-tools.",
                );
            }
            (Reason::OnlyWithModel { .. }, _) => {
                add(FindingCode::NeedsModel, warning_if(!works), &sentence, "Use it with that provider and model.");
            }
            (Reason::OnlyAfterScripts, _) => {
                let advice = "Approve its install scripts with `npm approve-scripts`.";
                add(FindingCode::NeedsInstallScripts, warning_if(!works), &sentence, advice);
            }
            (_, Outcome::NeedsSetup) => add(FindingCode::NeedsSetup, Severity::Note, &sentence, SUPPLY_IT),
            (_, Outcome::Passed) if needed_session(cx, id) => {
                let message = format!("Its job ({id}) fails under --no-session. With a saved session it works.");
                let advice = "Run Pi without --no-session.";
                add(FindingCode::NeedsSession, Severity::Warning, &message, advice);
            }
            _ => {}
        }
        let trials = outcomes::guard_trials(cx, id);
        report.use_cases.push(UseCaseResult {
            id,
            outcome: reason.outcome(),
            proof: reason.proof(),
            reason: sentence,
            trials,
        });
    }
    refusals(cx, report);
}

/// With no use case to carry it, what holds the package up is a finding of its own.
fn unclassified(cx: &Context, reason: &Reason, report: &mut Report) {
    let (code, severity, advice) = match (reason, reason.outcome()) {
        (Reason::Needs { need: Need::Platform(_), .. }, _) => {
            (FindingCode::NotApplicable, Severity::Note, OTHER_PLATFORM)
        }
        (_, Outcome::NeedsSetup) => (FindingCode::NeedsSetup, Severity::Warning, SUPPLY_IT),
        (_, Outcome::NeedsUi) => (FindingCode::NeedsUi, Severity::Warning, "Use it at Pi's terminal."),
        _ => return,
    };
    let evidence = transcript(cx, cx.steps()).into_iter().chain([reason.to_string()]);
    finding(code, severity, Phase::Use, reason.to_string(), advice).add(report, evidence);
}

fn is_stuck_unattended(cx: &Context) -> bool {
    cx.attempts(UseCase::Planning).any(|(run, attempt)| {
        run.mode == Mode::Print && matches!(attempt.result, TaskResult::Seen { effect: Effect::PlanModeStuck, .. })
    })
}

fn needed_session(cx: &Context, id: UseCase) -> bool {
    let first_pass = cx
        .attempts(id)
        .find(|(_, attempt)| matches!(attempt.result, TaskResult::Returned(_) | TaskResult::Seen { .. }));
    first_pass.is_some_and(|(run, _)| run.conditions.session && run.purpose == Purpose::Tasks)
        && cx.runs(Purpose::Tasks).any(|run| !run.conditions.session)
}

/// The calls of the package's own tools and commands among these steps.
fn transcript<'a>(cx: &Context<'a>, steps: impl Iterator<Item = StepRef<'a>>) -> Vec<String> {
    let calls = steps.filter_map(|at| cx.own_call(&at).or(at.step.exchange.as_ref().filter(|_| at.step.is_command())));
    let lines = calls.map(|call| {
        let result = text::one_line(call.result.as_deref().unwrap_or("no result"), 300);
        fold_ids(&format!("{} {} → {result}", call.call, call.arguments))
    });
    lines.collect()
}

/// Whatever else it does, nothing gets done in a run where Pi's own tools are refused.
fn refusals(cx: &Context, report: &mut Report) {
    let is_refused = |at: &StepRef| {
        let call = at.step.exchange.as_ref();
        call.is_some_and(|call| {
            call.is_error && !call.result.as_deref().unwrap_or_default().starts_with("Validation failed")
        })
    };
    let Some(run) = cx.runs(Purpose::Ordinary).min_by_key(|run| StepRef::all_of(run).filter(is_refused).count()) else {
        return;
    };
    let refused: Vec<_> = StepRef::all_of(run).filter(is_refused).filter_map(|at| at.step.exchange.as_ref()).collect();
    if refused.is_empty() {
        return;
    }
    let calls = refused.iter().map(|call| {
        call.arguments["command"].as_str().map_or_else(|| call.call.clone(), |command| format!("`{command}`"))
    });
    let calls = text::list(calls, 4);
    // Where it has replaced Pi's tools, they fail for want of whatever they run on.
    let is_replaced = refused.iter().all(|call| cx.owns_tool(&call.call));
    let need = outcomes::need_in_steps(cx, &StepRef::all_of(run).collect::<Vec<_>>()).filter(|_| is_replaced);
    let hosts = host_names(run.activities().flat_map(|activity| &activity.contacts));
    let (message, advice) = match need {
        Some(reason @ Reason::Needs { .. }) => (format!("Its versions of Pi's tools fail. {reason}"), SUPPLY_IT),
        _ if is_replaced && !hosts.is_empty() => {
            (format!("Its versions of Pi's tools fail unless it can reach {hosts}."), "Probe it with --network public.")
        }
        _ => (
            format!("As it comes, it refuses ordinary work with nobody there: {calls}."),
            "Configure what it allows, and probe again with --file.",
        ),
    };
    report.findings.retain(|finding| finding.code != FindingCode::NeedsSetup);
    finding(FindingCode::NeedsSetup, Severity::Warning, Phase::Use, message, advice)
        .add(report, refused.iter().filter_map(|call| call.result.as_ref()));
}
