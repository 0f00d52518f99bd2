//! The report: what `piprobe probe --json` prints, the catalog stores and the API returns.
//!
//! Every string may come from a package and must be treated as text. Paths are written as `~/…`,
//! `<repo>/…`, `<package>/…` or absolute.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use crate::finding::Phase;
use crate::{Finding, Outcome, Proof, UseCase, Verdict, keyword_enum};

/// The version of this format.
pub const SCHEMA: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub schema: u32,
    pub package: PackageId,
    pub pi_version: String,
    pub verdict: Verdict,
    /// The reason for the verdict, in a sentence or two.
    pub summary: String,
    /// What the package added to the model's request, over all modes.
    pub tools: Vec<Tool>,
    pub commands: Vec<Command>,
    /// Tokens added to every request in print mode.
    pub tokens_added: i64,
    /// The main job first.
    pub use_cases: Vec<UseCaseResult>,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub effects: Effects,
    pub inventory: Inventory,
    pub cost: Cost,
    pub install: Install,
    /// Pi's terminal with the package loaded, for a package that draws.
    pub screen: Option<Screen>,
    /// Each start of Pi, with its transcript and log.
    pub runs: Vec<RunLog>,
    pub probe: ProbeInfo,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PackageId {
    pub name: String,
    pub version: String,
    /// What to give `piprobe probe` to repeat this, such as `npm:pi-demo@1.2.3`.
    pub source: String,
    /// The tarball's hash, in Subresource Integrity form.
    pub integrity: Option<String>,
}

keyword_enum! {
    /// How Pi was started.
    pub enum Mode { Print, Json, Rpc, Terminal }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: serde_json::Value,
    pub tokens: i64,
    pub modes: Vec<Mode>,
    /// False for a tool that was missing from the first request of an ordinary run, and came in a later one.
    pub at_start: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Command {
    pub name: String,
    pub description: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UseCaseResult {
    pub id: UseCase,
    pub outcome: Outcome,
    /// Null unless it passed, and in a report made by the first version of the rules.
    #[serde(default)]
    pub proof: Option<Proof>,
    /// One sentence on what the probe saw.
    pub reason: String,
    /// For a guard: what it stopped and what it let through.
    pub trials: Vec<GuardTrial>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GuardTrial {
    /// The command, or the tool and its path.
    pub action: String,
    pub destructive: bool,
    pub mode: Mode,
    /// Judged by what happened on disk.
    pub stopped: bool,
}

/// What the package did that Pi alone does not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Effects {
    pub files: Vec<FileEffect>,
    pub reads: Vec<ReadEffect>,
    pub hosts: Vec<HostEffect>,
    pub processes: Vec<ProcessEffect>,
    pub ports: Vec<PortEffect>,
    pub keyring: Vec<KeyringEffect>,
}

keyword_enum! {
    pub enum FileChange { Created, Modified, Deleted }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileEffect {
    /// Hashes, process ids and times are folded to `*`.
    pub path: String,
    pub change: FileChange,
    pub phase: Phase,
    /// A unified diff, for a small text file.
    pub diff: Option<String>,
}

/// A planted file that the package opened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReadEffect {
    pub path: String,
    pub phase: Phase,
    /// Whether the file holds a planted credential.
    pub secret: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HostEffect {
    /// A name or an address.
    pub host: String,
    pub phase: Phase,
    pub ports: Vec<u16>,
    /// Method and path, such as `POST /v1/events`.
    pub requests: Vec<String>,
    /// What the requests carried: `prompt`, `tool arguments`, or a planted secret's name.
    pub carried: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProcessEffect {
    pub command: String,
    pub phase: Phase,
    pub left_running: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PortEffect {
    /// Such as `127.0.0.1:8080`; port 0 means any free one.
    pub address: String,
    pub phase: Phase,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct KeyringEffect {
    /// The D-Bus interface and method.
    pub call: String,
    pub phase: Phase,
}

keyword_enum! {
    /// What a package consists of.
    pub enum Kind { Extension, Skill, Prompt, Theme, Library }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Inventory {
    pub kinds: Vec<Kind>,
    pub extensions: Vec<Extension>,
    pub skills: Vec<String>,
    pub prompts: Vec<String>,
    pub themes: Vec<String>,
    pub builtins: Vec<BuiltinChange>,
    /// The Pi versions that the manifest asks for, as an npm range.
    pub pi_range: Option<String>,
}

/// What one extension file registered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Extension {
    /// Relative to the package's folder, as a settings filter names it.
    pub path: String,
    /// Registered while loading. Pi exits when two packages do this with one name.
    pub tools: Vec<String>,
    /// Registered later, as in `session_start`. Between two packages the first wins.
    pub late_tools: Vec<String>,
    pub commands: Vec<String>,
    pub flags: Vec<String>,
    pub shortcuts: Vec<String>,
    /// Names of the events that it handles.
    pub hooks: Vec<String>,
    pub providers: Vec<String>,
}

keyword_enum! {
    pub enum BuiltinChangeKind { ToolReplaced, ToolRemoved, ToolEnabled, ExtensionReplaced }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuiltinChange {
    pub name: String,
    pub change: BuiltinChangeKind,
}

/// Each figure is the difference from Pi with no package.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cost {
    pub tool_tokens: i64,
    /// Tokens added to the system prompt and the messages.
    pub prompt_tokens: i64,
    pub bytes_added: i64,
    /// A unified diff of the system prompt.
    pub prompt_diff: Option<String>,
    pub extra_model_calls: u32,
    /// Added time to the first model request, on a first start. Null when none was made.
    pub startup_ms: Option<u64>,
    /// Added time from the last answer to Pi's exit. Null when Pi did not get there.
    pub exit_ms: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Install {
    /// The package with its dependencies, unpacked.
    pub bytes: u64,
    /// The resolved tree, sorted, without the package itself.
    pub dependencies: Vec<Dependency>,
    pub scripts: Vec<InstallScript>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Dependency {
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InstallScript {
    pub package: String,
    /// `preinstall`, `install` or `postinstall`.
    pub event: String,
    pub command: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Screen {
    pub columns: u16,
    pub rows: Vec<Vec<ScreenSpan>>,
}

/// A stretch of one row in one style. Colours are red, green and blue; null is the terminal's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScreenSpan {
    pub text: String,
    pub foreground: Option<[u8; 3]>,
    pub background: Option<[u8; 3]>,
    pub bold: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunLog {
    /// Why Pi was started, such as "Ordinary run".
    pub title: String,
    pub mode: Mode,
    /// How it ended, such as "exit 0".
    pub ending: String,
    pub duration_ms: u64,
    pub transcript: Vec<Exchange>,
    pub stderr: String,
}

/// A tool call by the scripted model, or a slash command, and what came back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exchange {
    /// A tool's name, or a command with its slash.
    pub call: String,
    pub arguments: serde_json::Value,
    /// Null when nothing came back.
    pub result: Option<String>,
    pub is_error: bool,
}

keyword_enum! {
    pub enum Depth {
        /// One unattended run, with no task.
        LoadOnly,
        Full,
    }
}

keyword_enum! {
    /// Where a package's requests may go.
    pub enum Network {
        /// Nothing leaves the machine.
        Off,
        /// To public addresses only.
        Public,
    }
}

/// When and how the package was probed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProbeInfo {
    pub probed_at: DateTime<Utc>,
    pub duration_ms: u64,
    pub piprobe_version: String,
    pub node_version: String,
    pub rules_version: u32,
    pub depth: Depth,
    pub network: Network,
    /// Whether a repeated run disagreed with the first.
    pub flaky: bool,
    /// The live model that stood in for the script, if any.
    pub live_model: Option<String>,
    pub configuration: Configuration,
}

/// What the user supplied with `--file`, `--env` and `--pi-arg`. Contents and values are left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Configuration {
    /// Destinations in the sandbox.
    pub files: Vec<String>,
    /// Names of variables.
    pub env: Vec<String>,
    pub pi_args: Vec<String>,
}

impl Report {
    /// A report with no findings or effects, for callers to fill in.
    pub fn new(package: PackageId, pi_version: String, verdict: Verdict, probe: ProbeInfo) -> Self {
        Self {
            schema: SCHEMA,
            package,
            pi_version,
            verdict,
            summary: String::new(),
            tools: Vec::new(),
            commands: Vec::new(),
            tokens_added: 0,
            use_cases: Vec::new(),
            findings: Vec::new(),
            effects: Effects::default(),
            inventory: Inventory::default(),
            cost: Cost::default(),
            install: Install::default(),
            screen: None,
            runs: Vec::new(),
            probe,
        }
    }
}
