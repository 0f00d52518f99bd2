//! Choosing a tool, and one of its actions, for what the model means to do.

use piprobe_judge::observation::OfferedTool;
use serde_json::Value;

use super::{
    arguments::ArgumentHints,
    parse, schema,
    words::{has_word, position},
};

/// Parameters that select what a tool does.
const SELECTORS: [&str; 11] =
    ["action", "op", "operation", "command", "cmd", "subcommand", "verb", "method", "mode", "type", "kind"];
/// The start of a description says what a tool is for. The rest also says what it is not for.
const SUMMARY_CHARS: usize = 160;

/// Each field is a list of word stems.
pub struct Intent {
    pub verbs: &'static str,
    pub nouns: &'static str,
    pub avoid: &'static str,
}

/// A tool, and perhaps one of its actions, that may do what the model means to.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub tool: OfferedTool,
    /// A selecting parameter and its value.
    pub action: Option<(String, Value)>,
    /// Whether the tool's name has one of the intent's nouns.
    pub is_named_for_it: bool,
    /// What the model means to do, for choosing again if an error lists other actions.
    pub verbs: &'static str,
}

/// A tool's selecting parameter with its values, from an enum or from its description.
pub fn actions(tool: &OfferedTool) -> Option<(String, Vec<String>)> {
    SELECTORS.into_iter().enumerate().find_map(|(rank, name)| {
        let variants = schema::variants(&tool.parameters);
        let properties: Vec<_> = variants.iter().filter_map(|variant| variant["properties"].get(name)).collect();
        let mut values: Vec<_> = properties
            .iter()
            .flat_map(|property| schema::enum_values(property))
            .filter_map(|value| value.as_str().map(str::to_owned))
            .collect();
        if values.is_empty() && rank < 3 {
            let description = properties.first()?["description"].as_str().unwrap_or_default();
            values = parse::choices_in(&format!("one of: {}", description.rsplit(": ").next().unwrap_or_default()));
            // With nothing to go by, the usual names are tried, and an error will list the real ones.
            if values.len() < 2 {
                values = ["list", "add", "get", "status"].map(String::from).into();
            }
        }
        (!values.is_empty()).then(|| (name.to_owned(), values))
    })
}

impl Candidate {
    /// A tool that was chosen by other means than its name.
    pub fn new(tool: OfferedTool) -> Self {
        Self { tool, action: None, is_named_for_it: false, verbs: "" }
    }

    /// Other hints to try when the likeliest call has not done the job: each action of a nested operation, longer lists, the main
    /// value in its next places, and the README's examples.
    pub fn variations(&self, hints: &ArgumentHints, readme: &str) -> Vec<ArgumentHints> {
        let parameters = &self.tool.parameters;
        let nested =
            schema::properties(parameters).flat_map(|(_, property)| schema::properties(schema::element(property)));
        let operations = nested.filter(|(name, _)| SELECTORS.contains(&name.as_str())).flat_map(|(name, property)| {
            let fixed = move |value: &Value| [(name.clone(), value.clone())].into_iter().collect();
            schema::enum_values(property)
                .into_iter()
                .map(move |value| ArgumentHints { fixed: fixed(value), ..hints.clone() })
        });
        let places = (1..3).map(|skipped_places| ArgumentHints { skipped_places, ..hints.clone() });
        let examples = parse::json_examples(readme).into_iter().filter(|example| {
            !example.is_empty() && example.keys().all(|name| parameters["properties"].get(name).is_some())
        });
        let examples = examples.take(2).map(|example| ArgumentHints { example, ..hints.clone() });
        let mut operations: Vec<_> = operations.take(8).collect();
        operations.sort_by_key(|hints| {
            hints.fixed.values().find_map(|value| position(value.as_str()?, self.verbs)).unwrap_or(usize::MAX)
        });
        let longer = ArgumentHints { extra_items: 1, ..operations.first().unwrap_or(hints).clone() };
        operations.insert(operations.len().min(1), longer);
        operations.into_iter().chain(places).chain(examples).collect()
    }
}

impl Intent {
    /// Anything but what is to be avoided.
    pub const fn any(avoid: &'static str) -> Self {
        Self { verbs: "", nouns: "", avoid }
    }

    /// The likeliest first. An intent with no verbs takes every tool and action that it does not avoid.
    pub fn rank(&self, tools: &[OfferedTool]) -> Vec<Candidate> {
        let mut scored = Vec::new();
        for tool in tools {
            let summary: String = tool.description.chars().take(SUMMARY_CHARS).collect();
            // Verbs are listed best first.
            let verb = |text: &str| {
                position(text, self.verbs).or(self.verbs.is_empty().then_some(0)).map(|rank| 60 - rank.min(19) as i32)
            };
            let is_named_for_it = has_word(&tool.name, self.nouns);
            let subject = 30 * i32::from(is_named_for_it) + 15 * i32::from(has_word(&summary, self.nouns));
            let is_avoided = has_word(&tool.name, self.avoid) && !(is_named_for_it && actions(tool).is_some());
            let mut add = |score, action| {
                scored.push((score, Candidate { tool: tool.clone(), action, is_named_for_it, verbs: self.verbs }))
            };

            let selector = actions(tool).filter(|_| !is_avoided);
            for (name, value) in
                selector.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)))
            {
                if let Some(score) = verb(value).filter(|_| !has_word(value, self.avoid)) {
                    add(score + subject + 5, Some((name.clone(), Value::from(value.as_str()))));
                }
            }
            let needs_action = selector.is_some_and(|(name, _)| {
                SELECTORS[..8].contains(&name.as_str()) && schema::is_required(&tool.parameters, &name)
            });
            let score = verb(&tool.name).unwrap_or(0).max(verb(&summary).map_or(0, |score| score / 3)) + subject;
            if score > 0 && !is_avoided && !needs_action {
                add(score, None);
            }
        }
        scored.sort_by_key(|(score, _)| -score);
        scored.into_iter().map(|(_, found)| found).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_action_is_found_in_a_name_an_enum_or_a_description() {
        let list = Intent { verbs: "list show", nouns: "todo", avoid: "add" };
        let tool = |name: &str, action| OfferedTool {
            name: name.into(),
            parameters: json!({"properties": {"op": action}, "required": ["op"]}),
            ..Default::default()
        };
        let best = |tools: &[OfferedTool]| {
            list.rank(tools)
                .first()
                .map(|found| (found.tool.name.clone(), found.action.clone().map(|(_, value)| value)))
        };
        let plain = |name: &str| OfferedTool { name: name.into(), ..Default::default() };
        assert_eq!(best(&[plain("addTodo"), plain("showTodos")]), Some(("showTodos".into(), None)));
        assert_eq!(
            best(&[tool("t", json!({"enum": ["add", "list_all"]}))]),
            Some(("t".into(), Some(json!("list_all"))))
        );
        assert_eq!(
            best(&[tool("t", json!({"description": "One of: add, show or drop"}))]),
            Some(("t".into(), Some(json!("show"))))
        );
        assert_eq!(best(&[tool("t", json!({"enum": ["add"]}))]), None);
    }
}
