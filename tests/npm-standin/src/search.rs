//! The registry's search, with its window, its odd qualifiers and its unsteady pages.

use std::collections::BTreeSet;

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use chrono::Utc;
use serde_json::{Value, json};

use crate::{
    http::Call,
    world::{Document, World, timestamp},
};

const MAX_SIZE: usize = 250;
const DESCRIPTION_CHARS: usize = 255;

pub fn answer(world: &mut World, call: &Call) -> Response {
    let refuse = |message: &str, code: &str| {
        (StatusCode::BAD_REQUEST, Json(json!({"error": message, "code": code}))).into_response()
    };
    let Some(text) = call.query.get("text") else {
        return refuse("The 'text' parameter is required", "ERR_TEXT_MISSING");
    };
    if !(2..=64).contains(&text.chars().count()) {
        return refuse("The 'text' parameter must be between 2 and 64 characters", "ERR_TEXT_LENGTH");
    }
    let size = call.number("size").unwrap_or(20).min(MAX_SIZE);
    let from = call.number("from").filter(|from| *from <= world.settings.search_window).unwrap_or(0);

    world.searches_answered += 1;
    let turn = world.settings.unsteady_search.then_some(world.searches_answered);
    let on_turn = |every: usize| turn.is_some_and(|turn| turn.is_multiple_of(every));
    let matches = if on_turn(23) { Vec::new() } else { matches(world, text) };
    // Ranks shift between requests, so a later page repeats or skips up to three names.
    let start = turn.filter(|_| from > 0).map_or(from, |turn| (from + turn * 5 % 7).saturating_sub(3));
    let mut page: Vec<_> = matches.iter().skip(start).take(size).collect();
    if page.len() == MAX_SIZE && on_turn(5) {
        page.remove(MAX_SIZE / 2);
    }
    let overstated = turn.filter(|_| matches.len() > MAX_SIZE).map_or(0, |turn| turn % 4);
    let objects: Vec<_> = page.into_iter().filter_map(|id| row(*id, &world.documents[*id])).collect();
    Json(json!({"objects": objects, "total": matches.len() + overstated, "time": timestamp(Utc::now())}))
        .into_response()
}

/// The ids of the matching documents, best first.
pub fn matches(world: &World, text: &str) -> Vec<usize> {
    let mut terms = Vec::new();
    for word in text.split_whitespace() {
        match word.split_once(':') {
            // A comma means "and". `a+b` and `-b` are looked up as they stand, and so match nothing.
            Some(("keywords", list)) => terms.extend(list.split(',').map(|keyword| format!("keywords:{keyword}"))),
            Some(("maintainer", _)) => terms.push(word.to_owned()),
            // Beside those two, plain words and other qualifiers filter nothing.
            _ => {}
        }
    }
    let empty = BTreeSet::new();
    let mut lists: Vec<_> = terms.iter().map(|term| world.search_index.get(term).unwrap_or(&empty)).collect();
    lists.sort_by_key(|list| list.len());
    match lists.split_first() {
        Some((first, rest)) => first.iter().copied().filter(|id| rest.iter().all(|list| list.contains(id))).collect(),
        None => {
            let found = |document: &Document| document.name.contains(text) && document.is_searchable();
            (0..world.documents.len()).filter(|id| found(&world.documents[*id])).collect()
        }
    }
}

fn row(id: usize, document: &Document) -> Option<Value> {
    let latest = document.latest()?;
    let user = |name: &String| json!({"username": name, "email": format!("{name}@example.com")});
    let trusted_publisher = json!({"username": "GitHub Actions", "trustedPublisher": {"id": "github"}});
    let publisher = latest.maintainers.first().filter(|_| !id.is_multiple_of(4)).map_or(trusted_publisher, user);
    // Search shows 0 for many recent packages that the downloads service does know.
    let monthly = document.monthly_downloads.filter(|_| id % 6 != 5).unwrap_or(0);
    let dependents = if id.is_multiple_of(75) { json!(0) } else { json!((id % 3).to_string()) };
    let description = latest.description.as_ref().map(|text| text.chars().take(DESCRIPTION_CHARS).collect::<String>());
    Some(json!({
        "downloads": {"monthly": monthly, "weekly": monthly * 7 / 30},
        "dependents": dependents,
        "updated": timestamp(Utc::now()),
        "searchScore": 11.5,
        "package": {
            "name": document.name, "sanitized_name": document.name, "version": latest.version,
            "description": description, "keywords": latest.keywords, "date": timestamp(latest.published_at),
            "publisher": publisher, "maintainers": latest.maintainers.iter().map(user).collect::<Value>(), "links": {},
        },
        "score": {"final": 11.5, "detail": {"popularity": 1, "quality": 1, "maintenance": 1}},
        "flags": {"insecure": 0},
    }))
}
