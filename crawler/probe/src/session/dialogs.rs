//! Our RPC client's part as the person: answering what a package asks.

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
    /// The same, and types this text when asked for one.
    Proceeds(String),
    /// Picks the option with this text in it, or else types the text.
    Answers(String),
}

/// What an `extension_ui_request` asks, with the person's response. None if it is not a dialog.
pub fn handle(request: &Value, person: &Person) -> Option<(UiRequest, Value)> {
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
    let shown = ["title", "message", "options"].map(words).concat().join(" ");
    let (text, blocks) = (text::clip(&shown, 2000), request["timeout"].is_null());
    let noted = UiRequest { method: text::one_line(method, 40), text, blocks, is_error: false, is_warning: false };

    let value = |value: Option<&&str>| value.map(|value| json!({"value": value}));
    let answer = match (person, method) {
        (Person::Declines, _) => None,
        (_, "confirm") => Some(json!({"confirmed": true})),
        (Person::Approves | Person::Proceeds(_), "select") => {
            value(options.iter().find(|option| YES.is_match(option)).or(options.first()))
        }
        (Person::Answers(text), "select") => {
            value(options.iter().find(|option| option.contains(text)).or(options.last()))
        }
        (Person::Answers(text), _) => Some(json!({"value": text})),
        (Person::Proceeds(text), _) => {
            Some(json!({"value": request["prefill"].as_str().filter(|text| !text.is_empty()).unwrap_or(text)}))
        }
        (Person::Approves, _) => Some(json!({"value": request["prefill"].as_str().unwrap_or("yes")})),
    };
    let mut response = answer.unwrap_or_else(|| json!({"cancelled": true}));
    (response["type"], response["id"]) = (json!("extension_ui_response"), request["id"].clone());
    noted.is_dialog().then_some((noted, response))
}
