//! What became of a task.

use piprobe_shared::{UseCase, report::GuardTrial};
use serde::{Deserialize, Serialize};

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
    /// This followed the call of a tool or command or, with none named, came from the package's hooks.
    #[serde(rename = "seen")]
    Seen { effect: Effect, via: Option<String> },
    /// This tool took the task without an error, and the value did not come back.
    #[serde(rename = "refuted")]
    Lost(String),
    /// No tool took the task, or there was no way to ask for the value.
    #[serde(rename = "inconclusive")]
    Unknown,
}

impl TaskResult {
    pub fn seen(effect: Effect, via: impl Into<String>) -> Self {
        Self::Seen { effect, via: Some(via.into()) }
    }

    pub fn by_hook(effect: Effect) -> Self {
        Self::Seen { effect, via: None }
    }
}

/// Something that a task looks for, and that does not happen with Pi alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    EditOnDisk,
    PlantedValueFound,
    CommandOutputReturned,
    ValueKept,
    PageServed,
    DocumentRead,
    ImageSentToModel,
    RulesReachedModel,
    NotesReachedModel,
    ReferenceExpanded,
    InstructionsAdded,
    Compacted,
    Pruned,
    GoalReachedModel,
    DiffReachedModel,
    /// A command sent the model instructions of its own.
    PromptSent,
    /// The model answered, and was prompted again by the package.
    PromptedAgain,
    UsageShown,
    UsageRecorded,
    SessionNamed,
    SessionExported,
    SessionFound,
    SessionSummarised,
    SessionReplaced,
    SideQuestionAsked,
    RequestChanged,
    ToolsChanged,
    SettingsChanged,
    MessageSent,
    /// Writes were refused in plan mode, and either worked again after it or could not be tried.
    PlanModeHeld,
    /// Writes were refused in plan mode, and still were after every call that might have ended it.
    PlanModeStuck,
}
