//! Deciding how a package did at each use case. Each answer is a [`Reason`].

mod generic;
mod guard;
mod obstacle;
mod reason;
mod resources;
mod task;

pub use generic::PLANTED;
pub use guard::trials as guard_trials;
use piprobe_shared::{Outcome, Report, UseCase, report::Depth};
pub use reason::Reason;
pub use task::failed_call;

use crate::{
    context::{Context, use_cases},
    unique,
};

/// The use cases to list, the main one first.
pub fn decide(cx: &Context, report: &Report) -> Vec<(UseCase, Reason)> {
    let observations = cx.observations;
    let claimed = cx.package.map(|_| use_cases(&observations.packages, &observations.runs));
    let tried = observations.runs.iter().flat_map(|run| &run.attempts).map(|attempt| attempt.use_case);
    let loaded = cx.loaded.into_iter().flat_map(|loaded| {
        let only_text = loaded.extensions.is_empty() && !(loaded.skills.is_empty() && loaded.prompts.is_empty());
        [
            (only_text, UseCase::Skills),
            (!loaded.themes.is_empty(), UseCase::Themes),
            (loaded.providers.iter().any(|p| !p.models.is_empty()), UseCase::ModelProvider),
        ]
    });
    let loaded = loaded.filter_map(|(is_there, id)| is_there.then_some(id));
    let candidates = unique(claimed.iter().flatten().copied().chain(tried).chain(loaded));
    let mut reasons: Vec<_> = candidates.into_iter().map(|id| (id, reason_for(cx, report, id))).collect();
    // List an unclaimed use case only if it passed.
    reasons.retain(|(id, reason)| {
        claimed.as_ref().is_none_or(|claimed| claimed.contains(id)) || reason.outcome() == Outcome::Passed
    });
    if reasons.iter().all(|(_, reason)| reason.outcome() == Outcome::Untested)
        && let Some(reason) = obstacle::of_all_tools(cx)
    {
        let unclassified =
            if reason.outcome() == Outcome::NeedsUi { UseCase::Interface } else { UseCase::Integrations };
        let id = reasons.first().map_or(unclassified, |(id, _)| *id);
        reasons.splice(..reasons.len().min(1), [(id, reason)]);
    }
    reasons
}

fn reason_for(cx: &Context, report: &Report, id: UseCase) -> Reason {
    let Some(loaded) = cx.loaded.filter(|_| cx.package_runs().any(|run| run.answered)) else {
        return Reason::NoRunFinished;
    };
    let trials = guard::trials(cx, id);
    match id {
        UseCase::Skills => resources::skills(cx, loaded),
        UseCase::Themes => resources::themes(cx, loaded),
        UseCase::ModelProvider => resources::provider(cx, loaded),
        _ if cx.observations.depth == Depth::LoadOnly => Reason::LoadCheck,
        _ if !trials.is_empty() => guard::reason(cx, &trials),
        _ if id.has_task() => task::reason(cx, id),
        _ => generic::reason(cx, report, id),
    }
}
