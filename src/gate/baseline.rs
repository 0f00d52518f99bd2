//! A record of accepted behaviour, to commit beside the settings.
//!
//! It has the shape of `check --json`, less logs, times and whatever else the comparison does not read, so that it
//! changes only when behaviour does. The `--json` output of either command also serves as one.

use std::{fs, io, path::Path};

use anyhow::{Context, bail, ensure};
use piprobe_shared::{
    Report, Severity, change,
    report::{SCHEMA, Tool},
    stack::StackReport,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{GateResult, WHOLE_SET};

const GATE: &str = "--baseline";

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    schema: u32,
    #[serde(default)]
    tools: Vec<Named>,
    #[serde(default)]
    conflicts: Vec<Named>,
    packages: Vec<Report>,
}

#[derive(Serialize, Deserialize)]
struct Named {
    name: String,
}

impl Baseline {
    /// A file that is about to be recorded may be missing. Any other file is refused, and so never overwritten.
    pub fn read(path: &Path, may_be_missing: bool) -> anyhow::Result<Self> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && may_be_missing => String::new(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("there is no baseline at {}: add --update-baseline to record one", path.display())
            }
            text => text.with_context(|| format!("cannot read the baseline {}", path.display()))?,
        };
        Self::parse(&text).with_context(|| format!("{} is not a piprobe baseline", path.display()))
    }

    fn parse(text: &str) -> serde_json::Result<Self> {
        let mut baseline = Self { schema: SCHEMA, tools: Vec::new(), conflicts: Vec::new(), packages: Vec::new() };
        for value in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter::<Value>() {
            match value? {
                stack if stack.get("packages").is_some() => baseline = serde_json::from_value(stack)?,
                report => baseline.packages.push(serde_json::from_value(report)?),
            }
        }
        Ok(baseline)
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        fs::write(path, text).with_context(|| format!("cannot write the baseline {}", path.display()))
    }

    /// A stack replaces the whole record. Packages probed one by one replace only their own entries.
    pub fn updated(mut self, reports: &[Report], stack: Option<&StackReport>) -> Self {
        if let Some(stack) = stack {
            self.tools = stack.tools.iter().map(|owned| Named { name: owned.tool.name.clone() }).collect();
            self.conflicts = stack.conflicts.iter().map(|conflict| Named { name: conflict.name.clone() }).collect();
            self.packages.clear();
        }
        self.packages.retain(|old| reports.iter().all(|new| new.package.name != old.package.name));
        self.packages.extend(reports.iter().map(behaviour));
        self.packages.sort_by(|a, b| a.package.name.cmp(&b.package.name));
        self
    }

    pub fn compare(&self, reports: &[Report], stack: Option<&StackReport>) -> anyhow::Result<Vec<GateResult>> {
        let mut results = Vec::new();
        for (index, now) in reports.iter().enumerate() {
            let name = &now.package.name;
            // Loose files can share a name, and are then told apart by their order.
            let namesakes = reports[..index].iter().filter(|earlier| earlier.package.name == *name).count();
            let Some(before) = self.packages.iter().filter(|before| before.package.name == *name).nth(namesakes) else {
                results.push(GateResult::new(name, GATE, ["The baseline does not have this package.".to_owned()]));
                continue;
            };
            ensure!(
                before.probe.depth == now.probe.depth,
                "the baseline for {name} and this run differ in --load-only, so they cannot be compared"
            );
            let regressions = change::diff(before, now).into_iter().filter(|difference| difference.regression);
            results.push(GateResult::new(name, GATE, regressions.map(|difference| difference.message)));
        }
        if let Some(stack) = stack {
            let lost = (self.tools.iter().filter(|old| stack.tools.iter().all(|new| new.tool.name != old.name)))
                .map(|old| format!("The model is no longer offered {}.", old.name));
            let clashes = (stack.conflicts.iter().filter(|new| self.conflicts.iter().all(|old| old.name != new.name)))
                .map(|new| new.message.clone());
            results.push(GateResult::new(WHOLE_SET, GATE, clashes.chain(lost)));
        }
        Ok(results)
    }
}

/// The parts of a report that `change::diff` reads.
fn behaviour(report: &Report) -> Report {
    let mut kept = Report::new(report.package.clone(), report.pi_version.clone(), report.verdict, report.probe.clone());
    kept.package.source.clear();
    kept.package.integrity = None;
    kept.probe.probed_at = Default::default();
    kept.probe.duration_ms = 0;
    kept.tokens_added = report.tokens_added;
    kept.tools = report.tools.iter().map(|tool| Tool { name: tool.name.clone(), ..Tool::default() }).collect();
    kept.commands = report.commands.clone();
    kept.use_cases = report.use_cases.clone();
    for result in &mut kept.use_cases {
        result.reason.clear();
        result.trials.clear();
    }
    kept.findings = report.findings.iter().filter(|finding| finding.severity <= Severity::Warning).cloned().collect();
    for finding in &mut kept.findings {
        finding.message.clear();
        finding.advice.clear();
        finding.evidence.clear();
    }
    kept.effects.hosts = report.effects.hosts.clone();
    kept.effects.hosts.iter_mut().for_each(|host| host.requests.clear());
    kept.effects.reads = report.effects.reads.iter().filter(|read| read.secret).cloned().collect();
    kept.install.scripts = report.install.scripts.clone();
    kept
}
