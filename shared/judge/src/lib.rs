//! Observations, and the pure rules that turn them into reports.

mod case;
pub mod classify;
pub mod observation;
pub mod paths;
mod rules;
pub mod signs;
mod verdict;

pub use case::use_cases;
pub use observation::Observations;
use piprobe_shared::{
    Report, Verdict,
    report::{PackageId, ProbeInfo, RunLog},
    text,
};
pub use rules::PLANTED;

use crate::observation::{Purpose, Run};

/// Goes up with every change that could alter a report. The catalog then judges its stored observations again.
pub const RULES_VERSION: u32 = 1;

/// The same observations always give the same report.
pub fn judge(observations: &Observations) -> Report {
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
    let mut report = Report::new(identify(observations), observations.pi_version.clone(), Verdict::Unproven, probe);
    report.install = observations.installation.tree.clone();
    report.runs = observations.runs.iter().map(log_of).collect();
    let case = case::Case::new(observations);
    rules::apply(&case, &mut report);
    report.findings.sort_by_key(|finding| (finding.severity, finding.code, finding.phase));
    (report.verdict, report.summary) = verdict::decide(&report);
    report
}

fn identify(observations: &Observations) -> PackageId {
    match &observations.packages[..] {
        [only] => only.id.clone(),
        several => {
            let joined = |field: fn(&PackageId) -> &str| {
                several.iter().map(|package| field(&package.id)).collect::<Vec<_>>().join(" ")
            };
            PackageId {
                name: joined(|id| &id.name),
                version: joined(|id| &id.version),
                source: joined(|id| &id.source),
                integrity: None,
            }
        }
    }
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
