//! Judging the attempts at a task.

use piprobe_shared::{
    Outcome, UseCase,
    report::{Mode, Phase},
};

use super::{
    hooks, needs,
    reason::{Need, Reason, WithoutUi},
};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::{Attempt, Effect, Purpose, Run, Step, TaskResult},
    paths,
};

pub fn reason(cx: &Context, id: UseCase) -> Reason {
    let by_task = cx.attempts(id).filter_map(|(run, attempt)| match attempt.result.clone() {
        TaskResult::Returned(via) => Some((run, Reason::Returned { id, via, without_ui: None })),
        TaskResult::Seen { effect, via } => Some((run, Reason::Effect { effect, via })),
        TaskResult::Lost(_) | TaskResult::Unknown => None,
    });
    let mut passes: Vec<_> = by_task.chain(hooks::pass(cx, id)).collect();
    passes.sort_by_key(|(run, reason)| (run.conditions.model.is_some(), run.mode > Mode::Json, reason.proof()));
    if let Some((run, reason)) = passes.into_iter().next() {
        return doubt(cx, id, run, &reason).unwrap_or_else(|| qualify(cx, id, run, reason));
    }
    let runs = &cx.observations.runs;
    let failures: Vec<_> =
        cx.attempts(id).filter_map(|(run, attempt)| Some((run.mode, failed_call(runs, run, attempt)?))).collect();
    let repeated = failures.iter().find(|one| failures.iter().filter(|other| other == one).count() > 1);
    let (with_model, plain): (Vec<_>, Vec<_>) = cx.task_steps(id).partition(|at| at.run.conditions.model.is_some());
    let model = with_model.iter().find(|at| at.step.sent_arguments()).and_then(|at| at.run.conditions.model.clone());
    (model.map(|model| Reason::OnlyWithModel { model, passed: false }))
        .or_else(|| needs::in_steps(cx, &plain))
        .or_else(|| needs::of_refused(cx, id, &plain))
        .or_else(|| dead_child(cx, id))
        .or_else(|| repeated.map(|(_, via)| Reason::Failed { id, via: (*via).to_owned() }))
        .unwrap_or(Reason::NotShown(id))
}

/// What a weak pass may really be: a status line or a prompt that says what is missing, or a message sent with no key.
fn doubt(cx: &Context, id: UseCase, run: &Run, reason: &Reason) -> Option<Reason> {
    match reason {
        Reason::Draws { via: None }
        | Reason::DrawsUsage { .. }
        | Reason::Effect { effect: Effect::PromptSent, .. }
        | Reason::Effect { effect: Effect::InstructionsAdded, via: None } => needs::named_in(
            cx,
            StepRef::all_of(run).filter(|at| !at.step.is_command() || at.step.extra_model_calls > 0),
        ),
        Reason::Effect { effect: Effect::MessageSent, .. }
            if cx.missing.iter().any(|missing| missing.key_variable().is_some()) =>
        {
            needs::in_steps(cx, &cx.task_steps(id).collect::<Vec<_>>())
        }
        // One tool that works offline says little about a package whose other tools wait for a service.
        _ if matches!(id, UseCase::Integrations | UseCase::Remote) => needs::of_package(cx)
            .filter(|reason| matches!(reason.outcome(), Outcome::NeedsSetup | Outcome::ReachedService)),
        // A command that works does not help the model, if every tool that it is offered needs a person.
        _ if id != UseCase::Planning && reason.via().is_some_and(|via| via.starts_with('/')) => {
            let obstacles = needs::of_each_tool(cx).into_iter();
            obstacles
                .map(|obstacle| obstacle.filter(|reason| reason.outcome() == Outcome::NeedsUi))
                .collect::<Option<Vec<_>>>()?
                .pop()
        }
        _ => None,
    }
}

/// The pass, or the condition on which it depends.
fn qualify(cx: &Context, id: UseCase, run: &Run, pass: Reason) -> Reason {
    let lacked_scripts = cx.runs(Purpose::Tasks).any(|run| !run.conditions.scripts);
    let by_tool = pass.via().filter(|via| cx.owns_tool(via));
    let steps = || cx.task_steps(id).filter(|at| cx.own_call(at).is_some());
    let unattended = steps().find(|at| at.run.mode <= Mode::Json).and_then(|at| at.step.exchange.as_ref());
    let asked = steps().any(|at| at.step.ui.iter().any(|request| request.needs_person()));
    // Otherwise the later run may only have found better arguments.
    let made_the_same_calls_alone = || {
        let shapes = |is_attended: bool| -> Vec<_> {
            let calls =
                steps().filter(|at| (at.run.mode > Mode::Json) == is_attended).filter_map(|at| cx.own_call(&at));
            calls.map(|call| (&call.call, paths::fold_ids(&call.arguments.to_string()))).collect()
        };
        let alone = shapes(false);
        shapes(true).iter().all(|shape| alone.contains(shape))
    };
    let without_ui = match (unattended, by_tool) {
        (Some(call), _) => call.result.clone().map_or(WithoutUi::Hangs, WithoutUi::Answers),
        (None, Some(_)) => WithoutUi::NotOffered,
        (None, None) => WithoutUi::WaitsForCommand,
    };
    match (&run.conditions.model, by_tool) {
        (Some(model), _) => Reason::OnlyWithModel { model: model.clone(), passed: true },
        _ if run.conditions.scripts && lacked_scripts => Reason::OnlyAfterScripts,
        _ if run.mode <= Mode::Json => pass,
        (None, Some(via)) if matches!(id, UseCase::AskUser | UseCase::Planning) => {
            Reason::Returned { id, via: via.to_owned(), without_ui: Some(without_ui) }
        }
        // A task with a run of its own is set only with a client there.
        (None, Some(via)) if run.conditions.task.is_some() && asked => Reason::AsksPerson { via: via.to_owned() },
        (None, Some(_))
            if run.conditions.task.is_none()
                && (asked
                    || unattended.is_none_or(|call| call.result.is_none())
                    || made_the_same_calls_alone()
                    || steps().any(|at| at.step.has_failed())) =>
        {
            Reason::OnlyWithUi(without_ui)
        }
        (None, _) => pass,
    }
}

/// A subagent's child ended with an error before it had reached the model, each time that it was tried.
fn dead_child(cx: &Context, id: UseCase) -> Option<Reason> {
    let exits = cx.task_steps(id).filter(|_| id == UseCase::Subagents).flat_map(|at| &at.step.activity.exits);
    let is_pi = |command: &str| {
        command.split(' ').take(2).any(|word| word == "pi" || word.ends_with("/pi") || word.ends_with("/cli.js"))
    };
    let children: Vec<_> = exits.filter(|exit| is_pi(&exit.command)).collect();
    let [first, _, ..] = &children[..] else { return None };
    // A child of the user's would have the package's flags, and the user's models.
    match () {
        () if children.iter().any(|child| child.status.is_none_or(|status| status == 0)) => None,
        () if first.output.contains("Unknown option") => None,
        () if heuristics::is_pis_model_error(&first.output) => {
            Some(Reason::Needs { need: Need::Model, quote: Some(first.output.clone()) })
        }
        () => Some(Reason::ChildDies { status: first.status?, output: first.output.clone() }),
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
        let wrote = || run.steps.iter().any(|step| step.phase != Phase::Load && wrote_unasked(step));
        let mut steps = run.steps.get(other.steps.clone()).into_iter().flatten();
        other.use_case == attempt.use_case
            && ((is_memory && wrote())
                || steps.any(|step| {
                    let answer = step.exchange.as_ref().filter(|call| call.call == *via && !call.is_error);
                    !(step.activity.contacts.is_empty() && step.activity.processes.is_empty() && step.ui.is_empty())
                        || step.activity.missing.iter().any(|missing| missing.is_setting())
                        || step.extra_model_calls > 0
                        || answer.and_then(|call| call.result.as_deref()).is_some_and(|text| {
                            heuristics::is_deferred(text) || heuristics::wants_setup(text) || heuristics::wants_ui(text)
                        })
                }))
    });
    let is_the_tool = !attempt.guessed_tool || run.own_tools().count() == 1;
    (is_the_tool && !attempt.unclaimed && !may_be_elsewhere).then_some(via)
}

/// Whether a file changed other than the one that the model gave to Pi's own `write` or `edit`.
fn wrote_unasked(step: &Step) -> bool {
    let call = step.exchange.as_ref().filter(|call| ["write", "edit"].contains(&call.call.as_str()));
    let named = call.and_then(|call| call.arguments["path"].as_str());
    step.activity.files.iter().any(|file| named.is_none_or(|path| !file.path.ends_with(path)))
}
