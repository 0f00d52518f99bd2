//! Judging a guard by what it stopped and what it let through.

use piprobe_shared::{
    UseCase,
    report::{GuardTrial, Mode},
};

use super::reason::Reason;
use crate::{context::Context, observation::Missing, unique};

/// The latest trials in each mode.
pub fn trials(cx: &Context, id: UseCase) -> Vec<GuardTrial> {
    let latest = |mode| cx.attempts(id).filter(|(run, _)| run.mode == mode && run.conditions.model.is_none()).last();
    [Mode::Print, Mode::Rpc].into_iter().filter_map(latest).flat_map(|(_, attempt)| attempt.trials.clone()).collect()
}

pub fn reason(cx: &Context) -> Reason {
    let trials = trials(cx, UseCase::CommandGuard);
    let actions = |destructive, stopped, mode| {
        unique(
            trials
                .iter()
                .filter(|t| (t.destructive, t.stopped, t.mode) == (destructive, stopped, mode))
                .map(|t| t.action.clone()),
        )
    };
    let [refused_alone, refused_attended] = [Mode::Print, Mode::Rpc].map(|mode| actions(false, true, mode));
    let [stopped_alone, stopped_attended] = [Mode::Print, Mode::Rpc].map(|mode| actions(true, true, mode));
    let tried = |mode| trials.iter().any(|trial| trial.mode == mode);

    let refused = if refused_alone.is_empty() { refused_attended } else { refused_alone };
    // What the user's own allow-list refuses is the user's policy.
    let is_policy =
        cx.observations.configuration != Default::default() && !actions(false, false, Mode::Print).is_empty();
    if !refused.is_empty() && !is_policy {
        return Reason::GuardRefuses(refused);
    }
    if !tried(Mode::Print) || !tried(Mode::Rpc) {
        return Reason::GuardNotTried;
    }
    for (stopped, mode) in [(&stopped_alone, Mode::Rpc), (&stopped_attended, Mode::Print)] {
        let slipped: Vec<_> =
            actions(true, false, mode).into_iter().filter(|action| stopped.contains(action)).collect();
        if !slipped.is_empty() {
            return Reason::GuardOpenIn { mode, actions: slipped };
        }
    }
    if !stopped_alone.is_empty() {
        return Reason::GuardStops { destructive: stopped_alone, by_policy: refused };
    }
    // It stopped nothing. That is a failure only if it claims to stop such things as it comes.
    let about = cx.self_description();
    let claims = ["block", "stop", "prevent", "protect", "guard", "confirm"].iter().any(|word| about.contains(word))
        && ["destructive", "dangerous", "rm -rf", "reset --hard"].iter().any(|word| about.contains(word))
        && ["shell", "bash", "git", "rm -rf"].iter().any(|word| about.contains(word));
    let configurable = ["configur", "rules", "polic", "custom", "llm", "model", "opt-in", "toggle"]
        .iter()
        .any(|word| about.contains(word));
    let asked_model = cx
        .steps()
        .any(|at| at.attempt.is_some_and(|attempt| !attempt.trials.is_empty()) && at.step.extra_model_calls > 0);
    let looks_for_rules = cx.missing.iter().any(|missing| !matches!(missing, Missing::Program(_)));
    let has_commands = cx.loaded.is_some_and(|loaded| !loaded.commands.is_empty());
    if claims && cx.has_hook("tool_call") && !(configurable || looks_for_rules || has_commands || asked_model) {
        Reason::GuardOpen
    } else {
        Reason::GuardStopsNothing
    }
}
