//! Judging a model provider by the request that it sent for a prompt.

use piprobe_shared::{Outcome, UseCase};

use super::{
    needs,
    reason::{Need, Reason},
};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::{Canary, Contact, Loaded, Run},
    paths::host_names,
};

pub fn reason(cx: &Context, loaded: &Loaded) -> Reason {
    let runs: Vec<_> = cx.attempts(UseCase::ModelProvider).map(|(run, _)| run).collect();
    let providers =
        runs.iter().filter_map(|run| run.loaded.as_ref()).chain([loaded]).flat_map(|loaded| &loaded.providers);
    let Some(provider) = providers.max_by_key(|provider| provider.models.len()).cloned() else {
        return Reason::NoProvider;
    };
    let sent = || runs.iter().flat_map(|run| prompts(run));
    let is_whole = |sent: &&Contact| {
        [Canary::SystemPrompt, Canary::ToolDefinitions].iter().all(|part| sent.carried.contains(part))
    };
    if let Some(whole) = sent().find(is_whole) {
        return Reason::ProviderWorks { host: whole.host.clone(), wants: provider.wants };
    }
    if let [first, _, ..] = &runs.iter().filter_map(|run| fault(run)).collect::<Vec<_>>()[..] {
        return first.clone();
    }
    // Unproved as it may be, it is known not to work without its key.
    let credential = provider.wants.clone().filter(|_| !runs.is_empty()).map(|wants| match wants.as_str() {
        "login" => Need::Login,
        _ => Need::Variables(vec![wants]),
    });
    if sent().next().is_some() && credential.is_none() {
        return Reason::ProviderSendsPart { hosts: host_names(sent()) };
    }
    let steps: Vec<_> = cx.task_steps(UseCase::ModelProvider).collect();
    let obstacle = needs::in_steps(cx, &steps).filter(|reason| reason.outcome() == Outcome::NeedsSetup);
    let was_refused = steps.iter().any(|at| !at.step.model_errors.is_empty() && !at.step.activity.contacts.is_empty());
    match obstacle {
        Some(reason) => reason,
        None if provider.models.is_empty() => needs::of_package(cx).unwrap_or(Reason::NoModelsYet(provider)),
        // A made-up key cannot be exchanged for a token.
        None if let Some(need) = credential.or(was_refused.then_some(Need::Login)) => {
            Reason::Needs { need, quote: None }
        }
        None => Reason::ListsModels(provider),
    }
}

/// The requests that carried the prompt.
fn prompts(run: &Run) -> impl Iterator<Item = &Contact> {
    let steps = StepRef::all_of(run).filter(|at| at.is_task(UseCase::ModelProvider));
    steps.flat_map(|at| &at.step.activity.contacts).filter(|contact| contact.carried.contains(&Canary::Prompt))
}

/// How the provider failed in this run, if neither the made-up key nor the sandbox's network can explain it.
pub fn fault(run: &Run) -> Option<Reason> {
    let has_part =
        |sent: &Contact| [Canary::SystemPrompt, Canary::ToolDefinitions].iter().any(|part| sent.carried.contains(part));
    if prompts(run).next().is_some() {
        return prompts(run)
            .all(|sent| sent.request.is_some() && !has_part(sent))
            .then_some(Reason::ProviderSendsPromptOnly);
    }
    let mut providers = run.loaded.iter().flat_map(|loaded| &loaded.providers);
    let is_self_contained =
        run.activities().all(|activity| activity.contacts.is_empty() && activity.processes.is_empty())
            && providers.all(|provider| provider.wants.as_deref() != Some("login"));
    let steps = StepRef::all_of(run).filter(|at| is_self_contained && at.is_task(UseCase::ModelProvider));
    let error = steps.flat_map(|at| &at.step.model_errors).find(|error| heuristics::is_programming_error(error))?;
    Some(Reason::ProviderThrows(error.clone()))
}
