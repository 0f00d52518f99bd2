//! Reading what a tool says: the choices that an error lists, and the handles and files that a result names.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    Brief, Move, Tried,
    arguments::{mildest, names},
    moves::has_word,
};

/// The part of a result that is read. Handles and choices come early.
const MAX_READ_CHARS: usize = 8000;
const MAX_COMPLAINT_CHARS: usize = 300;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("valid")
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_READ_CHARS)]
}

/// The names in `Available agents: scout (fast), worker` or in a list of `- name: what it does` lines after such a heading.
pub fn choices_in(text: &str) -> Vec<String> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|[^a-z])(?:(?:available|valid|allowed|supported|known|expected|choose)[^:\n.]{0,60}:|one of:?)",
        )
    });
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)|\. .*"));
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z][A-Za-z0-9_-]*"));
    let first_name = |item: &str| NAME.find(item).map(|name| name.as_str().to_owned()).filter(|name| name != "none");
    let lists = HEADING.find_iter(head(text)).map(|heading| {
        let mut lines = head(text)[heading.end()..].lines().map(str::trim);
        let inline = ASIDE.replace_all(lines.next().unwrap_or_default(), "").replace(" or ", ",");
        let is_item = |line: &&str| line.starts_with(['-', '*', '•']);
        match inline.trim() {
            "" => lines.skip_while(|line| !is_item(line)).take_while(is_item).filter_map(first_name).collect(),
            inline => inline.split([',', '|']).filter_map(first_name).collect(),
        }
    });
    lists.max_by_key(Vec::len).unwrap_or_default()
}

/// Handles such as `id: ab12`, `#3`, `job-7` or a UUID, the likeliest first.
pub fn ids_in(text: &str) -> Vec<String> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r#"(?:\b[Ii]d|I[Dd]|_id|[Hh]andle)["'*`]*\s*[:= ]\s*["'*`]*([A-Za-z0-9][A-Za-z0-9_-]*)"#,
            r"#([0-9]+)",
            r"\b([0-9a-f]{6,}(?:-[0-9a-f]{3,})*|[A-Za-z]+[_-]?[0-9][A-Za-z0-9_-]*)\b",
            r#"["'`\[(]([A-Za-z0-9_-]+)["'`\])]|\b([0-9]+)\b"#,
        ]
        .map(pattern)
    });
    let mut ids = Vec::new();
    for found in FORMS.iter().flat_map(|form| form.captures_iter(head(text)).take(3)) {
        let id = found.iter().skip(1).flatten().next().map(|id| id.as_str().to_owned());
        ids.extend(id.filter(|id| !ids.contains(id)));
    }
    ids
}

/// Files that look like a log or an output.
pub fn paths_in(text: &str) -> Vec<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[A-Za-z0-9_.~@-]*(?:/[A-Za-z0-9_.@-]+)+\.(?:log|out|output|txt|md)\b"));
    PATH.find_iter(head(text)).map(|path| path.as_str().to_owned()).collect()
}

/// Changes the brief as an error suggests. False when it suggests nothing.
pub fn revise(brief: &mut Brief, chosen: &Move, tried: &Tried) -> bool {
    // Pi repeats the arguments under its own complaints.
    let error = head(&tried.outcome.text).split("Received arguments").next().unwrap_or_default();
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
        return choice.map(|choice| brief.fixed.insert(name.to_owned(), choice.as_str().into())).is_some();
    }
    let arguments = tried.arguments.to_string();
    let missing = parameters.iter().find(|name| mentioned(name) && !arguments.contains(&format!("\"{name}\":")));
    missing.map(|name| brief.included.push((*name).to_owned())).is_some()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_are_read_from_a_line_or_a_list() {
        assert_eq!(
            choices_in("Unknown agent: x. Available agents: \"scout\" (fast, cheap), worker. Try again."),
            ["scout", "worker"]
        );
        assert_eq!(choices_in("No such type.\nValid types:\n- a-b: does things\n- c\n\nMore"), ["a-b", "c"]);
        assert_eq!(choices_in("op must be one of put | peek"), ["put", "peek"]);
        assert!(choices_in("Available agents: none").is_empty() && choices_in("UI unavailable: sorry").is_empty());
    }

    #[test]
    fn handles_are_found_by_label_and_by_shape() {
        for (text, id) in [
            ("Started (pid 81). Task ID: bg-7", "bg-7"),
            ("Added #12", "12"),
            ("{\"jobId\":\"k9\"}", "k9"),
            ("Started job_3", "job_3"),
        ] {
            assert_eq!(ids_in(text)[0], id, "{text}");
        }
    }
}
