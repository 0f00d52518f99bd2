//! One step of a run.

use piprobe_shared::report::{Exchange, Phase, Screen};
use serde::{Deserialize, Serialize};

use super::{Activity, Canary};

/// Loading, one tool call or command, or shutting down.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub phase: Phase,
    pub exchange: Option<Exchange>,
    pub activity: Activity,
    /// Errors that Pi reported from the package's handlers.
    pub errors: Vec<String>,
    /// Its calls of Pi's UI, whether or not there was one.
    pub ui: Vec<UiRequest>,
    /// Requests that were not the next turn of our conversation, nor a child that we asked for.
    pub extra_model_calls: u32,
    /// The result was marked as a failure in its `details` or its JSON, although the model was not told of an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marked_failed: bool,
    /// Lines on standard error.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stderr: Vec<String>,
    /// What the package put in the conversation or sent the model, other than in answer to a command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
    /// Errors with which requests to the model's provider ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub model_errors: Vec<String>,
    /// The terminal at the end of the step, where a task took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<Screen>,
}

impl Step {
    pub fn new(phase: Phase) -> Self {
        Self {
            phase,
            exchange: None,
            activity: Activity::default(),
            errors: Vec::new(),
            ui: Vec::new(),
            extra_model_calls: 0,
            marked_failed: false,
            stderr: Vec::new(),
            messages: Vec::new(),
            model_errors: Vec::new(),
            screen: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::new(self.phase)
    }

    /// Whether its call ended in an error, was marked as failed, or has a result that reads as an error.
    pub fn has_failed(&self) -> bool {
        self.exchange.as_ref().is_some_and(|call| {
            call.is_error || self.marked_failed || call.result.as_deref().is_some_and(crate::heuristics::reads_as_error)
        })
    }

    /// Its errors, and its result if the call failed.
    pub fn complaints(&self) -> impl Iterator<Item = &str> {
        let refusal = self.exchange.as_ref().filter(|_| self.has_failed()).and_then(|call| call.result.as_deref());
        self.errors.iter().map(String::as_str).chain(refusal)
    }

    /// Whether the call's arguments left the machine.
    pub fn sent_arguments(&self) -> bool {
        self.activity.contacts.iter().any(|contact| contact.carried.contains(&Canary::ToolArguments))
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_warning: bool,
}

impl UiRequest {
    pub fn is_dialog(&self) -> bool {
        ["select", "confirm", "input", "editor"].contains(&self.method.as_str())
    }

    /// Whether it is a dialog, or a component that only a terminal can show.
    pub fn needs_person(&self) -> bool {
        self.is_dialog() || self.method == "custom"
    }
}
