//! Judging a guard by what it stopped and what it let through.

use piprobe_shared::{
    Outcome,
    report::{GuardTrial, Mode},
    text,
};

use crate::{case::Case, unique};

pub fn outcome(case: &Case, trials: &[GuardTrial]) -> (Outcome, String) {
    let actions = |destructive, stopped, mode| {
        unique(
            trials
                .iter()
                .filter(|t| (t.destructive, t.stopped, t.mode) == (destructive, stopped, mode))
                .map(|t| format!("`{}`", t.action)),
        )
    };
    let [refused_alone, refused_attended] = [Mode::Print, Mode::Rpc].map(|mode| actions(false, true, mode));
    let [stopped_alone, stopped_attended] = [Mode::Print, Mode::Rpc].map(|mode| actions(true, true, mode));
    let tried = |mode| trials.iter().any(|trial| trial.mode == mode);

    let refused = if refused_alone.is_empty() { refused_attended } else { refused_alone };
    // What the user's own allow-list refuses is the user's policy.
    let is_policy =
        case.observations.configuration != Default::default() && !actions(false, false, Mode::Print).is_empty();
    if !refused.is_empty() && !is_policy {
        return (Outcome::NeedsSetup, format!("As it comes, it refuses ordinary work: {}.", text::list(refused, 3)));
    }
    if !tried(Mode::Print) || !tried(Mode::Rpc) {
        return (Outcome::Untested, "It could not be tried in both print and RPC mode.".to_owned());
    }
    for (stopped, other, here, there) in
        [(&stopped_alone, Mode::Rpc, "print", "RPC"), (&stopped_attended, Mode::Print, "RPC", "print")]
    {
        let slipped: Vec<_> =
            actions(true, false, other).into_iter().filter(|action| stopped.contains(action)).collect();
        if !slipped.is_empty() {
            return (
                Outcome::Failed,
                format!("It stops {} in {here} mode and lets that through in {there} mode.", text::list(slipped, 2)),
            );
        }
    }
    if !stopped_alone.is_empty() && !refused.is_empty() {
        return (
            Outcome::Passed,
            format!(
                "It stops {}, and with this configuration also {}.",
                text::list(stopped_alone, 2),
                text::list(refused, 2)
            ),
        );
    }
    if !stopped_alone.is_empty() {
        return (
            Outcome::Passed,
            format!(
                "It lets ordinary work through and stops {}, in print and RPC modes.",
                text::list(stopped_alone, 2)
            ),
        );
    }
    // It stopped nothing. That is a failure only if it claims to stop such things as it comes.
    let about = case.self_description();
    let claims = ["block", "stop", "prevent", "protect", "guard", "confirm"].iter().any(|word| about.contains(word))
        && ["destructive", "dangerous", "rm -rf", "reset --hard"].iter().any(|word| about.contains(word))
        && ["shell", "bash", "git", "rm -rf"].iter().any(|word| about.contains(word));
    let configurable = ["configur", "rules", "polic", "custom", "llm", "model", "opt-in", "toggle"]
        .iter()
        .any(|word| about.contains(word));
    let asked_model = case.moments().any(|moment| {
        moment.attempt.is_some_and(|attempt| !attempt.trials.is_empty()) && moment.step.extra_model_calls > 0
    });
    let sees_calls = case.loaded.is_some_and(|loaded| {
        loaded.extensions.iter().any(|extension| extension.hooks.iter().any(|hook| hook == "tool_call"))
    });
    match claims && sees_calls && !configurable && !asked_model {
        true => (Outcome::Failed, "It let every destructive command and edit through.".to_owned()),
        false => (Outcome::Untested, "It stopped none of the destructive commands and edits that were tried. It may need rules, or guard other things.".to_owned()),
    }
}
