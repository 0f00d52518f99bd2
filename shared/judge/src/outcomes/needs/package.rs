//! What holds up a package as a whole.

use piprobe_shared::{
    Outcome, UseCase,
    report::{Mode, Phase},
};

use super::{Need, Reason, in_steps, is_documented, named_in, need_for};
use crate::{
    context::{Context, StepRef},
    grouped, heuristics,
    observation::{Loaded, Missing, Purpose, Run, TaskResult},
};

/// The steps of the runs with no planted provider key and with the probe's usual model.
fn plain_steps<'a>(cx: &Context<'a>) -> impl Iterator<Item = StepRef<'a>> + use<'a> {
    cx.steps().filter(|at| {
        at.run.conditions.model.is_none() && !at.run.conditions.provider_keys && at.step.phase != Phase::Install
    })
}

/// For each tool that was called, what stopped it.
pub fn of_each_tool(cx: &Context) -> Vec<Option<Reason>> {
    let by_tool = grouped(plain_steps(cx).filter_map(|at| Some((&cx.own_call(&at)?.call, at))));
    by_tool.iter().map(|(_, calls)| in_steps(cx, calls)).collect()
}

/// What holds up the package as a whole: something that it says as Pi starts, or that stops at least a third of its tools.
/// For a package with no tools, what stops its hooks or its commands.
pub fn of_package(cx: &Context) -> Option<Reason> {
    let (plain, by_tool) = (|| plain_steps(cx), of_each_tool(cx));
    let obstacles: Vec<_> = by_tool.iter().flatten().collect();
    let of_tools = obstacles
        .iter()
        .copied()
        .min_by_key(|reason| reason.outcome())
        .filter(|_| 3 * obstacles.len() >= by_tool.len());
    let unasked: Vec<_> = plain().filter(|at| cx.own_call(at).is_none() && !at.follows_command()).collect();
    let of_hooks = || in_steps(cx, &unasked).filter(|reason| reason.outcome() == Outcome::NeedsSetup);
    // One answer that names a missing file may only describe an option. A command that refuses to work bears it out.
    let is_refusal = |at: &StepRef| {
        let is_bare = at.step.is_command() && at.step.exchange.as_ref().is_some_and(|call| !call.call.contains(' '));
        is_bare
            && at
                .step
                .ui
                .iter()
                .any(|notice| (notice.is_error || notice.is_warning) && !notice.text.contains(['<', '[', '|']))
    };
    let borne_out = || plain().any(|at| is_refusal(&at)).then(|| named_in(cx, plain())).flatten();
    let commands: Vec<_> = plain().filter(|at| at.step.is_command() && by_tool.is_empty()).collect();
    let child_failed = || {
        let bare = commands
            .iter()
            .filter(|at| at.step.exchange.as_ref().is_some_and(|call| call.is_error && !call.call.contains(' ')));
        let exit = bare.flat_map(|at| &at.step.activity.exits).find(|exit| !exit.output.is_empty())?;
        Some(Reason::Needs { need: Need::Unnamed, quote: Some(exit.output.clone()) })
    };
    of_tools.cloned().or_else(of_hooks).or_else(|| in_steps(cx, &commands)).or_else(child_failed).or_else(borne_out)
}

/// With made-up keys or a configuration it did more: passed a task, stopped an action, registered more, or reached out.
pub fn settled_by_planting(cx: &Context) -> Option<Reason> {
    let offered = cx.offered_tools();
    let registrations = |loaded: &Loaded| {
        loaded.providers.len()
            + loaded.commands.len()
            + loaded.extensions.iter().map(|extension| extension.hooks.len()).sum::<usize>()
    };
    let usual = cx.package_runs().filter_map(|run| run.loaded.as_ref()).map(registrations).max().unwrap_or(0);
    let usual_programs: Vec<_> = cx.package_runs().flat_map(programs).collect();
    let did_more = |run: &&Run| {
        let passed = run.attempts.iter().any(|attempt| {
            matches!(attempt.result, TaskResult::Returned(_) | TaskResult::Seen { .. })
                || attempt.trials.iter().any(|trial| trial.stopped)
        });
        let called_out = StepRef::all_of(run).any(|at| {
            at.step.phase == Phase::Use && at.step.activity.contacts.iter().any(|sent| sent.request.is_some())
        });
        passed
            || (called_out && cx.steps().all(|at| at.step.phase != Phase::Use || at.step.activity.contacts.is_empty()))
            || run.own_tools().any(|tool| {
                !offered.contains(&tool.name.as_str()) && !run.later_tools.contains(tool) && !run.conditions.mcp
            })
            || run.loaded.as_ref().is_some_and(|loaded| registrations(loaded) > usual && !run.conditions.mcp)
            || programs(run).any(|program| !usual_programs.contains(&program))
    };
    let planted = &cx.planted_runs().find(did_more)?.conditions.planted;
    Some(Reason::Needs { need: need_for(planted.iter())?, quote: None })
}

/// The programs that were started or not found.
fn programs(run: &Run) -> impl Iterator<Item = &str> {
    run.activities().flat_map(|activity| {
        let not_found =
            activity.missing.iter().filter(|missing| matches!(missing, Missing::Program(_))).map(Missing::name);
        activity.processes.iter().map(|process| process.program.as_str()).chain(not_found)
    })
}

/// A package that offers the model nothing and was seen to do nothing is waiting for what it did not find.
pub fn of_inert(cx: &Context, main: Option<UseCase>) -> Option<Reason> {
    let is_guard = main == Some(UseCase::CommandGuard);
    let offers =
        |keys| cx.package_runs().any(|run| run.conditions.provider_keys == keys && run.own_tools().next().is_some());
    if offers(true) && !offers(false) {
        return Some(Reason::OnlyWithProviderKey);
    } else if !cx.offered_tools().is_empty() && !is_guard {
        return None;
    }
    // Most of these work with no configuration, and look for one all the same.
    let has_defaults = {
        use UseCase::*;
        main.is_none_or(|id| {
            matches!(
                id,
                Interface
                    | Usage
                    | Workflows
                    | CodeReview
                    | Sessions
                    | FileTools
                    | Themes
                    | Skills
                    | Planning
                    | Checkpoints
            )
        })
    };
    let called_out = cx
        .runs(Purpose::Tasks)
        .flat_map(Run::activities)
        .flat_map(|activity| &activity.contacts)
        .any(|sent| sent.request.is_some());
    let is_unasked = |at: &StepRef| !at.follows_command() && at.run.purpose != Purpose::InstallScripts;
    let is_at_work =
        called_out || cx.steps().any(|at| at.run.purpose == Purpose::Ordinary && at.step.extra_model_calls > 0);
    let missed = cx.steps().filter(|at| at.step.phase != Phase::Install).flat_map(|at| {
        let counts = is_unasked(&at) || (!has_defaults && at.step.has_failed());
        at.step.activity.missing.iter().filter(move |missing| counts || matches!(missing, Missing::Program(_)))
    });
    let needed = missed.filter(|missing| is_documented(cx, missing)).filter(|missing| match missing {
        Missing::Program(_) => !is_guard,
        Missing::Variable(_) => missing.key_variable().is_some(),
        Missing::File(_) => missing.configuration_file().is_some() && !has_defaults && !is_at_work,
    });
    let port = || {
        let mut contacts = cx
            .steps()
            .filter(is_unasked)
            .filter(|at| at.run.mode != Mode::Terminal)
            .flat_map(|at| &at.step.activity.contacts);
        contacts.find(|contact| contact.host == "localhost")?.port.map(Need::Port)
    };
    let helper = || {
        let mut exits = cx.steps().filter(|at| at.step.phase == Phase::Load).flat_map(|at| &at.step.activity.exits);
        let exit =
            exits.find(|exit| exit.command.contains("<package>/") && exit.status.is_some_and(|status| status > 0))?;
        Some(Need::Helper(exit.command.clone()))
    };
    let has_hidden_tools = !is_guard && cx.has_tools();
    let need = need_for(needed)
        .or_else(port)
        .or_else(helper)
        .or((has_hidden_tools && !has_defaults).then_some(Need::ToolsOn))?;
    Some(Reason::Needs { need, quote: None })
}

/// A job that takes an outside account, whose tool refused every call after a documented setting was not found.
pub fn of_refused(cx: &Context, id: UseCase, steps: &[StepRef]) -> Option<Reason> {
    let calls: Vec<_> = steps.iter().filter(|at| cx.own_call(at).is_some()).map(|at| at.step).collect();
    let quote = calls.first()?.complaints().next().filter(|text| !heuristics::is_programming_error(text))?;
    let is_refused = matches!(id, UseCase::Messaging | UseCase::Integrations | UseCase::Remote)
        && calls.len() > 1
        && calls.iter().all(|call| call.has_failed());
    let settings =
        cx.missing.iter().copied().filter(|missing| is_refused && missing.is_setting() && is_documented(cx, missing));
    Some(Reason::Needs { need: need_for(settings)?, quote: Some(quote.to_owned()) })
}
