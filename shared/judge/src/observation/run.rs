//! One start of Pi.

use piprobe_shared::{
    UseCase,
    report::{Mode, Screen},
};
use serde::{Deserialize, Serialize};

use super::{Activity, Attempt, Loaded, Missing, Step};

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
    /// The terminal once the model has answered, before any command is typed.
    pub screen: Option<Screen>,
    /// Notifications, titles and cursor shapes that were sent to the terminal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terminal_codes: Vec<TerminalCode>,
    /// The input and output tokens that our model reported for each request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<[u64; 2]>,
    /// Pi was given a second prompt, and no request followed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost_prompt: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalCode {
    /// A desktop notification, or the bell.
    Notification,
    Title(String),
    CursorShape(u16),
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
            terminal_codes: Vec::new(),
            usage: Vec::new(),
            lost_prompt: false,
        }
    }

    /// Whether Pi answered and then ended without an error.
    pub fn succeeded(&self) -> bool {
        self.answered && !self.lost_prompt && matches!(self.ending, Ending::Exited(0) | Ending::Terminated)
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
            Ending::Exited(0) if self.lost_prompt => Trouble::LostPrompt,
            _ if self.first_request.is_none() => Trouble::NoRequest,
            // A command may have put the package in a state in which it holds prompts back.
            Ending::Stalled if during().is_none() && self.has_commands() => return None,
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

    pub fn has_commands(&self) -> bool {
        self.steps.iter().any(Step::is_command)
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
    LostPrompt,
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
    /// A control in which Pi is asked to refresh its lists of models.
    ModelRefresh,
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
    /// The run was set up for this use case's task alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<UseCase>,
    /// Made-up stand-ins for things that the package had looked for in vain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub planted: Vec<Missing>,
    /// Outside requests were answered with an empty JSON object, in the place of 404.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub services_answer: bool,
}

impl Conditions {
    /// Whether the package found the machine as a new user's would be, keys and sessions aside.
    pub fn is_plain(&self) -> bool {
        !self.mcp && self.model.is_none() && self.task.is_none() && self.planted.is_empty()
    }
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
    /// Its other fields, such as the model and the temperature, and its headers.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub settings: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OfferedTool {
    pub name: String,
    pub description: String,
    pub parameters: serde_json::Value,
    pub tokens: i64,
}
