//! Observations, and the pure rules that turn them into reports.

pub mod classify;
mod context;
mod credentials;
pub mod heuristics;
pub mod observation;
mod outcomes;
pub mod paths;
mod rules;
mod verdict;

pub use context::use_cases;
pub use observation::Observations;
pub use outcomes::{failed_call, provider_fault};
use piprobe_shared::{
    Outcome, Report, UseCase, Verdict,
    report::{PackageId, ProbeInfo, RunLog},
    stack::JointRun,
    text,
};

use crate::{
    context::Context,
    observation::{Purpose, Run},
};

/// Goes up with every change that could alter a report. The catalog then judges its stored observations again.
pub const RULES_VERSION: u32 = 2;

/// The report on a probe of one package. The same observations always give the same report.
pub fn judge(observations: &Observations) -> Report {
    let mut report = apply_rules(&Context::new(observations, observations.packages.first()));
    (report.verdict, report.summary) = verdict::decide(&report);
    report
}

/// What happened with several packages loaded together. What each ships and claims is left to its own report.
pub fn judge_together(observations: &Observations) -> JointRun {
    apply_rules(&Context::new(observations, None)).into()
}

/// The outcome of each use case so far, the main one first. The probe decides by these which further runs to make.
pub fn outcomes(observations: &Observations) -> Vec<(UseCase, Outcome)> {
    let package = observations.packages.first().filter(|_| observations.packages.len() == 1);
    let reasons = outcomes::decide(&Context::new(observations, package));
    reasons.into_iter().map(|(id, reason)| (id, reason.outcome())).collect()
}

fn apply_rules(cx: &Context) -> Report {
    let observations = cx.observations;
    let probe = ProbeInfo {
        probed_at: observations.probed_at,
        duration_ms: observations.duration_ms,
        piprobe_version: observations.piprobe_version.clone(),
        node_version: observations.node_version.clone(),
        rules_version: RULES_VERSION,
        depth: observations.depth,
        network: observations.network,
        flaky: false,
        live_model: observations.live_model.clone(),
        configuration: observations.configuration.clone(),
    };
    let id = cx.package.map_or_else(PackageId::default, |package| package.id.clone());
    let mut report = Report::new(id, observations.pi_version.clone(), Verdict::Unproven, probe);
    report.install = observations.installation.tree.clone();
    report.runs = observations.runs.iter().map(log_of).collect();
    rules::apply(cx, &mut report);
    report.findings.sort_by_key(|finding| (finding.severity, finding.code, finding.phase));
    report
}

fn log_of(run: &Run) -> RunLog {
    let purpose = match run.purpose {
        Purpose::Ordinary => "Ordinary run",
        Purpose::Tasks => "Tasks",
        Purpose::Attended => "With a client answering",
        Purpose::Keys => "Tool calls again",
        Purpose::Terminal => "In a terminal",
        Purpose::NextRun => "The next run, without the package",
        Purpose::ModelRefresh => "Pi refreshes its models",
        Purpose::InstallScripts => "Install scripts",
    };
    let conditions = &run.conditions;
    let flags = [
        (conditions.provider_keys, "planted provider keys"),
        (conditions.no_bus, "no session bus"),
        (conditions.session, "a saved session"),
        (conditions.scripts, "install scripts run"),
        (conditions.npm, "npm's install"),
        (conditions.mcp, "an MCP server"),
        (conditions.services_answer, "its requests answered"),
    ];
    let flags = flags.into_iter().filter(|(set, _)| *set).map(|(_, words)| words.to_owned());
    let planted = conditions.planted.iter().map(|missing| format!("a made-up {}", missing.name()));
    let with = text::list(flags.chain(conditions.model.clone()).chain(planted), 7);
    let purpose = conditions.task.map_or_else(|| purpose.to_owned(), |id| format!("The {id} task"));
    RunLog {
        title: if with.is_empty() { purpose } else { format!("{purpose}, with {with}") },
        mode: run.mode,
        ending: run.ending.to_string(),
        duration_ms: run.duration_ms,
        transcript: run.steps.iter().filter_map(|step| step.exchange.clone()).collect(),
        stderr: text::printable(&run.stderr),
    }
}

/// Whether packages often have this beside their main job. It does not make up for a main job that cannot be done.
fn is_accessory(id: UseCase) -> bool {
    matches!(
        id,
        UseCase::Skills | UseCase::Themes | UseCase::Interface | UseCase::Usage | UseCase::Context | UseCase::Config
    )
}

/// The items in order, each once.
fn unique<T: Eq + std::hash::Hash + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The first line of a message that has words, to quote in a sentence.
fn quote(message: &str) -> String {
    format!(
        "\"{}\"",
        paths::fold_ids(&text::one_line(
            // In a terminal, an error may be written over one of Pi's rules.
            message.split(['\n', '─']).find(|line| line.contains(char::is_alphabetic)).unwrap_or_default(),
            160
        ))
    )
}

/// Groups items by a key, in the order in which the keys first appear.
fn grouped<K: PartialEq, T>(items: impl IntoIterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for (key, item) in items {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
