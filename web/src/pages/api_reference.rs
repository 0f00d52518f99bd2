//! The API's reference, drawn from its OpenAPI document.

use axum::response::Response;
use serde_json::Value;

use crate::{
    http::RequestContext,
    ui::{Html, Page, each, join, maybe, parts::*, when},
};

const CONVENTIONS: [&str; 4] = [
    "Errors are application/problem+json, and the detail field names the cause.",
    "Responses carry an ETag for If-None-Match, are compressed on request, and may be read from any origin.",
    "To get the next page of a list, pass its next_cursor as cursor.",
    "Past the rate limit the answer is 429, with Retry-After.",
];

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn show_api(context: &RequestContext, document: &Value) -> Response {
    let mut groups = Vec::<(&str, Vec<Html>)>::new();
    let mut paths = Vec::from_iter(entries(&document["paths"]));
    paths.sort_by_key(|(path, _)| !path.starts_with("/api/v1/packages"));
    for (path, methods) in paths {
        for (method, details) in entries(methods) {
            let (tag, shown) = (details["tags"][0].as_str().unwrap_or("Other"), operation(method, path, details));
            match groups.iter_mut().find(|(known, _)| *known == tag) {
                Some((_, operations)) => operations.push(shown),
                None => groups.push((tag, vec![shown])),
            }
        }
    }
    groups.sort_by_key(|(tag, _)| (*tag != "Packages", *tag == "Operations"));
    let lead = words(&document["info"]["description"]);
    let example = format!("curl '{}/api/v1/packages?q=web+search&verdict=ready'", context.origin);
    let types = entries(&document["components"]["schemas"]).map(|(name, schema)| named_type(name, schema));
    let basics = [snippet("the example", &example), bullets("differences", CONVENTIONS.map(Html::text))];
    let body = [
        page_heading("API", lead, button_link("/api/v1/openapi.json", "OpenAPI document")),
        section("basics", "Basics", join(basics)),
        each(groups.into_iter().enumerate(), |(at, (tag, operations))| {
            section(&format!("group-{at}"), tag, bullets("rows folded", operations))
        }),
        section("types", "Types", bullets("rows folded", types)),
    ];
    Page::new("API", lead, join(body)).respond(context)
}

fn operation(method: &str, path: &str, details: &Value) -> Html {
    let parameters = items(&details["parameters"]).map(|parameter| {
        [code(words(&parameter["name"])), type_of(&parameter["schema"]), prose(words(&parameter["description"]))]
    });
    let contents = |of: &Value| {
        each(entries(&of["content"]), |(media_type, content)| cluster([type_of(&content["schema"]), muted(media_type)]))
    };
    let responses = entries(&details["responses"])
        .map(|(status, response)| [code(status), prose(words(&response["description"])), contents(response)]);
    let summary = [
        badge(if method == "get" { "good" } else { "info" }, &method.to_uppercase()),
        code(path),
        muted(words(&details["summary"])),
    ];
    let is_plain_read = method == "get" && !path.contains('{') && !path.contains("dump");
    let body = [
        maybe(details["description"].as_str(), paragraph),
        table("Parameters", &["Parameter", "Type", "Meaning"], parameters),
        facts("facts", [("Body", contents(&details["requestBody"]))]),
        table("Responses", &["Status", "Meaning", "Body"], responses),
        when(is_plain_read, || cluster([button_link(path, "Try it")])),
    ];
    disclosure(join(summary), join(body))
}

fn named_type(name: &str, schema: &Value) -> Html {
    let pieces = || items(&schema["allOf"]).chain([schema]);
    let included = each(pieces().filter(|piece| piece["$ref"].is_string()), |piece| {
        cluster([muted("All the fields of"), type_of(piece)])
    });
    let fields = pieces().flat_map(|piece| entries(&piece["properties"])).map(|(field, schema)| {
        let described =
            [schema].into_iter().chain(items(&schema["oneOf"])).find_map(|piece| piece["description"].as_str());
        [code(field), type_of(schema), prose(described.unwrap_or_default())]
    });
    // The id is inside, so that a link to it opens the fold.
    let body = markup! {
        <p id=format!("type-{name}")>{prose(words(&schema["description"]))}</p>
        {included}
        {when(schema["enum"].is_array(), || type_of(schema))}
        {table("Fields", &["Field", "Type", "Meaning"], fields)}
    };
    disclosure(code(name), body)
}

fn type_of(schema: &Value) -> Html {
    let either = |choices: Vec<Html>| {
        each(choices.into_iter().enumerate(), |(at, choice)| join([when(at > 0, || muted(" or ")), choice]))
    };
    let named = |kind: &Value| match words(kind) {
        "array" => join([muted("list of "), type_of(&schema["items"])]),
        "object" if schema["additionalProperties"].is_object() => {
            join([muted("map of "), type_of(&schema["additionalProperties"])])
        }
        "" => Html::text("any"),
        kind => Html::text(kind),
    };
    match (schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()), &schema["type"]) {
        (Some(name), _) => link(&format!("#type-{name}"), name),
        _ if schema["enum"].is_array() => cluster(items(&schema["enum"]).map(|value| code(words(value)))),
        _ if schema["oneOf"].is_array() => either(items(&schema["oneOf"]).map(type_of).collect()),
        (_, Value::Array(kinds)) => either(kinds.iter().map(named).collect()),
        (_, kind) => named(kind),
    }
}
