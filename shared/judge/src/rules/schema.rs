//! Tool names and schemas that providers are known to reject. One such tool fails every request.

use piprobe_shared::{FindingCode, Report, Severity, report::Phase, text};
use serde_json::Value;

use super::finding;

pub fn apply(report: &mut Report) {
    let faults: Vec<_> = report
        .tools
        .iter()
        .flat_map(|tool| faults(&tool.name, &tool.parameters).into_iter().map(|fault| (tool.name.clone(), fault)))
        .collect();
    if !faults.is_empty() {
        let names = text::list(crate::unique(faults.iter().map(|(name, _)| name)), 3);
        let message = format!("Some providers reject the definition of {names}, and with it the whole request.");
        let evidence = faults.iter().map(|(name, fault)| format!("{name}: {fault}"));
        finding(
            FindingCode::RejectedSchema,
            Severity::Note,
            Phase::Load,
            message,
            "Try one request with your provider before relying on it.",
        )
        .add(report, evidence);
    }
}

fn faults(name: &str, schema: &Value) -> Vec<&'static str> {
    let is_plain = |text: &str, others: &[u8]| {
        (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || others.contains(&b))
    };
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    [
        (!is_plain(name, b"_-"), "OpenAI allows only 1 to 64 letters, digits, '_' and '-' in a name"),
        (schema["type"] != "object", "OpenAI and Anthropic need \"type\": \"object\" at the top"),
        (
            ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some()),
            "OpenAI and Anthropic refuse anyOf, oneOf and allOf at the top",
        ),
        (
            properties.any(|(key, _)| !is_plain(key, b"_-.")),
            "Anthropic allows only 1 to 64 letters, digits, '_', '-' and '.' in a property's name",
        ),
        (has_bare_array(schema), "OpenAI and Google refuse an array without `items`"),
    ]
    .into_iter()
    .filter_map(|(is_fault, fault)| is_fault.then_some(fault))
    .collect()
}

fn has_bare_array(schema: &Value) -> bool {
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let mut children = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|map| map.values())
        .chain(schema.get("items"))
        .chain(listed);
    (schema["type"] == "array" && schema.get("items").is_none() && schema.get("prefixItems").is_none())
        || children.any(has_bare_array)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::faults;

    #[test]
    fn only_known_faults_are_flagged() {
        let with = |property| json!({"type": "object", "properties": {"a": property}});
        assert!(faults("ok_tool", &with(json!({"anyOf": [{"type": "array", "items": {}}]}))).is_empty());
        assert_eq!(faults("ok_tool", &with(json!({"anyOf": [{"type": "array"}]}))).len(), 1);
        assert_eq!(faults("my.tool", &json!({"anyOf": []})).len(), 3);
    }
}
