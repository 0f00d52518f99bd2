//! A manifest's fields in each of the shapes that authors give them, made bounded and printable.

use chrono::{DateTime, Datelike, Utc};
use itertools::Itertools;
use piprobe_npm::PI_PACKAGE;
use piprobe_shared::text;
use serde_json::Value;
use url::Url;

use crate::crawl::{KEYWORD, json::Object};

const MAX_KEYWORDS: usize = 100;
const MAX_MAINTAINERS: usize = 100;
const MAX_ADDRESS_BYTES: usize = 1000;
/// npm cuts the document's README at 65,536 characters, but not a version's own.
const MAX_README_CHARS: usize = 200_000;
const NO_README: &str = "ERROR: No README data found!";

/// A field that may be one item or a list.
fn items(object: &Object, key: &str) -> Vec<Value> {
    match object.get(key) {
        Some(Value::Array(items)) => items,
        one => one.into_iter().collect(),
    }
}

/// An item that is a string, or an object that has it under `key`.
fn string_or<'v>(item: &'v Value, key: &str) -> Option<&'v str> {
    item.as_str().or_else(|| item[key].as_str())
}

fn line(words: &str, max_chars: usize) -> Option<String> {
    Some(text::one_line(words, max_chars)).filter(|line| !line.is_empty())
}

/// `["a", "b"]` or `"a, b"`.
pub fn keywords(manifest: &Object) -> Vec<String> {
    let words: Vec<String> = match manifest.get("keywords") {
        Some(Value::String(words)) => words.split([',', ' ']).filter_map(|word| line(word, 100)).collect(),
        Some(Value::Array(words)) => words.iter().filter_map(|word| line(word.as_str()?, 100)).collect(),
        _ => Vec::new(),
    };
    let kept = words.into_iter().unique().enumerate().filter(|(place, word)| *place < MAX_KEYWORDS || word == KEYWORD);
    kept.map(|(_, word)| word).collect()
}

/// `"MIT"`, `{"type": "MIT"}`, or a list of either, also under `licenses`.
pub fn license(manifest: &Object) -> Option<String> {
    ["license", "licenses"].into_iter().find_map(|key| {
        let items = items(manifest, key);
        line(&items.iter().filter_map(|item| string_or(item, "type")).collect::<Vec<_>>().join(" OR "), 200)
    })
}

/// User names from `[{"name": "ann", "email": "…"}]` or `["ann <…>"]`, and never an address.
pub fn maintainers(object: &Object) -> Option<Vec<String>> {
    let user = |item: Value| line(string_or(&item, "name")?.split(['<', '(']).next()?, 100);
    let users = items(object, "maintainers").into_iter().filter_map(user).filter(|user| !user.contains('@'));
    Some(users.unique().take(MAX_MAINTAINERS).collect::<Vec<_>>()).filter(|users| !users.is_empty())
}

/// A message or `true`. `false` and `""` take a deprecation back.
pub fn deprecation(manifest: &Object) -> Option<String> {
    match manifest.get("deprecated")? {
        Value::Bool(true) => Some("No reason was given.".to_owned()),
        message => line(message.as_str()?, 500),
    }
}

/// A time within the years that both databases can store and order.
pub fn time(times: &Object, key: &str) -> Option<DateTime<Utc>> {
    times.get::<DateTime<Utc>>(key).filter(|time| (1970..=9999).contains(&time.year()))
}

pub fn readme(object: &Object) -> Option<String> {
    let markdown = object.text("readme").filter(|markdown| !["", NO_README].contains(&markdown.trim()))?;
    Some(text::printable(&text::clip(markdown.trim_start_matches('\u{feff}'), MAX_README_CHARS)))
}

/// The range asked of Pi as a peer, under its present scope or an earlier one, or in `engines`.
pub fn pi_range(manifest: &Object) -> Option<String> {
    let peers = manifest.object("peerDependencies").unwrap_or_default();
    let unscoped = PI_PACKAGE.trim_start_matches(|c| c != '/');
    let earlier_name = || peers.keys().filter(|name| name.ends_with(unscoped)).min();
    let as_peer = peers.text(PI_PACKAGE).or_else(|| peers.text(earlier_name()?));
    line(&as_peer.or_else(|| manifest.object("engines")?.text("pi"))?, 200)
}

/// The repository's web address, and the package's folder in it.
pub fn repository(manifest: &Object) -> (Option<String>, Option<String>) {
    let found = items(manifest, "repository").into_iter().find_map(|item| {
        let address = repository_address(string_or(&item, "url")?)?;
        Some((Some(address), item["directory"].as_str().and_then(|folder| line(folder, 300))))
    });
    found.unwrap_or_default()
}

/// From `git+https://host/a/b.git`, `git@host:a/b`, `ssh://git@host/a/b`, `gitlab:a/b` or `a/b`.
fn repository_address(spec: &str) -> Option<String> {
    let spec = spec.trim().trim_start_matches("git+");
    let address = match spec.split_once(':') {
        Some(("http" | "https", _)) => spec.to_owned(),
        Some(("git" | "ssh", rest)) => {
            let rest = rest.strip_prefix("//")?;
            let (host, path) = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest).split_once([':', '/'])?;
            let after_port = path.split_once('/').filter(|(port, _)| port.parse::<u16>().is_ok());
            format!("https://{host}/{}", after_port.filter(|(_, path)| path.contains('/')).map_or(path, |(_, p)| p))
        }
        Some(("github", path)) => format!("https://github.com/{path}"),
        Some(("gitlab", path)) => format!("https://gitlab.com/{path}"),
        Some(("bitbucket", path)) => format!("https://bitbucket.org/{path}"),
        Some((login, path)) => format!("https://{}/{path}", login.split_once('@')?.1),
        None => match spec.split_once('/')? {
            (first, _) if first.is_empty() || first.starts_with('.') => return None,
            (host, _) if host.contains('.') => format!("https://{spec}"),
            _ => format!("https://github.com/{spec}"),
        },
    };
    let mut url = web_address(&address)?;
    url.set_fragment(None);
    Some(url.as_str().trim_end_matches('/').trim_end_matches(".git").to_owned())
}

/// An http or https address, without any credentials that its author left in it.
pub fn web_address(address: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_username("").and(url.set_password(None)).ok()?;
    (url.as_str().len() <= MAX_ADDRESS_BYTES).then_some(url)
}
