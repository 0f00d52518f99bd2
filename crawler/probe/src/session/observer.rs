//! Taking in what our observer reports from inside Pi's process.

use piprobe_judge::observation::{Missing, UiRequest};
use piprobe_shared::{report::Mode, text};
use serde::Deserialize;
use serde_json::Value;

use super::{Session, inventory::Inventory};

/// Errors, messages or calls of the UI kept for one step.
pub const MAX_NOTED: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObserverMessage {
    Loaded(Inventory),
    /// Whether the agent is working on a prompt.
    Busy(bool),
    Result(ToolResult),
    State(State),
    Missing(Missing),
    Exit {
        argv: Vec<String>,
        status: Option<i32>,
        output: String,
    },
    Ui {
        method: String,
        text: String,
        level: String,
    },
    DialogClosed,
    /// A handler threw.
    Error(String),
    /// A package put this in the conversation.
    Message(String),
    ModelError(String),
}

#[derive(Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub is_error: bool,
    pub text: String,
    /// The fields of its `details` by which tools mark a failure.
    pub marks: Value,
}

/// Pi's current session.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct State {
    /// Its file, or without one its id.
    pub id: String,
    pub name: Option<String>,
    /// For each compaction, whether an extension wrote the summary.
    pub compactions: Vec<bool>,
}

impl Session<'_> {
    pub(super) fn on_observed(&mut self, message: ObserverMessage) {
        let masks = &self.sandbox.masks;
        let short = |text: &str, most| text::clip(&masks.apply(&text::clip(text, 2 * most)), most);
        match message {
            ObserverMessage::Loaded(inventory) => self.run.loaded = Some(inventory.of_packages(self.sandbox)),
            ObserverMessage::Busy(busy) => self.busy = busy,
            ObserverMessage::Result(result) => {
                self.results.truncate(MAX_NOTED);
                self.results.push_front(result);
            }
            ObserverMessage::State(state) => self.state = state,
            ObserverMessage::Missing(missing) => self.recorder.missed(missing, self.sandbox),
            ObserverMessage::Exit { argv, status, output } => {
                self.recorder.exited(&argv, status, &output, self.sandbox)
            }
            ObserverMessage::Ui { method, text, level } => {
                let (method, text) = (text::one_line(&method, 40), short(&text, 2000));
                let (is_error, is_warning) = (level == "error", level == "warning");
                let request = UiRequest { method, text, blocks: false, is_error, is_warning };
                self.open_dialogs.extend(request.needs_person().then(|| request.method.clone()));
                // Our RPC client notes the dialogs that it answers.
                if !(self.run.mode == Mode::Rpc && request.is_dialog()) {
                    self.note_ui(request);
                }
            }
            ObserverMessage::DialogClosed => drop(self.open_dialogs.pop()),
            ObserverMessage::Error(error) => self.note_error(&error),
            ObserverMessage::Message(message) => note(&mut self.pending.messages, short(&message, 2000)),
            ObserverMessage::ModelError(error) => note(&mut self.pending.model_errors, short(&error, 400)),
        }
    }

    /// A flood of status updates does not push out a notice or a dialog.
    pub(super) fn note_ui(&mut self, request: UiRequest) {
        let matters = request.needs_person() || request.method == "notify";
        if self.pending.ui.len() < MAX_NOTED * (1 + usize::from(matters))
            && (request.blocks || !self.pending.ui.contains(&request))
        {
            self.pending.ui.push(request);
        }
    }

    pub(super) fn note_error(&mut self, line: &str) {
        note(&mut self.pending.errors, text::one_line(&self.sandbox.masks.apply(&text::clip(line, 2000)), 400));
    }
}

pub fn note(list: &mut Vec<String>, item: String) {
    if list.len() < MAX_NOTED && !item.is_empty() && !list.contains(&item) {
        list.push(item);
    }
}

/// Whether a JSON value reports a failure in one of the usual fields, at its top or for each item of a list in it.
pub fn marks_failure(value: &Value) -> bool {
    let is_set = |field: &Value| !matches!(field.to_string().as_str(), "null" | "false" | "\"\"" | "[]" | "{}" | "0");
    let all_fail =
        |items: &Value| items.as_array().is_some_and(|items| !items.is_empty() && items.iter().all(marks_failure));
    value["ok"] == false
        || value["success"] == false
        || value["status"] == "error"
        || value["isError"] == true
        || is_set(&value["error"])
        || all_fail(&value["results"])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_failure_is_read_from_json_in_any_language() {
        for failed in [json!({"ok": false}), json!({"error": "没有"}), json!({"results": [{"success": false}]})] {
            assert!(super::marks_failure(&failed), "{failed}");
        }
        for fine in [json!({"error": null}), json!({"results": [{"ok": true}, {"ok": false}]}), json!("error")] {
            assert!(!super::marks_failure(&fine), "{fine}");
        }
    }
}
