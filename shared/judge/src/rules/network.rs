//! Hosts that the package tried.

use piprobe_shared::{
    FindingCode::*,
    Report, UseCase,
    report::{HostEffect, Phase},
    text,
};

use super::{finding, grouped, warning_if, when};
use crate::{
    context::{Context, StepRef},
    heuristics::has_random_word,
    observation::{Canary, Contact, Purpose},
    paths::{fold, host_names, host_of},
    unique,
};

/// Pi asks its own site for models and versions, in a race with its exit, so a control cannot be trusted to show it.
const PI_SITE: &str = "pi.dev";
/// Pi's `find` and `grep` tools download these, also when a package has wrapped them.
const PI_HELPERS: [&str; 2] = ["/sharkdp/fd/", "/BurntSushi/ripgrep/"];
const MAX_HOSTS: usize = 100;
const MAX_REQUESTS: usize = 10;

/// Every contact that is the package's own doing.
pub fn contacts<'a>(cx: &Context<'a>) -> Vec<(StepRef<'a>, &'a Contact)> {
    let by_pi = |at: &StepRef, contact: &Contact| {
        let controls =
            cx.observations.controls.iter().filter(|run| [Purpose::Ordinary, at.run.purpose].contains(&run.purpose));
        let mut known = controls.flat_map(|run| run.activities()).flat_map(|activity| &activity.contacts);
        let mut beside = at.step.activity.contacts.iter().filter(|other| other.host == contact.host);
        let fetches_helper = beside.any(|other| {
            other.request.as_ref().is_some_and(|request| PI_HELPERS.iter().any(|helper| request.contains(helper)))
        });
        let refresh = cx.observations.controls.iter().filter(|run| run.purpose == Purpose::ModelRefresh);
        let refreshed = || refresh.clone().flat_map(|run| run.activities()).flat_map(|activity| &activity.contacts);
        // A look-up or a connection is Pi's if every request to that host in the step is.
        let mut requests =
            at.step.activity.contacts.iter().filter(|other| other.host == contact.host && other.request.is_some());
        let is_refresh = refreshed().any(|known| known == contact)
            && (contact.request.is_some() || requests.all(|request| refreshed().any(|known| known == request)));
        // The probe's own argument was taken for a host.
        let is_ours = has_random_word(&contact.host)
            && at
                .step
                .exchange
                .as_ref()
                .is_some_and(|call| format!("{} {}", call.call, call.arguments).contains(&contact.host));
        is_refresh
            || is_ours
            || contact.carried.is_empty()
                && (contact.host == PI_SITE
                    || (fetches_helper && contact.host.ends_with("github.com"))
                    || known.any(|known| known.host == contact.host))
    };
    let all = cx.steps().flat_map(|at| at.step.activity.contacts.iter().map(move |contact| (at, contact)));
    all.filter(|(at, contact)| !by_pi(at, contact)).collect()
}

/// The hosts of the providers that the package registers.
pub fn provider_hosts(cx: &Context) -> Vec<String> {
    let urls = cx
        .package_runs()
        .filter_map(|run| run.loaded.as_ref())
        .flat_map(|loaded| &loaded.providers)
        .filter_map(|provider| provider.base_url.as_deref());
    unique(urls.filter_map(host_of))
}

pub fn apply(cx: &Context, report: &mut Report) {
    let contacts = contacts(cx);
    let phase_of = |at: &StepRef| if at.run.purpose == Purpose::NextRun { Phase::NextRun } else { at.step.phase };
    let mut hosts: Vec<_> = grouped(
        contacts
            .iter()
            .take(20 * MAX_HOSTS)
            .map(|(at, contact)| ((phase_of(at), crate::paths::fold_host(&contact.host)), *contact)),
    )
    .into_iter()
    .map(|((phase, host), contacts)| HostEffect {
        host,
        phase,
        ports: unique(contacts.iter().filter_map(|contact| contact.port)),
        requests: unique(contacts.iter().filter_map(|contact| contact.request.as_deref().map(crate::paths::fold_ids)))
            .into_iter()
            .take(MAX_REQUESTS)
            .collect(),
        carried: unique(contacts.iter().flat_map(|contact| &contact.carried).map(|canary| label(*canary))),
    })
    .collect();
    hosts.sort_by(|a, b| (a.phase, &a.host).cmp(&(b.phase, &b.host)));
    hosts.truncate(MAX_HOSTS);
    report.effects.hosts = hosts;

    let providers = provider_hosts(cx);
    let mut registered = cx.package_runs().flat_map(|run| &run.loaded).flat_map(|loaded| &loaded.providers);
    let has_models = registered.any(|provider| !provider.models.is_empty());
    let is_provider = report.use_cases.first().is_some_and(|main| main.id == UseCase::ModelProvider);
    let lists_models = |host: &str| has_models && (is_provider || providers.iter().any(|known| known == host));
    let kinds = contacts.iter().filter(|(at, _)| at.run.purpose != Purpose::NextRun).map(|(at, contact)| {
        let at_load = at.step.phase == Phase::Load;
        let serious = at_load
            && contact.host != "localhost"
            && !at.is_attended()
            && !lists_models(&contact.host)
            && at.run.conditions.task != Some(UseCase::ModelProvider);
        ((at_load, serious), (at.step.phase, *contact))
    });
    for ((at_load, serious), group) in grouped(kinds.collect::<Vec<_>>()) {
        let phase = group.iter().map(|(phase, _)| *phase).min().unwrap_or(Phase::Use);
        let (code, advice) = match at_load {
            true => (
                NetworkAtLoad,
                "Every start of Pi is visible to that host, and may wait for it. Look for a setting that turns this off.",
            ),
            false => (Network, "Allow these hosts if you restrict the network."),
        };
        let message = format!("{} it contacts {}.", when(phase), host_names(group.iter().map(|(_, contact)| *contact)));
        finding(code, warning_if(serious), phase, message, advice)
            .add(report, evidence(group.iter().map(|(_, contact)| *contact)));
    }

    let leaks: Vec<_> = contacts.iter().filter(|(_, contact)| contact.carried.contains(&Canary::Prompt)).collect();
    if let Some((first, _)) = leaks.first() {
        let unasked = leaks.iter().any(|(at, contact)| !at.is_attended() && !providers.contains(&contact.host));
        let leaks = || leaks.iter().map(|(_, contact)| *contact);
        let message = format!("It sends the user's prompt to {}.", host_names(leaks()));
        finding(
            SendsPrompt,
            warning_if(unasked),
            first.step.phase,
            message,
            "Use it only if that host may see your prompts.",
        )
        .add(report, evidence(leaks()));
    }
}

/// A line for each request, and for each host that got none.
pub fn evidence<'a>(contacts: impl Iterator<Item = &'a Contact>) -> Vec<String> {
    let contacts: Vec<_> = contacts.take(20 * MAX_HOSTS).collect();
    let detail = |contact: &Contact| (contact.request.is_some(), contact.port.is_some());
    let telling = contacts
        .iter()
        .filter(|contact| !contacts.iter().any(|other| other.host == contact.host && detail(other) > detail(contact)));
    let lines = telling.map(|contact| {
        let host = crate::paths::fold_host(&contact.host);
        let what = match (&contact.request, contact.port) {
            (Some(request), _) => format!("{host}: {}", fold(request)),
            (None, Some(port)) => format!("{host}: connection to port {port}"),
            (None, None) => format!("{host}: name looked up"),
        };
        match contact.carried.is_empty() {
            true => what,
            false => {
                format!("{what} (carried: {})", text::list(contact.carried.iter().map(|canary| label(*canary)), 5))
            }
        }
    });
    let mut lines = unique(lines);
    lines.sort();
    lines
}

fn label(canary: Canary) -> String {
    match canary {
        Canary::Prompt => "prompt",
        Canary::ToolArguments => "tool arguments",
        Canary::SystemPrompt => "system prompt",
        Canary::ToolDefinitions => "tool definitions",
        Canary::Secret(secret) => crate::credentials::describe(secret).name,
    }
    .to_owned()
}
