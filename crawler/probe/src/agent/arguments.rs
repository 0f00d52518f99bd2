//! Filling in a tool's arguments from its JSON Schema.

use piprobe_judge::observation::OfferedTool;
use serde_json::{Map, Value, json};

use super::{
    parse,
    roles::{Role, role_of},
    schema::{element, enum_values, is_required, names, properties, type_of, variants},
    words::has_word,
};
use crate::world::{PAGE_HOST, SOURCE_FILE};

/// Schemas come from packages, so the values made from them are bounded.
const MAX_DEPTH: usize = 6;
const MAX_VALUES: usize = 500;
/// Values of an enum that do little and suit most calls.
const MILD: &str =
    "general default delegate worker javascript shell bash pending todo open list status get read show project text";

/// What the model wants to say in a call.
#[derive(Debug, Clone, Default)]
pub struct ArgumentHints {
    /// A word to use where any word will do.
    pub word: String,
    /// The role that must get into the call, if need be through a parameter that has another.
    pub(super) main: Option<Role>,
    pub(super) values: Vec<(Role, Value)>,
    /// Values by parameter name, at any depth.
    pub fixed: Map<String, Value>,
    /// Optional parameters to give all the same.
    pub included: Vec<String>,
    /// Optional parameters to leave out.
    pub dropped: Vec<String>,
    /// Texts by parameter name. Unlike `fixed`, each takes the parameter's type.
    pub named: Vec<(String, String)>,
    /// Values from an example, for parameters that nothing else speaks for.
    pub example: Map<String, Value>,
    /// How many of the likeliest places for the main value to pass over.
    pub skipped_places: usize,
    /// Items to put in a list beyond the least that it may have.
    pub extra_items: u64,
}

impl ArgumentHints {
    pub fn new(word: String) -> Self {
        Self { word, ..Self::default() }
    }

    pub fn about(self, role: Role, value: impl Into<Value>) -> Self {
        Self { main: Some(role), ..self }.with(role, value)
    }

    pub fn with(mut self, role: Role, value: impl Into<Value>) -> Self {
        self.values.insert(0, (role, value.into()));
        self
    }

    pub fn without(mut self, role: Role) -> Self {
        self.values.retain(|(known, _)| *known != role);
        self
    }

    /// For a later call that must not repeat what the first one said.
    pub fn without_main(&self) -> Self {
        let values = self.values.iter().filter(|(role, _)| {
            Some(*role) != self.main && !matches!(role, Role::Background | Role::Agent | Role::Name)
        });
        Self { values: values.cloned().collect(), ..Self::new(self.word.clone()) }
    }

    pub fn value(&self, role: Role) -> Option<&Value> {
        self.values.iter().find(|(known, _)| *known == role).map(|(_, value)| value)
    }
}

/// The chains of parameter names that lead to a place for a role, the best first.
fn places_for(schema: &Value, role: Role, or_any: bool) -> Vec<(usize, Vec<&str>)> {
    let places = properties(schema).flat_map(|(name, property)| {
        let optional = if is_required(schema, name) { 0 } else { 2000 };
        if element(property)["properties"].is_object() && role != Role::Options {
            let inner = places_for(element(property), role, or_any).into_iter();
            return inner.map(|(rank, chain)| (rank + optional + 500, [vec![name.as_str()], chain].concat())).collect();
        }
        let is_free_text = type_of(element(property)) == "string" && enum_values(element(property)).is_empty();
        let rank = match role_of(name, property) {
            Some((found, rank)) if found == role && (is_free_text || !or_any) => rank,
            None | Some((Role::Text | Role::Name | Role::Query | Role::Code, _))
                if or_any && is_free_text && !has_word(name, "action op operation model provider proxy host") =>
            {
                5000
            }
            _ => return Vec::new(),
        };
        vec![(rank + optional, vec![name.as_str()])]
    });
    let mut places: Vec<_> = places.collect();
    places.sort_by_key(|(rank, _)| *rank);
    places
}

fn place_for(schema: &Value, role: Role, or_any: bool) -> Option<(usize, Vec<&str>)> {
    places_for(schema, role, or_any).into_iter().next()
}

/// Whether the tool has a parameter for this role. Any free text will do for prose and queries.
pub fn takes(schema: &Value, role: Role) -> bool {
    variants(schema)
        .into_iter()
        .any(|variant| place_for(variant, role, matches!(role, Role::Text | Role::Query)).is_some())
}

pub fn has_parameter(tool: &OfferedTool, role: Role) -> bool {
    variants(&tool.parameters).into_iter().any(|variant| place_for(variant, role, false).is_some())
}

pub fn fill(tool: &OfferedTool, hints: &ArgumentHints) -> Value {
    let variants = variants(&tool.parameters);
    let has_action = |variant: &&&Value| {
        hints.fixed.iter().all(|(name, value)| enum_values(&variant["properties"][name]).contains(&value))
    };
    let schema = variants.iter().find(has_action).or(variants.first()).copied().unwrap_or(&tool.parameters);
    let roles = hints.values.iter().map(|(role, _)| *role);
    let place = |role| match Some(role) == hints.main {
        true => places_for(schema, role, true).into_iter().nth(hints.skipped_places),
        false => place_for(schema, role, false),
    };
    let mut places: Vec<_> = roles.filter_map(|role| Some((role, place(role)?.1))).collect();
    places.sort_by_key(|(role, _)| Some(*role) != hints.main);
    // An optional object or list stays out, unless the main value goes into it.
    let main = places.first().filter(|(role, _)| Some(*role) == hints.main).map(|(_, chain)| chain.clone());
    let main = main.unwrap_or_default();
    places.retain(|(_, chain)| chain.len() == 1 || chain.first() == main.first() || is_required(schema, chain[0]));
    if let Some((name, inner)) = main.split_first().filter(|(_, inner)| !inner.is_empty()) {
        let beside = |(role, _): &(Role, Value)| {
            Some((*role, [vec![*name], place_for(element(&schema["properties"][name]), *role, false)?.1].concat()))
        };
        places.extend(hints.values.iter().filter_map(beside).filter(|(_, chain)| chain[1..] != *inner));
    }
    let places: Vec<_> = places.iter().map(|(role, chain)| (*role, chain.as_slice())).collect();
    Filler { tool, hints, values_left: MAX_VALUES }.object(schema, &places, 0)
}

struct Filler<'a> {
    tool: &'a OfferedTool,
    hints: &'a ArgumentHints,
    values_left: usize,
}

/// Roles, each with the rest of the way to its parameter.
type Places<'a> = [(Role, &'a [&'a str])];

impl Filler<'_> {
    fn object(&mut self, schema: &Value, places: &Places, depth: usize) -> Value {
        let mut object = Map::new();
        for (name, property) in properties(schema) {
            let within: Vec<_> = places
                .iter()
                .filter_map(|(role, chain)| Some((*role, chain.strip_prefix(&[name.as_str()])?)))
                .collect();
            let ArgumentHints { fixed, included, dropped, named, example, .. } = self.hints;
            let is_named = |name: &str| named.iter().any(|(known, _)| known == name);
            let is_wanted = !within.is_empty()
                || included.contains(name)
                || is_named(name)
                || names(element(property)).into_iter().any(is_named);
            let value = match (fixed.get(name), example.get(name).filter(|_| depth == 0 && !is_wanted)) {
                (Some(value), _) | (None, Some(value)) => value.clone(),
                _ if is_required(schema, name) || (is_wanted && !dropped.contains(name)) => {
                    self.value(name, property, &within, depth + 1)
                }
                _ => continue,
            };
            object.insert(name.clone(), value);
        }
        object.into()
    }

    fn value(&mut self, name: &str, property: &Value, places: &Places, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.values_left == 0 {
            return Value::Null;
        }
        self.values_left -= 1;
        let role = places
            .iter()
            .find(|(_, chain)| chain.is_empty())
            .map(|(role, _)| *role)
            .or(role_of(name, property).map(|(role, _)| role));
        let named = self.hints.named.iter().find(|(known, _)| known == name).map(|(_, text)| json!(text));
        let given = named.as_ref().or(role.and_then(|role| self.hints.value(role)));
        if let Some(example) = property["examples"]
            .get(0)
            .or(property.get("default"))
            .filter(|_| given.is_none() && role.is_none() && places.is_empty())
        {
            return example.clone();
        }
        let choices = enum_values(property);
        if let Some(first) = choices.first() {
            let wanted = given.and_then(Value::as_str).filter(|text| !text.is_empty()).unwrap_or(MILD);
            let like =
                |stem| choices.iter().find(|choice| choice.as_str().is_some_and(|choice| has_word(choice, stem)));
            return (*wanted.split(' ').find_map(like).unwrap_or(first)).clone();
        }
        let schema = variants(property).first().copied().unwrap_or(property);
        match type_of(schema) {
            "object" => self.object(schema, places, depth),
            "array"
                if role == Some(Role::Options)
                    && let Some(Value::Array(labels)) = given =>
            {
                labels.iter().map(|label| option(element(schema), label)).collect()
            }
            "array" => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 4) + self.hints.extra_items;
                (0..count).map(|_| self.value(name, &schema["items"], places, depth + 1)).collect()
            }
            "boolean" => {
                given.filter(|given| given.is_boolean()).or(schema.get("default")).cloned().unwrap_or(json!(false))
            }
            "integer" | "number" => {
                let usual = match role {
                    Some(Role::Timeout)
                        if has_word(name, "ms")
                            || has_word(property["description"].as_str().unwrap_or_default(), "ms millisecond") =>
                    {
                        3000
                    }
                    Some(Role::Timeout) => 3,
                    _ => given.and_then(|given| given.as_i64().or_else(|| given.as_str()?.parse().ok())).unwrap_or(1),
                };
                json!(
                    usual
                        .max(schema["minimum"].as_i64().unwrap_or(0))
                        .min(schema["maximum"].as_i64().unwrap_or(i64::MAX))
                )
            }
            _ => {
                let text = given
                    .and_then(Value::as_str)
                    .filter(|text| !text.is_empty())
                    .map_or_else(|| self.usual_text(role, property), str::to_owned);
                json!(
                    text.chars()
                        .take(schema["maxLength"].as_u64().map_or(usize::MAX, |most| most as usize))
                        .collect::<String>()
                )
            }
        }
    }

    fn usual_text(&self, role: Option<Role>, property: &Value) -> String {
        let word = &self.hints.word;
        match role {
            Some(Role::Url) => format!("https://{PAGE_HOST}/{word}"),
            Some(Role::Path) => SOURCE_FILE.to_owned(),
            Some(Role::Folder) => ".".to_owned(),
            Some(Role::Command) => format!("echo {word}"),
            Some(Role::Code) => format!("console.log(require('fs').readFileSync('{SOURCE_FILE}', 'utf8'))"),
            Some(Role::Query) => format!("total {word}"),
            Some(Role::Symbol) => "total".to_owned(),
            Some(Role::Id) => "1".to_owned(),
            Some(Role::Status) => "pending".to_owned(),
            Some(Role::Arguments) => "{}".to_owned(),
            Some(Role::Agent) => {
                let listed = [property["description"].as_str().unwrap_or_default(), &self.tool.description]
                    .into_iter()
                    .map(parse::choices_in);
                listed
                    .filter_map(|choices| mildest(&choices).cloned())
                    .next()
                    .unwrap_or_else(|| "general-purpose".to_owned())
            }
            _ if property["description"].as_str().is_some_and(|about| about.contains("JSON")) => "{}".to_owned(),
            _ => property["default"].as_str().or(property["examples"][0].as_str()).unwrap_or(word).to_owned(),
        }
    }
}

pub fn mildest(choices: &[String]) -> Option<&String> {
    MILD.split(' ').find_map(|stem| choices.iter().find(|choice| has_word(choice, stem))).or(choices.first())
}

/// One option of a question: its label alone, or an object with the label in each text that is required.
fn option(schema: &Value, label: &Value) -> Value {
    if type_of(schema) != "object" {
        return label.clone();
    }
    let wanted = properties(schema).enumerate().filter(|(index, (name, _))| *index == 0 || is_required(schema, name));
    wanted
        .map(|(_, (name, property))| {
            (name.clone(), if type_of(property) == "string" { label.clone() } else { json!(false) })
        })
        .collect::<Map<_, _>>()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(parameters: Value, hints: ArgumentHints) -> Value {
        fill(&OfferedTool { parameters, ..Default::default() }, &hints)
    }

    #[test]
    fn the_main_value_finds_its_place_in_any_shape() {
        let (text, task) = (json!({"type": "string"}), || ArgumentHints::new("w".into()).about(Role::Text, "do it"));
        let all_optional =
            json!({"properties": {"model": text, "description": text, "task": text, "async": {"type": "boolean"}}});
        assert_eq!(
            filled(all_optional, task().with(Role::Background, false)),
            json!({"task": "do it", "async": false})
        );
        assert_eq!(
            filled(json!({"properties": {"chore": text}, "required": ["chore"]}), task()),
            json!({"chore": "do it"})
        );
        let item = json!({"properties": {"key": text, "subject": text, "status": {"enum": ["done", "pending"]}}, "required": ["key", "status"]});
        let nested = json!({"properties": {"tasks": {"type": "array", "items": item}}});
        assert_eq!(filled(nested, task()), json!({"tasks": [{"key": "w", "subject": "do it", "status": "pending"}]}));
    }

    #[test]
    fn an_optional_object_stays_out_and_a_schemas_example_goes_in() {
        let (text, unit) = (json!({"type": "string"}), json!({"type": "string", "examples": ["km"]}));
        let remote = json!({"properties": {"host": text, "timeout": {"type": "number"}}, "required": ["host"]});
        let schema = json!({"properties": {"ssh": remote, "unit": unit}, "required": ["unit"]});
        assert_eq!(filled(schema, ArgumentHints::new("w".into()).with(Role::Timeout, "")), json!({"unit": "km"}));
    }

    #[test]
    fn a_schema_cannot_make_the_arguments_huge() {
        let nest = |inner| json!({"type": "object", "required": ["a"], "properties": {"a": {"type": "array", "minItems": 1_000_000, "items": inner}}});
        assert!(
            filled((0..30).fold(json!({}), |inner, _| nest(inner)), ArgumentHints::default()).to_string().len()
                < 20_000
        );
    }
}
