//! Our RPC client's part as the person: recording what a package shows, and answering what it asks.

use std::sync::LazyLock;

use piprobe_judge::observation::UiRequest;
use piprobe_shared::text;
use regex::Regex;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub enum Person {
    /// Dismisses every dialog.
    #[default]
    Declines,
    /// Says yes, and allows what is asked, once.
    Approves,
    /// Picks the option with this text in it, or else types the text.
    Answers(String),
}

/// What an `extension_ui_request` shows, with the person's response if it is a dialog.
pub fn handle(request: &Value, person: &Person) -> (UiRequest, Option<Value>) {
    static YES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)^\W*(yes|allow|approve|accept|ok|proceed|continue|execute|run|confirm|restore|implement|start)\b",
        )
        .expect("valid")
    });
    let method = request["method"].as_str().unwrap_or_default();
    let words = |key: &str| {
        request[key]
            .as_array()
            .map_or(std::slice::from_ref(&request[key]), Vec::as_slice)
            .iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
    };
    let options = words("options");
    let shown = ["title", "message", "statusText", "widgetLines", "text", "options"].map(words).concat().join(" ");
    let mut noted = UiRequest {
        method: text::one_line(method, 40),
        text: text::clip(&shown, 2000),
        blocks: false,
        is_error: request["notifyType"] == "error",
    };

    let value = |value: Option<&&str>| value.map(|value| json!({"value": value}));
    let answer = match (person, method) {
        (Person::Declines, _) => None,
        (_, "confirm") => Some(json!({"confirmed": true})),
        (Person::Approves, "select") => value(options.iter().find(|option| YES.is_match(option)).or(options.first())),
        (Person::Answers(text), "select") => {
            value(options.iter().find(|option| option.contains(text)).or(options.last()))
        }
        (Person::Answers(text), _) => Some(json!({"value": text})),
        (Person::Approves, _) => Some(json!({"value": request["prefill"].as_str().unwrap_or("yes")})),
    };
    let response = noted.is_dialog().then(|| {
        let mut response = answer.unwrap_or_else(|| json!({"cancelled": true}));
        (response["type"], response["id"]) = (json!("extension_ui_response"), request["id"].clone());
        response
    });
    noted.blocks = noted.is_dialog() && request["timeout"].is_null();
    (noted, response)
}
