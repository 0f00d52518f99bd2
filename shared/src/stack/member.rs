//! One package of a stack, with what is known about it alone.

use super::{Entry, MemberRow, Source, StackCode, StackFinding};
use crate::{
    Finding, FindingCode, PackageSpec, Report, Severity, Verdict,
    report::{Extension, Kind, Mode, Tool},
    text,
};

/// The version that a probe gives to files without a manifest.
const UNVERSIONED: &str = "0.0.0";

#[derive(Debug, Clone, PartialEq)]
pub enum MemberStatus {
    Probed(Box<Report>),
    /// There is no report: not yet, or never, as for a path in a pasted file.
    Unprobed,
    /// `meant` is a source that the user may have had in mind.
    NotFound {
        meant: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub entry: Entry,
    pub status: MemberStatus,
    /// The author's deprecation message.
    pub deprecated: Option<String>,
}

impl Member {
    pub fn new(entry: Entry, report: Option<Report>) -> Self {
        let status = report.map_or(MemberStatus::Unprobed, |report| MemberStatus::Probed(Box::new(report)));
        Self { entry, status, deprecated: None }
    }

    pub fn report(&self) -> Option<&Report> {
        match &self.status {
            MemberStatus::Probed(report) => Some(report),
            MemberStatus::Unprobed | MemberStatus::NotFound { .. } => None,
        }
    }

    pub fn name(&self) -> &str {
        self.report().filter(|_| !self.is_loose()).map_or(self.entry.source.name(), |report| &report.package.name)
    }

    /// Files without a manifest. They have only a made-up name, which others may share, and take no filter.
    pub(super) fn is_loose(&self) -> bool {
        matches!(self.entry.source, Source::Local(_))
            && self.report().is_some_and(|report| report.package.version == UNVERSIONED)
    }

    /// The entry at the version that was probed.
    pub fn pinned(&self) -> Entry {
        let mut entry = self.entry.clone();
        if let (Source::Npm(spec), Some(report)) = (&mut entry.source, self.report()) {
            spec.wanted = Some(report.package.version.clone());
        }
        entry
    }

    /// Whether Pi would load anything of it. Pi skips a package that it cannot install.
    pub fn is_loadable(&self) -> bool {
        self.report().is_some_and(|report| {
            report.verdict != Verdict::NotApplicable && install_failure(&report.findings).is_none()
        })
    }

    /// The extensions that its filter leaves on.
    pub(super) fn extensions(&self) -> impl Iterator<Item = &Extension> {
        let all = self.report().into_iter().flat_map(|report| &report.inventory.extensions);
        all.filter(|extension| self.entry.filter.loads_extension(&extension.path))
    }

    /// The tools that its filter leaves in the first request of an unattended run.
    pub(super) fn tools(&self) -> Vec<&Tool> {
        let Some(report) = self.report() else { return Vec::new() };
        let (on, off): (Vec<_>, Vec<_>) = report
            .inventory
            .extensions
            .iter()
            .partition(|extension| self.entry.filter.loads_extension(&extension.path));
        let has = |extensions: &[&Extension], tool: &Tool| {
            extensions
                .iter()
                .any(|extension| extension.tools.contains(&tool.name) || extension.late_tools.contains(&tool.name))
        };
        unattended_tools(&report.tools).filter(|tool| !has(&off, tool) || has(&on, tool)).collect()
    }

    /// What goes wrong in a run with this package, unless its filter turns all its code off.
    pub(super) fn run_failure(&self) -> Option<&Finding> {
        run_failure(&self.report().filter(|_| !self.has_code_off())?.findings)
    }

    fn has_code_off(&self) -> bool {
        self.entry.filter.extensions.as_ref().is_some_and(Vec::is_empty)
    }

    pub(super) fn row(&self) -> MemberRow {
        let (verdict, summary) = match &self.status {
            // A stored report is about the whole package. Install scripts run whatever the filter, so some verdicts stay.
            MemberStatus::Probed(report)
                if self.has_code_off()
                    && self.is_loadable()
                    && report.verdict != Verdict::Suspicious
                    && report.inventory.kinds.contains(&Kind::Extension) =>
            {
                (Some(Verdict::Unproven), "Its filter turns its extensions off, and the rest was not probed alone.")
            }
            MemberStatus::Probed(report) => (Some(report.verdict), report.summary.as_str()),
            MemberStatus::Unprobed => (Some(Verdict::Pending), Verdict::Pending.meaning()),
            MemberStatus::NotFound { .. } => (None, "It was not found."),
        };
        MemberRow {
            source: self.entry.source.to_string(),
            name: self.name().to_owned(),
            version: self
                .report()
                .map(|report| report.package.version.clone())
                .filter(|version| version != UNVERSIONED),
            verdict,
            summary: summary.to_owned(),
        }
    }

    /// What is wrong with the entry itself.
    pub(super) fn findings(&self) -> Vec<StackFinding> {
        let source = &self.entry.source;
        let mut findings = Vec::new();
        match (&self.status, source) {
            (MemberStatus::NotFound { meant }, _) => findings.push(not_found(source, meant.as_deref())),
            (MemberStatus::Unprobed, Source::Npm(_)) => {
                let message = format!("{source} has no report yet, so its tools and clashes are left out.");
                findings.push(StackFinding::new(StackCode::NotChecked, message, "Ask again once it has been probed."));
            }
            (MemberStatus::Unprobed, _) => {
                let message = format!("{source} is not an npm package, so its tools and clashes are left out.");
                let advice = forgotten_prefix(source)
                    .unwrap_or_else(|| "Run `piprobe check` on your own machine to include it.".to_owned());
                findings.push(StackFinding::new(StackCode::NotChecked, message, advice));
            }
            (MemberStatus::Probed(_), _) => {}
        }
        if !source.is_pinned() && !matches!(self.status, MemberStatus::NotFound { .. }) {
            let advice = match self.pinned().source {
                pinned if pinned.is_pinned() => format!("Write {pinned}."),
                _ => "Add a version, tag or commit after an @.".to_owned(),
            };
            let message = format!("{source} is not pinned, so a later install may load something else.");
            findings.push(StackFinding::new(StackCode::Unpinned, message, advice));
        }
        if let Some(notice) = &self.deprecated {
            let message = format!("{} is deprecated: {}", self.name(), text::one_line(notice, 200));
            findings.push(StackFinding::new(
                StackCode::Deprecated,
                message,
                "Move to a version or a package that is maintained.",
            ));
        }
        findings.into_iter().map(|finding| finding.about([self.name()]).seen(self.entry.place.clone())).collect()
    }
}

fn not_found(source: &Source, meant: Option<&str>) -> StackFinding {
    let message = match source {
        Source::Local(path) => format!("The path {path} does not exist, and Pi would skip it without a word."),
        _ => format!("{source} was not found, so Pi would run without it."),
    };
    let advice = meant.map(|meant| format!("Did you mean {meant}?")).or_else(|| forgotten_prefix(source));
    StackFinding::new(StackCode::NotFound, message, advice.as_deref().unwrap_or("Check its spelling and its version."))
}

/// Advice for a path that reads like a package's name.
fn forgotten_prefix(source: &Source) -> Option<String> {
    let Source::Local(path) = source else { return None };
    let spec: PackageSpec = path.parse().ok().filter(|_| !path.ends_with(".ts") && !path.ends_with(".js"))?;
    Some(format!("Pi reads a source without a prefix as a path. For the npm package, write npm:{spec}."))
}

pub(super) fn unattended_tools(tools: &[Tool]) -> impl Iterator<Item = &Tool> {
    let is_unattended = |mode: &Mode| matches!(mode, Mode::Print | Mode::Json);
    tools.iter().filter(move |tool| tool.at_start && tool.modes.iter().any(is_unattended))
}

/// The finding that shows an ordinary run going wrong. Pi skips a package that it cannot install, so that is not one.
pub(super) fn run_failure(findings: &[Finding]) -> Option<&Finding> {
    use FindingCode::{Crashes, ExceedsLimit, Hangs, LoadFailed, NeverExits, SwallowsPrompt};
    (findings.iter().filter(|finding| finding.severity == Severity::Error))
        .filter(|finding| {
            matches!(finding.code, LoadFailed | Crashes | NeverExits | Hangs | SwallowsPrompt | ExceedsLimit)
        })
        .min_by_key(|finding| finding.phase)
}

pub(super) fn install_failure(findings: &[Finding]) -> Option<&Finding> {
    findings.iter().find(|finding| finding.code == FindingCode::InstallFailed)
}
