//! The Atom feed.

use atom_syndication::{Category, Content, Entry, Feed, Link, Person, Text};
use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, TimeDelta, Utc};
use piprobe_store::{ChangePage, entity::change};

use super::ChangeSelection;
use crate::{
    http::{RequestContext, Result},
    ui::{each, parts::paragraph},
};

/// About half a day of the whole ecosystem.
const ENTRIES: u64 = 200;
/// HTTP dates count in seconds. A feed this fresh may yet get another entry with the same date.
const SETTLED: TimeDelta = TimeDelta::seconds(2);

/// Follow changes as an Atom feed
#[utoipa::path(get, path = "/feeds/changes.atom", tag = "Changes", params(ChangeSelection), responses(
    (status = 200, description = "The latest changes, newest first.", body = String, content_type = "application/atom+xml"),
    (status = 304, description = "Nothing is newer than `If-None-Match` or `If-Modified-Since`."),
))]
pub async fn get_feed(context: RequestContext, headers: HeaderMap) -> Result<Response> {
    let selection = ChangeSelection::from_params(&context.params)?;
    let (following, regressions_only) = (selection.following(), selection.regressions_only);
    let rows = context.app.store.changes(&selection.clone().filter(), ChangePage::Before(i64::MAX), ENTRIES).await?;
    let updated = rows.iter().map(|row| row.created_at).max().unwrap_or_default();

    let since = headers.get(header::IF_MODIFIED_SINCE).filter(|_| !headers.contains_key(header::IF_NONE_MATCH));
    let since = since.and_then(|since| DateTime::parse_from_rfc2822(since.to_str().ok()?).ok());
    if since.is_some_and(|since| updated.timestamp() <= since.timestamp()) {
        return Ok(StatusCode::NOT_MODIFIED.into_response());
    }
    let title =
        format!("piprobe: {} {}", if regressions_only { "regressions in" } else { "changes to" }, following.label());
    let own = format!("{}{}", context.origin, selection.link("/feeds/changes.atom"));
    let feed = Feed {
        title: Text::plain(title),
        updated: updated.into(),
        authors: vec![Person { name: "piprobe".to_owned(), ..Person::default() }],
        links: vec![
            link("self", own.clone()),
            link("alternate", format!("{}{}", context.origin, selection.link("/changes"))),
        ],
        id: own,
        entries: rows.iter().map(|row| entry(row, &context.origin)).collect(),
        ..Feed::default()
    };
    let modified = updated.min(Utc::now() - SETTLED).format("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let headers = [(header::CONTENT_TYPE, "application/atom+xml; charset=utf-8"), (header::LAST_MODIFIED, &modified)];
    // XML cannot hold these two characters, even escaped.
    Ok((headers, feed.to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_response())
}

fn entry(row: &change::Model, origin: &str) -> Entry {
    let change = &row.change;
    let html = each(change.details(), |line| paragraph(&line)).into_string();
    let terms = [change.kind.into(), change.cause.into()].into_iter().chain(change.regression.then_some("regression"));
    Entry {
        // The same in every feed and at every address. It includes the time, since a restore can reuse a change's number.
        id: format!("urn:piprobe:change:{}:{}", row.id, row.created_at.timestamp()),
        title: Text::plain(change.title()),
        updated: row.created_at.into(),
        links: vec![link("alternate", change.link(origin))],
        categories: terms.map(|term: &str| Category { term: term.to_owned(), ..Category::default() }).collect(),
        content: Some(Content { content_type: Some("html".to_owned()), value: Some(html), ..Content::default() }),
        ..Entry::default()
    }
}

fn link(rel: &str, href: String) -> Link {
    Link { rel: rel.to_owned(), href, ..Link::default() }
}
