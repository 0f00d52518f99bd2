//! What kept a package's calls from doing a job.

use super::reason::Reason;
use crate::{
    context::{Context, StepRef},
    grouped, heuristics,
    observation::{Canary, Purpose},
    paths::host_names,
};

/// A longer answer that is no error may be a manual, which mentions keys without wanting one.
const MAX_REFUSAL_BYTES: usize = 400;

/// The obstacle that these steps name or show.
pub fn in_steps(steps: &[StepRef]) -> Option<Reason> {
    let contacts = || steps.iter().flat_map(|at| &at.step.activity.contacts);
    let said = || {
        steps.iter().filter_map(|at| at.step.exchange.as_ref()).filter_map(|call| {
            let text = call.result.as_deref();
            text.filter(|text| call.is_error || text.len() < MAX_REFUSAL_BYTES || heuristics::reads_as_error(text))
        })
    };
    let asked = || contacts().filter(|contact| contact.carried.contains(&Canary::ToolArguments));
    if asked().any(|contact| !matches!(contact.status, Some(401..=403))) {
        return Some(Reason::ReachedService { hosts: host_names(asked()) });
    }
    if let Some(refusal) = said().find(|text| heuristics::wants_setup(text)) {
        let keys = heuristics::key_names(refusal);
        return Some(if keys.is_empty() { Reason::WantsSetup(refusal.to_owned()) } else { Reason::WantsKeys(keys) });
    }
    if asked().next().is_some() {
        return Some(Reason::Unauthorized { hosts: host_names(asked()) });
    }
    if let Some(local) = contacts().find(|contact| contact.host == "localhost") {
        return Some(Reason::WantsPort(local.port.unwrap_or_default()));
    }
    said().find(|text| heuristics::wants_ui(text)).map(|refusal| Reason::WantsUi(refusal.to_owned()))
}

/// The obstacle that every one of its tools met, even if no task fitted them.
pub fn of_all_tools(cx: &Context) -> Option<Reason> {
    let calls = cx.steps().filter(|at| at.run.purpose == Purpose::Tasks && at.run.conditions.model.is_none());
    let by_tool = grouped(
        calls.filter_map(|at| Some((&at.step.exchange.as_ref().filter(|call| cx.owns_tool(&call.call))?.call, at))),
    );
    let obstacles: Vec<_> = by_tool.iter().map(|(_, calls)| in_steps(calls)).collect::<Option<_>>()?;
    obstacles.first().filter(|first| obstacles.iter().all(|other| other.outcome() == first.outcome())).cloned()
}
