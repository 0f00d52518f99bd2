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
pub use outcomes::{PLANTED, failed_call};
use piprobe_shared::{
    Report, Verdict,
    report::{PackageId, ProbeInfo, RunLog},
    stack::JointRun,
    text,
};

use crate::{
    context::Context,
    observation::{Purpose, Run},
};

/// Goes up with every change that could alter a report. The catalog then judges its stored observations again.
pub const RULES_VERSION: u32 = 1;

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
        Purpose::InstallScripts => "Install scripts",
    };
    let conditions = &run.conditions;
    let flags = [
        (conditions.provider_keys, "planted provider keys"),
        (conditions.no_bus, "no session bus"),
        (conditions.session, "a session directory"),
        (conditions.scripts, "install scripts run"),
        (conditions.npm, "npm's install"),
        (conditions.mcp, "an MCP server"),
    ];
    let with = text::list(
        flags.into_iter().filter(|(set, _)| *set).map(|(_, words)| words).chain(conditions.model.as_deref()),
        7,
    );
    RunLog {
        title: if with.is_empty() { purpose.to_owned() } else { format!("{purpose}, with {with}") },
        mode: run.mode,
        ending: run.ending.to_string(),
        duration_ms: run.duration_ms,
        transcript: run.steps.iter().filter_map(|step| step.exchange.clone()).collect(),
        stderr: text::printable(&run.stderr),
    }
}

/// The items in order, each once.
fn unique<T: Eq + std::hash::Hash + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// The first line of a message, to quote in a sentence.
fn quote(message: &str) -> String {
    format!(
        "\"{}\"",
        paths::fold_ids(&text::one_line(message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(), 160))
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
