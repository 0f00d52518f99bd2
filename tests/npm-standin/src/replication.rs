//! The replication service: the head, the `_changes` feed and `_all_docs`.

use std::ops::Bound;

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    http::{Call, error},
    world::World,
};

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 10_000;
const REFUSED_PARAMETERS: [&str; 7] = ["include_docs", "feed", "heartbeat", "timeout", "style", "filter", "skip"];

pub fn answer(world: &World, call: &Call) -> Response {
    let limit = call.number("limit").unwrap_or(DEFAULT_LIMIT);
    let refused = REFUSED_PARAMETERS.iter().any(|parameter| call.query.contains_key(*parameter));
    let body = match call.path.strip_prefix("registry").unwrap_or(&call.path).trim_start_matches('/') {
        _ if refused || limit > MAX_LIMIT => None,
        "" => Some(json!({"db_name": "registry", "doc_count": world.ids.len(), "update_seq": world.head})),
        "_changes" => changes(world, call, limit),
        "_all_docs" => all_docs(world, call, limit),
        _ => return error(StatusCode::NOT_FOUND, "Not found"),
    };
    body.map_or_else(|| error(StatusCode::BAD_REQUEST, "Bad Request"), |body| Json(body).into_response())
}

fn changes(world: &World, call: &Call, limit: usize) -> Option<Value> {
    let since: u64 = call.query.get("since").map_or(Some(0), |since| since.parse().ok())?;
    let rows: Vec<_> = match call.query.get("descending").map(String::as_str) {
        Some("true") => world.feed.iter().rev().take(limit).collect(),
        _ => world.feed.range((Bound::Excluded(since), Bound::Unbounded)).take(limit).collect(),
    };
    let results = rows.iter().map(|(seq, id)| {
        let document = &world.documents[**id];
        let mut row = json!({"seq": seq, "id": document.name, "changes": [{"rev": document.rev()}]});
        if document.unpublished_at.is_some() {
            row["deleted"] = true.into();
        }
        row
    });
    Some(json!({"results": results.collect::<Value>(), "last_seq": rows.last().map_or(since, |(seq, _)| **seq)}))
}

fn all_docs(world: &World, call: &Call, limit: usize) -> Option<Value> {
    // Keys are JSON strings, quotes included.
    let key = |parameter: &str| call.query.get(parameter).map(|key| serde_json::from_str::<String>(key)).transpose();
    let (start, end) = (key("startkey").ok()?.unwrap_or_default(), key("endkey").ok()?);
    let rows = world
        .ids
        .range(start..)
        .take_while(|(name, _)| end.as_ref().is_none_or(|end| *name <= end))
        .map(|(_, id)| &world.documents[*id])
        .filter(|document| document.unpublished_at.is_none())
        .take(limit)
        .map(|document| json!({"id": document.name, "key": document.name, "value": {"rev": document.rev()}}));
    Some(json!({"total_rows": world.ids.len(), "rows": rows.collect::<Value>()}))
}
