//! The few facts about a report that lists, facets and rankings need.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase,
    report::{Kind, Phase},
    text,
};
use serde::{Deserialize, Serialize};

/// Every web process holds one digest per package in memory, so each list in it is bounded.
const MAX_NAMES: usize = 200;
const MAX_NAME_CHARS: usize = 128;

/// Stored beside each report, so that no list has to parse whole reports.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub summary: String,
    pub tokens_added: i64,
    pub startup_ms: Option<u64>,
    /// The main job first, each with the reason for its outcome.
    pub outcomes: Vec<(UseCase, Outcome, String)>,
    /// Codes of the findings that lower the verdict.
    pub warnings: Vec<FindingCode>,
    pub kinds: Vec<Kind>,
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    /// Tools and `--flags` registered while loading. Pi exits when two packages share one.
    pub exclusive: Vec<String>,
    /// What the probe was in a position to see, and did not see.
    pub restraints: Vec<Restraint>,
}

piprobe_shared::keyword_enum! {
    /// An effect that a package was not seen to have.
    pub enum Restraint {
        NoNetworkAtLoad,
        NoNetwork,
        LeavesSettingsAlone,
        LeavesRepositoryAlone,
        NoInstallScripts,
        ReadsNoSecrets,
        LeavesNoProcess,
    }
}

impl Restraint {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoNetworkAtLoad => "No network at load",
            Self::NoNetwork => "No network at all",
            Self::LeavesSettingsAlone => "Leaves settings alone",
            Self::LeavesRepositoryAlone => "Leaves the repository alone",
            Self::NoInstallScripts => "No install scripts",
            Self::ReadsNoSecrets => "Reads no secrets",
            Self::LeavesNoProcess => "Leaves no process",
        }
    }

    fn shown_by(self, report: &Report) -> bool {
        let found = |code| report.findings.iter().any(|finding| finding.code == code);
        let effects = &report.effects;
        // Code that never ran has shown nothing.
        if found(FindingCode::InstallFailed) || (found(FindingCode::LoadFailed) && self != Self::NoInstallScripts) {
            return false;
        }
        match self {
            Self::NoNetworkAtLoad => effects.hosts.iter().all(|host| host.phase != Phase::Load),
            Self::NoNetwork => effects.hosts.is_empty(),
            Self::LeavesSettingsAlone => !found(FindingCode::ChangesSettings) && !found(FindingCode::ChangesNextRun),
            Self::LeavesRepositoryAlone => effects.files.iter().all(|file| !file.path.starts_with("<repo>/")),
            Self::NoInstallScripts => report.install.scripts.is_empty(),
            Self::ReadsNoSecrets => {
                effects.reads.iter().all(|read| !read.secret)
                    && !found(FindingCode::SendsSecret)
                    && !found(FindingCode::SendsKey)
            }
            Self::LeavesNoProcess => effects.processes.iter().all(|process| !process.left_running),
        }
    }
}

impl Digest {
    pub fn of(report: &Report) -> Self {
        let extensions = &report.inventory.extensions;
        let flags = extensions.iter().flat_map(|extension| &extension.flags);
        let flags = flags.map(|flag| format!("--{}", flag.trim_start_matches('-')));
        let lowering = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
        let restraints = <Restraint as strum::VariantArray>::VARIANTS.iter().copied();
        Self {
            summary: report.summary.clone(),
            tokens_added: report.tokens_added,
            startup_ms: report.cost.startup_ms,
            outcomes: report.use_cases.iter().map(|job| (job.id, job.outcome, job.reason.clone())).collect(),
            warnings: lowering.map(|finding| finding.code).collect(),
            kinds: report.inventory.kinds.clone(),
            tools: bounded(report.tools.iter().map(|tool| tool.name.clone())),
            commands: bounded(report.commands.iter().map(|command| command.name.clone())),
            exclusive: bounded(extensions.iter().flat_map(|extension| extension.tools.iter().cloned()).chain(flags)),
            restraints: restraints.filter(|restraint| restraint.shown_by(report)).collect(),
        }
    }
}

fn bounded(names: impl Iterator<Item = String>) -> Vec<String> {
    names.take(MAX_NAMES).map(|name| text::clip(&name, MAX_NAME_CHARS)).collect()
}
