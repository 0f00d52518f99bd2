//! Reading a JSON Schema.

use serde_json::Value;

/// The schema itself, or each of its alternatives but null.
pub fn variants(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .find_map(|key| schema[key].as_array())
        .filter(|_| schema["properties"].is_null());
    alternatives.map_or_else(|| vec![schema], |list| list.iter().filter(|variant| variant["type"] != "null").collect())
}

pub fn enum_values(schema: &Value) -> Vec<&Value> {
    variants(schema)
        .into_iter()
        .flat_map(|variant| variant["enum"].as_array().into_iter().flatten().chain(variant.get("const")))
        .collect()
}

pub fn is_required(schema: &Value, name: &str) -> bool {
    variants(schema).iter().any(|variant| {
        variant["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
    })
}

pub fn type_of(schema: &Value) -> &str {
    let listed = || schema["type"].as_array()?.iter().filter_map(Value::as_str).find(|name| *name != "null");
    schema["type"].as_str().or_else(listed).unwrap_or(if schema["properties"].is_object() {
        "object"
    } else {
        "string"
    })
}

/// The schema of one value: the first alternative, and for a list its items.
pub fn element(schema: &Value) -> &Value {
    let schema = variants(schema).first().copied().unwrap_or(schema);
    if type_of(schema) == "array" {
        variants(&schema["items"]).first().copied().unwrap_or(&Value::Null)
    } else {
        schema
    }
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The names of all parameters, at any depth.
pub fn names(schema: &Value) -> Vec<&str> {
    variants(schema)
        .into_iter()
        .flat_map(properties)
        .flat_map(|(name, property)| [name.as_str()].into_iter().chain(names(element(property))))
        .collect()
}
