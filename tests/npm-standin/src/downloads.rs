//! The downloads service's point counts, singly and in bulk.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use chrono::{Days, Utc};
use serde_json::{Value, json};

use crate::{
    Fault,
    http::{Call, error},
    world::World,
};

const MAX_BULK_NAMES: usize = 128;
const MAX_PATH_BYTES: usize = 12_000;
/// The counts end some days before today.
const LAG_DAYS: u64 = 3;

pub fn answer(world: &World, call: &Call) -> Response {
    let Some(rest) = call.path.strip_prefix("downloads/point/") else {
        return error(StatusCode::NOT_FOUND, "Not found");
    };
    let (period, names) = rest.split_once('/').unwrap_or((rest, ""));
    let days = match period {
        "last-day" => 1,
        "last-week" => 7,
        "last-month" => 30,
        "last-year" => 365,
        _ => return error(StatusCode::BAD_REQUEST, "invalid period specified"),
    };
    let end = Utc::now().date_naive() - Days::new(LAG_DAYS);
    let start = end - Days::new(days - 1);
    let count = |name: &str| {
        let monthly = world.find(name).filter(|document| document.unpublished_at.is_none())?.monthly_downloads?;
        Some(json!({"downloads": monthly * days / 30, "start": start, "end": end, "package": name}))
    };

    let names: Vec<_> = names.split(',').filter(|name| !name.is_empty()).collect();
    let forbidden = world.forbidden_pairs.iter().any(|pair| pair.iter().all(|name| names.contains(&name.as_str())));
    match names[..] {
        _ if forbidden => Fault::Status(403).response().unwrap_or_default(),
        _ if call.path.len() > MAX_PATH_BYTES => StatusCode::BAD_REQUEST.into_response(),
        [] => Json(json!({"downloads": 9_000_000_000 * days, "start": start, "end": end})).into_response(),
        [name] => match count(name) {
            Some(count) => Json(count).into_response(),
            None => error(StatusCode::NOT_FOUND, &format!("package {name} not found")),
        },
        _ if names.len() > MAX_BULK_NAMES => error(StatusCode::BAD_REQUEST, "exceeded max bulk size of 128"),
        _ if names.iter().any(|name| name.starts_with('@')) => {
            error(StatusCode::BAD_REQUEST, "scoped packages are not currently supported in bulk lookups")
        }
        _ => Json(names.iter().map(|name| (*name, count(name))).collect::<Value>()).into_response(),
    }
}
