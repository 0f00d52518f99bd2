//! Judging the attempts at a task.

use piprobe_shared::{
    UseCase,
    report::{Mode, Phase},
};

use super::{
    obstacle,
    reason::{Reason, WithoutUi},
};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::{Attempt, Purpose, Run, TaskResult},
};

pub fn reason(cx: &Context, id: UseCase) -> Reason {
    let (attended, unattended): (Vec<_>, Vec<_>) = cx.task_steps(id).partition(|at| at.run.mode == Mode::Rpc);
    let passes = cx.attempts(id).filter_map(|(run, attempt)| match &attempt.result {
        TaskResult::Returned(via) => Some((run, via)),
        TaskResult::Lost(_) | TaskResult::Unknown => None,
    });
    if let Some((run, via)) = passes.min_by_key(|(run, _)| run.mode == Mode::Rpc) {
        return passed(cx, id, run, via, &unattended);
    }
    let runs = &cx.observations.runs;
    let failures: Vec<_> =
        cx.attempts(id).filter_map(|(run, attempt)| Some((run.mode, failed_call(runs, run, attempt)?))).collect();
    let repeated = failures.iter().find(|one| failures.iter().filter(|other| other == one).count() > 1);
    let (with_model, plain): (Vec<_>, Vec<_>) =
        unattended.into_iter().partition(|at| at.run.conditions.model.is_some());
    let model = with_model.iter().find(|at| at.step.sent_arguments()).and_then(|at| at.run.conditions.model.clone());
    let offers_tools = |keys| {
        cx.package_runs()
            .any(|run| run.conditions.provider_keys == keys && run.tools().any(|tool| cx.owns_tool(&tool.name)))
    };
    (model.map(|model| Reason::OnlyWithModel { model, passed: false }))
        .or_else(|| obstacle::in_steps(&plain))
        .or_else(|| obstacle::in_steps(&attended))
        .or_else(|| repeated.map(|(_, via)| Reason::Failed { id, via: (*via).to_owned() }))
        .or_else(|| (offers_tools(true) && !offers_tools(false)).then_some(Reason::OnlyWithProviderKey))
        .unwrap_or(Reason::NoWayFound)
}

fn passed(cx: &Context, id: UseCase, run: &Run, via: &str, unattended: &[StepRef]) -> Reason {
    let own_call = unattended.iter().filter_map(|at| at.step.exchange.as_ref()).find(|call| cx.owns_tool(&call.call));
    let without_ui = match own_call {
        Some(call) => call.result.clone().map_or(WithoutUi::Hangs, WithoutUi::Answers),
        None if via.starts_with('/') => WithoutUi::WaitsForCommand,
        None => WithoutUi::NotOffered,
    };
    let lacked_scripts = cx.runs(Purpose::Tasks).any(|run| !run.conditions.scripts);
    let passed = |without_ui| Reason::Passed { id, via: via.to_owned(), without_ui };
    match &run.conditions.model {
        Some(model) => Reason::OnlyWithModel { model: model.clone(), passed: true },
        None if run.conditions.scripts && lacked_scripts => Reason::OnlyAfterScripts,
        None if run.mode != Mode::Rpc => passed(None),
        None if matches!(id, UseCase::AskUser | UseCase::Planning) => passed(Some(without_ui)),
        None if via.starts_with('/') => passed(None),
        None => Reason::OnlyWithUi(without_ui),
    }
}

/// The tool that failed this attempt, made in `run`.
///
/// A wrong "failed" harms an author. So a tool that lost the value has failed only if it was plainly the tool for a
/// claimed job, and nothing suggests that the work went somewhere that the probe could not follow.
pub fn failed_call<'a>(runs: &[Run], run: &Run, attempt: &'a Attempt) -> Option<&'a str> {
    let TaskResult::Lost(via) = &attempt.result else { return None };
    // A fact is saved in one run and looked for in the next, and may be written only as Pi exits.
    let is_memory = attempt.use_case == UseCase::Memory;
    let is_part = |other: &&Run| std::ptr::eq(*other, run) || (is_memory && other.conditions == run.conditions);
    let mut parts = runs.iter().filter(is_part).flat_map(|run| run.attempts.iter().map(move |other| (run, other)));
    let may_be_elsewhere = parts.any(|(run, other)| {
        let wrote = || run.steps.iter().any(|step| step.phase != Phase::Load && !step.activity.files.is_empty());
        let mut steps = run.steps.get(other.steps.clone()).into_iter().flatten();
        other.use_case == attempt.use_case
            && ((is_memory && wrote())
                || steps.any(|step| {
                    let answer = step.exchange.as_ref().filter(|call| call.call == *via && !call.is_error);
                    !(step.activity.contacts.is_empty() && step.activity.processes.is_empty() && step.ui.is_empty())
                        || step.extra_model_calls > 0
                        || answer.and_then(|call| call.result.as_deref()).is_some_and(|text| {
                            heuristics::is_deferred(text) || heuristics::wants_setup(text) || heuristics::wants_ui(text)
                        })
                }))
    });
    let is_the_tool = !attempt.guessed_tool || run.own_tools().count() == 1;
    (is_the_tool && !attempt.unclaimed && !may_be_elsewhere).then_some(via)
}
