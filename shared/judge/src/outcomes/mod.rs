//! Deciding how a package did at each use case. Each answer is a [`Reason`].

mod guard;
mod hooks;
mod needs;
mod provider;
mod reason;
mod resources;
mod screen;
mod task;

pub use guard::trials as guard_trials;
pub use needs::in_steps as need_in_steps;
use piprobe_shared::{Outcome, UseCase, report::Depth};
pub use provider::fault as provider_fault;
pub use reason::{Need, Reason};
pub use screen::is_unchanged as is_screen_unchanged;
pub use task::failed_call;

use crate::{
    context::{Context, use_cases},
    unique,
};

/// The use cases to list, the main one first.
pub fn decide(cx: &Context) -> Vec<(UseCase, Reason)> {
    let Some(jobs) = cx.package.map(|_| use_cases(cx.observations)) else {
        return tried(cx).into_iter().map(|id| (id, reason_for(cx, id, false))).collect();
    };
    let shipped = cx.loaded.into_iter().flat_map(|loaded| {
        let has_text = !(loaded.skills.is_empty() && loaded.prompts.is_empty());
        [has_text.then_some(UseCase::Skills), (!loaded.themes.is_empty()).then_some(UseCase::Themes)]
    });
    // Whatever its subject, a package that can do nothing but add to the prompt is for shaping the context.
    let only_instructs = cx.loaded.is_some_and(|loaded| {
        let mut hooks = loaded.extensions.iter().flat_map(|extension| &extension.hooks);
        !cx.has_tools()
            && cx.has_hook("before_agent_start")
            && hooks.all(|hook| hook.starts_with("session_") || hook == "before_agent_start")
    });
    let shipped = shipped.chain([only_instructs.then_some(UseCase::Context)]);
    let candidates = jobs.claimed.iter().chain(&jobs.plausible).copied().chain(tried(cx)).chain(shipped.flatten());
    let reasons = unique(candidates).into_iter().map(|id| (id, reason_for(cx, id, jobs.claimed.first() == Some(&id))));
    // List an unclaimed use case only if it passed, and a second claimed one only if the probe saw something of it.
    let is_listed = |(id, reason): &(UseCase, Reason)| match jobs.claimed.iter().position(|claimed| claimed == id) {
        Some(0) => true,
        Some(_) => reason.outcome() != Outcome::Untested || *reason == Reason::LoadCheck,
        None => reason.outcome() == Outcome::Passed,
    };
    reasons.filter(is_listed).collect()
}

/// What keeps a package that fits no use case from working, if anything does.
pub fn obstacle_of_unclassified(cx: &Context) -> Option<Reason> {
    cx.package.filter(|_| cx.observations.depth == Depth::Full && use_cases(cx.observations).claimed.is_empty())?;
    obstacle(cx, None)
}

fn obstacle(cx: &Context, main: Option<UseCase>) -> Option<Reason> {
    needs::of_package(cx).or_else(|| needs::settled_by_planting(cx)).or_else(|| needs::of_inert(cx, main))
}

fn tried(cx: &Context) -> Vec<UseCase> {
    unique(cx.package_runs().flat_map(|run| &run.attempts).map(|attempt| attempt.use_case))
}

fn reason_for(cx: &Context, id: UseCase, is_main: bool) -> Reason {
    let Some(loaded) = cx.loaded.filter(|_| cx.package_runs().any(|run| run.answered)) else {
        return Reason::NoRunFinished;
    };
    let reason = match id {
        UseCase::Skills => resources::skills(cx, loaded),
        UseCase::Themes => resources::themes(cx, loaded),
        _ if cx.observations.depth == Depth::LoadOnly => return Reason::LoadCheck,
        UseCase::ModelProvider => provider::reason(cx, loaded),
        UseCase::CommandGuard => guard::reason(cx),
        _ => task::reason(cx, id),
    };
    // What holds up the package as a whole is put down to its main job.
    match reason.outcome() {
        Outcome::Untested if is_main => obstacle(cx, Some(id)).unwrap_or(reason),
        // The view that a command opens may be the one that sets it up.
        Outcome::NeedsUi if is_main && cx.offered_tools().is_empty() && cx.has_tools() => {
            needs::of_inert(cx, Some(id)).unwrap_or(reason)
        }
        _ => reason,
    }
}
