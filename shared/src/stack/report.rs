//! The answer for a stack: what `piprobe check --json` prints and `POST /api/v1/check` returns.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Entry;
use crate::{Report, Severity, Verdict, keyword_enum, report::Tool};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StackReport {
    pub schema: u32,
    /// True when it comes from each package's own report, with no run of them together.
    pub predicted: bool,
    pub pi_version: String,
    pub verdict: Verdict,
    pub summary: String,
    /// Whether Pi gets as far as its first model request.
    pub starts: bool,
    /// What the packages add to the first request of an unattended run. Empty when Pi does not start.
    pub tools: Vec<StackTool>,
    pub tokens_added: i64,
    /// Added time to the first model request.
    pub startup_ms: Option<u64>,
    /// About the set, worst first. Each package's own findings are in its report.
    pub findings: Vec<StackFinding>,
    pub conflicts: Vec<Conflict>,
    /// Every entry, in load order.
    pub members: Vec<MemberRow>,
    /// The reports of the members that have one, in load order.
    pub packages: Vec<Report>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StackTool {
    #[serde(flatten)]
    pub tool: Tool,
    /// Null for a tool that no package offers by itself.
    pub package: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MemberRow {
    /// As it was listed.
    pub source: String,
    pub name: String,
    pub version: Option<String>,
    /// Null for a source that does not exist.
    pub verdict: Option<Verdict>,
    pub summary: String,
}

keyword_enum! {
    pub enum ConflictKind { Tool, Flag, Command, Shortcut }
}

keyword_enum! {
    /// What Pi does about a name that several packages register. Worst first.
    pub enum ConflictEffect {
        /// It exits with status 1 before any model request.
        PiExits,
        FirstWins,
        LastWins,
        /// They become `name:1`, `name:2` and so on.
        Renamed,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub kind: ConflictKind,
    pub name: String,
    /// In load order.
    pub packages: Vec<String>,
    pub effect: ConflictEffect,
    /// True when the packages may settle it between themselves, and no run has shown whether they do.
    pub possible: bool,
    pub message: String,
    /// A way out.
    pub advice: String,
    /// Packages that could take the place of one of these.
    pub alternatives: Vec<String>,
}

keyword_enum! {
    /// What can be wrong with a set. Each variant's comment is its entry in the reference.
    pub enum StackCode {
        /// Two packages register the same tool.
        ToolClash,
        /// Two packages register the same flag.
        FlagClash,
        /// Two packages register the same slash command.
        CommandClash,
        /// Two packages register the same keyboard shortcut.
        ShortcutClash,
        /// With all the packages loaded, Pi does not start, crashes or does not finish.
        JointRunFails,
        /// A tool or a job that works alone is gone or refused in the set.
        Blocked,
        /// A source does not exist, and may be misspelled.
        NotFound,
        /// A source names no exact version or ref, so what it loads can change.
        Unpinned,
        /// The author has deprecated this version.
        Deprecated,
        /// A setting has no effect, and nothing says so.
        IgnoredSetting,
        /// Part of the set was left out of the answer.
        NotChecked,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StackFinding {
    pub code: StackCode,
    pub severity: Severity,
    pub packages: Vec<String>,
    pub message: String,
    pub advice: String,
    /// Places in the file, or log lines.
    pub evidence: Vec<String>,
}

impl StackFinding {
    /// A finding of the code's usual severity.
    pub fn new(code: StackCode, message: impl Into<String>, advice: impl Into<String>) -> Self {
        let severity = match code {
            StackCode::JointRunFails | StackCode::NotFound => Severity::Error,
            StackCode::Unpinned | StackCode::NotChecked => Severity::Note,
            _ => Severity::Warning,
        };
        Self {
            code,
            severity,
            packages: Vec::new(),
            message: message.into(),
            advice: advice.into(),
            evidence: Vec::new(),
        }
    }

    /// For a package that is listed twice.
    pub fn repeated(kept: &Entry, dropped: &Entry) -> Self {
        let message = format!("{} is listed twice; Pi loads {} only.", dropped.source.name(), kept.source);
        let finding = Self::new(StackCode::IgnoredSetting, message, "Keep one entry for it.");
        finding.about([dropped.source.name()]).seen(dropped.place.clone())
    }

    pub fn about<S: Into<String>>(self, packages: impl IntoIterator<Item = S>) -> Self {
        Self { packages: packages.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn seen(self, evidence: impl IntoIterator<Item = String>) -> Self {
        Self { evidence: evidence.into_iter().collect(), ..self }
    }
}

impl From<&Conflict> for StackFinding {
    fn from(conflict: &Conflict) -> Self {
        let code = match conflict.kind {
            ConflictKind::Tool => StackCode::ToolClash,
            ConflictKind::Flag => StackCode::FlagClash,
            ConflictKind::Command => StackCode::CommandClash,
            ConflictKind::Shortcut => StackCode::ShortcutClash,
        };
        let severity = match conflict.effect {
            ConflictEffect::PiExits => Severity::Error,
            _ if conflict.possible => Severity::Note,
            _ => Severity::Warning,
        };
        Self { severity, ..Self::new(code, &conflict.message, &conflict.advice).about(&conflict.packages) }
    }
}
