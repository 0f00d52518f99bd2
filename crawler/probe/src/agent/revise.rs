//! Correcting a call's arguments as its error suggests.

use serde_json::Value;

use super::{
    ToolCall,
    arguments::{ArgumentHints, mildest},
    candidates::Candidate,
    parse::{choices_in, head},
    schema::{element, is_required, names},
    words::has_word,
};

const MAX_COMPLAINT_CHARS: usize = 300;

/// Changes the hints as an error suggests. False when it suggests nothing.
pub fn revise(hints: &mut ArgumentHints, chosen: &Candidate, tried: &ToolCall) -> bool {
    // Pi repeats the arguments under its own complaints.
    let error = head(&tried.result.text).split("Received arguments").next().unwrap_or_default();
    // What is wrong comes first. The rest may be a manual that mentions everything.
    let complaint = &error[..error.floor_char_boundary(MAX_COMPLAINT_CHARS)];
    let mentioned =
        |name: &str| complaint.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').any(|word| word == name);
    let given = strings_in(&tried.arguments);
    let parameters = names(&chosen.tool.parameters);

    let choices = choices_in(error);
    let rejected = given
        .iter()
        .find(|(_, value)| mentioned(value) && !choices.iter().any(|choice| choice == value))
        .map(|(name, _)| *name);
    let about = || {
        parameters.iter().copied().find(|name| {
            has_word(error.split(':').take(2).last().unwrap_or(error), name) && has_word(name, "agent action type role")
        })
    };
    if let Some(name) = rejected.or_else(about).filter(|_| !choices.is_empty()) {
        let choice = match chosen.action.as_ref().filter(|(selector, _)| selector == name) {
            Some(_) => choices.iter().find(|choice| has_word(choice, chosen.verbs)),
            None => mildest(&choices),
        };
        return choice.map(|choice| hints.fixed.insert(name.to_owned(), choice.as_str().into())).is_some();
    }
    let arguments = tried.arguments.to_string();
    let is_given = |name: &str| arguments.contains(&format!("\"{name}\":"));
    // In prose, a parameter's name may be an ordinary word. An object is opened only when its name is quoted.
    let is_object = |name: &str| element(&chosen.tool.parameters["properties"][name])["properties"].is_object();
    let is_quoted = |name: &str| ['"', '`', '\''].iter().any(|mark| complaint.contains(&format!("{mark}{name}")));
    let missing =
        parameters.iter().find(|name| mentioned(name) && !is_given(name) && (!is_object(name) || is_quoted(name)));
    let is_optional = |name: &str| !is_required(&chosen.tool.parameters, name) && !hints.fixed.contains_key(name);
    let refused =
        rejected.into_iter().chain(parameters.iter().copied().filter(|name| mentioned(name) && is_given(name)));
    let refused = refused.filter(|name| is_optional(name)).find(|name| !hints.dropped.iter().any(|old| old == name));
    match (missing.filter(|name| !hints.dropped.iter().any(|old| old == *name)), refused) {
        (Some(name), _) => hints.included.push((*name).to_owned()),
        (None, Some(name)) => hints.dropped.push(name.to_owned()),
        (None, None) => return false,
    }
    true
}

/// Each string with the name of its parameter.
fn strings_in(value: &Value) -> Vec<(&str, &str)> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| {
                field.as_str().map_or_else(|| strings_in(field), |text| vec![(name.as_str(), text)])
            })
            .collect(),
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
