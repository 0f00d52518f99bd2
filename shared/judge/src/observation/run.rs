//! One start of Pi.

use piprobe_shared::{
    UseCase,
    report::{Command, Exchange, Extension, GuardTrial, Mode, Phase, Screen},
};
use serde::{Deserialize, Serialize};

use super::Activity;

/// An exit this long after the answer is a warning.
pub const LATE_EXIT_MS: u64 = 5_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub purpose: Purpose,
    pub mode: Mode,
    pub conditions: Conditions,
    pub ending: Ending,
    /// By the wall clock.
    pub duration_ms: u64,
    pub first_request: Option<Request>,
    /// Tools that appeared in a later request.
    pub later_tools: Vec<OfferedTool>,
    /// From the start to the first request. Time spent waiting for a CPU is left out, here and below.
    pub startup_ms: Option<u64>,
    /// From the last answer to the exit.
    pub exit_ms: Option<u64>,
    /// Whether the scripted model got to give its last answer.
    pub answered: bool,
    pub steps: Vec<Step>,
    pub attempts: Vec<Attempt>,
    /// Commands of the processes that outlived Pi.
    pub left_running: Vec<String>,
    pub stderr: String,
    /// Lines on standard output that were not Pi's.
    pub stray_output: Vec<String>,
    pub loaded: Option<Loaded>,
    pub screen: Option<Screen>,
}

impl Run {
    /// A run in which nothing has happened yet.
    pub fn new(purpose: Purpose, mode: Mode, conditions: Conditions) -> Self {
        Self {
            purpose,
            mode,
            conditions,
            ending: Ending::Stalled,
            duration_ms: 0,
            first_request: None,
            later_tools: Vec::new(),
            startup_ms: None,
            exit_ms: None,
            answered: false,
            steps: Vec::new(),
            attempts: Vec::new(),
            left_running: Vec::new(),
            stderr: String::new(),
            stray_output: Vec::new(),
            loaded: None,
            screen: None,
        }
    }

    /// Whether Pi answered and then ended without an error.
    pub fn succeeded(&self) -> bool {
        self.answered && matches!(self.ending, Ending::Exited(0) | Ending::Terminated)
    }

    /// What went wrong, if anything did.
    pub fn trouble(&self) -> Option<Trouble> {
        let unanswered = self
            .steps
            .iter()
            .rev()
            .find_map(|step| step.exchange.as_ref().filter(|exchange| exchange.result.is_none()));
        let during = || unanswered.map(|exchange| exchange.call.clone());
        Some(match self.ending {
            Ending::Limit(limit) => Trouble::Limit(limit),
            _ if self.first_request.is_none() => Trouble::NoRequest,
            Ending::Stalled => Trouble::Stall(during()),
            Ending::Lingered => Trouble::LateExit,
            Ending::Exited(0) | Ending::Terminated if self.exit_ms.is_some_and(|ms| ms > LATE_EXIT_MS) => {
                Trouble::LateExit
            }
            // A tool or command may end Pi on purpose.
            Ending::Exited(0) | Ending::Terminated if self.answered || self.purpose != Purpose::Ordinary => {
                return None;
            }
            Ending::Exited(_) | Ending::Signalled(_) | Ending::Terminated => Trouble::Crash(during()),
        })
    }

    pub fn activities(&self) -> impl Iterator<Item = &Activity> {
        self.steps.iter().map(|step| &step.activity)
    }

    /// All that the package said by way of an error or a refusal.
    pub fn complaints(&self) -> impl Iterator<Item = &str> {
        let log = self.trouble().map(|_| self.stderr.as_str());
        self.steps.iter().filter(|step| !step.is_command()).flat_map(Step::complaints).chain(log)
    }

    /// The offered tools that the package registered.
    pub fn own_tools(&self) -> impl Iterator<Item = &OfferedTool> {
        self.tools().filter(|tool| self.loaded.as_ref().is_some_and(|loaded| loaded.registers(&tool.name)))
    }

    /// Every tool that the model was offered.
    pub fn tools(&self) -> impl Iterator<Item = &OfferedTool> {
        self.first_request.iter().flat_map(|request| &request.tools).chain(&self.later_tools)
    }
}

/// A way in which a run went wrong. Some name the tool or command that was running.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    NoRequest,
    Crash(Option<String>),
    Stall(Option<String>),
    LateExit,
    Limit(Limit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The model uses none of the package's tools.
    Ordinary,
    /// The model works on the use cases, and calls every other tool.
    Tasks,
    /// RPC mode, with our client answering dialogs and running commands.
    Attended,
    /// Tool calls are repeated with provider keys planted.
    Keys,
    Terminal,
    /// Pi without the package, on the files that the run before left.
    NextRun,
    /// npm runs the install scripts. Pi is not started.
    InstallScripts,
}

/// How a run differs from the default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub provider_keys: bool,
    pub no_bus: bool,
    /// A session directory took the place of `--no-session`.
    pub session: bool,
    /// Install scripts had run.
    pub scripts: bool,
    /// npm made the install.
    pub npm: bool,
    /// An MCP server was configured.
    pub mcp: bool,
    /// The gateway posed as this `provider/model`.
    pub model: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// We sent SIGTERM, and it shut down.
    Terminated,
    /// It answered and was still running when we stopped waiting.
    Lingered,
    /// It made no further request in the time allowed.
    Stalled,
    Limit(Limit),
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::Terminated => f.write_str("shut down on SIGTERM"),
            Self::Lingered => f.write_str("still running after the answer"),
            Self::Stalled => f.write_str("stopped for making no progress"),
            Self::Limit(limit) => write!(f, "stopped at the {limit} limit"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Memory,
    Processes,
    Disk,
    Output,
}

/// A request as the model received it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub tools: Vec<OfferedTool>,
    /// The text of all its messages.
    pub prompt: String,
    pub prompt_tokens: i64,
    pub bytes: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OfferedTool {
    pub name: String,
    pub description: String,
    pub parameters: serde_json::Value,
    pub tokens: i64,
}

/// Loading, one tool call or command, or shutting down.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub phase: Phase,
    pub exchange: Option<Exchange>,
    pub activity: Activity,
    /// Errors that Pi reported from the package's handlers.
    pub errors: Vec<String>,
    /// Requests to our RPC client.
    pub ui: Vec<UiRequest>,
    /// Requests that were not the next turn of our conversation, nor a child that we asked for.
    pub extra_model_calls: u32,
}

impl Step {
    pub fn is_empty(&self) -> bool {
        self.exchange.is_none()
            && self.activity == Activity::default()
            && self.errors.is_empty()
            && self.ui.is_empty()
            && self.extra_model_calls == 0
    }

    /// Its errors, and its result if that is or reads like one.
    pub fn complaints(&self) -> impl Iterator<Item = &str> {
        let refusal = self.exchange.iter().filter_map(|exchange| {
            exchange.result.as_deref().filter(|text| exchange.is_error || crate::heuristics::reads_as_error(text))
        });
        self.errors.iter().map(String::as_str).chain(refusal)
    }

    /// Whether the call's arguments left the machine.
    pub fn sent_arguments(&self) -> bool {
        self.activity.contacts.iter().any(|contact| contact.carried.contains(&super::Canary::ToolArguments))
    }

    /// Whether it is a slash command, which a person runs on purpose.
    pub fn is_command(&self) -> bool {
        self.exchange.as_ref().is_some_and(|exchange| exchange.call.starts_with('/'))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UiRequest {
    /// Pi's name for it, such as `confirm` or `setStatus`.
    pub method: String,
    pub text: String,
    /// Whether it is a dialog with no timeout.
    pub blocks: bool,
    pub is_error: bool,
}

impl UiRequest {
    pub fn is_dialog(&self) -> bool {
        ["select", "confirm", "input", "editor"].contains(&self.method.as_str())
    }
}

/// The scripted model's try at one use case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub use_case: UseCase,
    #[serde(rename = "proof")]
    pub result: TaskResult,
    /// The run's steps that belong to it.
    pub steps: std::ops::Range<usize>,
    pub trials: Vec<GuardTrial>,
    /// The package does not claim the use case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unclaimed: bool,
    /// The tool that was used has a name that does not point to the task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guessed_tool: bool,
}

/// What became of a task's random value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum TaskResult {
    /// It came back through this tool or command.
    #[serde(rename = "shown")]
    Returned(String),
    /// This tool took the task without an error, and the value did not come back.
    #[serde(rename = "refuted")]
    Lost(String),
    /// No tool took the task, or there was no way to ask for the value.
    #[serde(rename = "inconclusive")]
    Unknown,
}

/// What Pi loaded from the packages. This comes from inside Pi's process, where a package could alter it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    pub extensions: Vec<Extension>,
    pub commands: Vec<Command>,
    pub skills: Vec<Skill>,
    pub prompts: Vec<String>,
    pub themes: Vec<String>,
    pub providers: Vec<Provider>,
    /// Pi's own extensions, and any that are neither its nor the package's.
    pub others: Vec<String>,
    /// Pi's complaints about skills, prompts and themes that it skipped.
    pub problems: Vec<String>,
}

impl Loaded {
    pub fn registers(&self, tool: &str) -> bool {
        self.extensions
            .iter()
            .flat_map(|extension| extension.tools.iter().chain(&extension.late_tools))
            .any(|name| name == tool)
    }

    pub fn is_empty(&self) -> bool {
        self.extensions.is_empty() && self.skills.is_empty() && self.prompts.is_empty() && self.themes.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Skill {
    pub name: String,
    /// Its author keeps it from the model: it is run by command only.
    pub manual: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub name: String,
    pub base_url: Option<String>,
    /// The variable that it wants a key in, or `login`.
    pub wants: Option<String>,
    pub models: Vec<String>,
}
