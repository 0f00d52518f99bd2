//! Reading what a tool says: the choices that an error lists, and the handles and files that a result names.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// The part of a result that is read. Handles and choices come early.
const MAX_READ_CHARS: usize = 8000;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("valid")
}

pub fn head(text: &str) -> &str {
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
    if let Some(names) = serde_json::from_str(text).ok().map(|json| names_in(&json)).filter(|names| !names.is_empty()) {
        return names;
    }
    let first_name = |item: &str| NAME.find(item).map(|name| name.as_str().to_owned()).filter(|name| name != "none");
    let lists = HEADING.find_iter(head(text)).map(|heading| {
        let mut lines = head(text)[heading.end()..].lines().map(str::trim);
        let inline = ASIDE.replace_all(lines.next().unwrap_or_default(), "").replace(" or ", ",");
        let is_item = |line: &&str| line.starts_with(['-', '*', '•']);
        match inline.trim() {
            "" if !lines.clone().any(|line| is_item(&line)) => {
                lines.take_while(|line| line.contains(':')).filter_map(first_name).collect()
            }
            "" => lines.skip_while(|line| !is_item(line)).take_while(is_item).filter_map(first_name).collect(),
            inline => inline.split([',', '|']).filter_map(first_name).collect(),
        }
    });
    lists.max_by_key(Vec::len).unwrap_or_default()
}

/// The `name` of each object in a JSON result.
fn names_in(json: &Value) -> Vec<String> {
    match json {
        Value::Array(items) => items.iter().flat_map(names_in).collect(),
        Value::Object(fields) => match json["name"].as_str() {
            Some(name) => vec![name.to_owned()],
            None => fields.values().flat_map(names_in).collect(),
        },
        _ => Vec::new(),
    }
}

/// The JSON objects in a README's code blocks. Line comments and trailing commas are allowed, as in `jsonc`.
pub fn json_examples(readme: &str) -> Vec<Map<String, Value>> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(^|\s)//.*$"));
    static LAST_COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r",(\s*[}\]])"));
    let blocks = readme.split("```").skip(1).step_by(2).map(|block| COMMENT.replace_all(block, ""));
    let object = |block: &str| {
        serde_json::from_str(&LAST_COMMA.replace_all(block.get(block.find('{')?..=block.rfind('}')?)?, "$1")).ok()
    };
    blocks.filter_map(|block| object(&block)).collect()
}

/// The words that follow a command in a text, as in `/loop start NAME` or `/loop [on|off]`.
pub fn subcommands(text: &str, command: &str) -> Vec<String> {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ [\[<(]?([a-z][a-z-]*(?: ?\\?\| ?[a-z][a-z-]*)*)"));
    let is_code = |at: usize| text[..at].trim_end_matches(' ').ends_with(['`', '\n', ':', '(']) || at == 0;
    let uses = text.match_indices(command).filter(|(at, _)| is_code(*at));
    let lists = uses.filter_map(|(at, _)| Some(WORDS.captures(&text[at + command.len()..])?.get(1)?.as_str()));
    lists.flat_map(|list| list.split('|')).map(|word| word.trim_matches([' ', '\\']).to_owned()).collect()
}

/// Handles such as `id: ab12`, `#3`, `job-7` or a UUID, the likeliest first.
pub fn ids_in(text: &str) -> Vec<String> {
    static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r#"(?:\b[Ii]d|I[Dd]|_id|[Hh]andle)["'*`]*\s*[:= ]\s*["'*`]*([A-Za-z0-9][A-Za-z0-9_-]*)"#,
            r"#([0-9]+)",
            r"\b([A-Za-z]+(?:[_-][A-Za-z0-9]+)*[_-][A-Za-z]*[0-9][A-Za-z0-9_-]*)",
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
    fn names_examples_and_subcommands_are_read() {
        assert_eq!(choices_in(r#"{"ok": true, "agents": [{"name": "a"}, {"name": "b"}]}"#), ["a", "b"]);
        let readme =
            "Run `/loop start NAME` or `/loop [on|off]`. The /loop command.\n```jsonc\n{\"a\": 1, // one\n}\n```";
        assert_eq!(subcommands(readme, "/loop"), ["start", "on", "off"]);
        assert_eq!(json_examples(readme)[0]["a"], 1);
    }

    #[test]
    fn handles_are_found_by_label_and_by_shape() {
        for (text, id) in [
            ("Started (pid 81). Task ID: bg-7", "bg-7"),
            ("Added #12", "12"),
            ("{\"jobId\":\"k9\"}", "k9"),
            ("Started job_3", "job_3"),
            ("Spawned scout-my9t-e3u", "scout-my9t-e3u"),
        ] {
            assert_eq!(ids_in(text)[0], id, "{text}");
        }
    }
}
