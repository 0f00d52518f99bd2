//! The registry: packuments in both forms, single versions, tarballs and advisories.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use axum::{
    Json,
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use flate2::read::GzDecoder;
use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    http::{Call, error, json_bytes},
    search,
    world::{Document, Release, World, timestamp},
};

const ABBREVIATED: &str = "application/vnd.npm.install-v1+json";
const README_CHARS: usize = 65_536;
const INSTALL_FIELDS: &str = "name version deprecated dependencies optionalDependencies devDependencies \
    bundleDependencies peerDependencies peerDependenciesMeta bin directories dist engines os cpu";

pub fn answer(world: &mut World, call: &Call) -> Response {
    match call.path.as_str() {
        "-/v1/search" => return search::answer(world, call),
        "-/npm/v1/security/advisories/bulk" => return advisories(world, call),
        "" | "-/ping" => return json_bytes("{}"),
        _ => {}
    }
    let name_end = call.path.match_indices('/').nth(usize::from(call.path.starts_with('@')));
    let (name, rest) = call.path.split_at(name_end.map_or(call.path.len(), |(at, _)| at));
    let abbreviated = call.header(header::ACCEPT).is_some_and(|accept| accept.contains(ABBREVIATED));
    let found = match rest.trim_start_matches('/') {
        "" => packument(world, name, abbreviated).map(|body| conditional(call, body)),
        file if file.starts_with("-/") => world.find(name).and_then(|document| tarball(document, file)),
        _ if abbreviated => Some(StatusCode::NOT_ACCEPTABLE.into_response()),
        wanted => world.find(name).and_then(|document| version(document, wanted)),
    };
    found.unwrap_or_else(|| error(StatusCode::NOT_FOUND, "Not found"))
}

fn packument(world: &mut World, name: &str, abbreviated: bool) -> Option<Bytes> {
    let document = &mut world.documents[*world.ids.get(name)?];
    if let Some(stale) = document.stale.as_mut().filter(|stale| stale.reads > 0) {
        stale.reads -= 1;
        return stale.body.clone();
    }
    let abbreviated = abbreviated && document.verbatim.is_none() && !document.versions.is_empty();
    (!document.purged).then(|| if abbreviated { abbreviated_packument(document) } else { full_packument(document) })
}

fn conditional(call: &Call, body: Bytes) -> Response {
    let mut hasher = DefaultHasher::new();
    body.hash(&mut hasher);
    let etag = format!("W/\"{:016x}\"", hasher.finish());
    let unchanged = call.header(header::IF_NONE_MATCH) == Some(&etag);
    let response = if unchanged { StatusCode::NOT_MODIFIED.into_response() } else { json_bytes(body) };
    ([(header::ETAG, etag)], response).into_response()
}

fn tarball(document: &Document, file: &str) -> Option<Response> {
    let bare_name = document.name.rsplit('/').next()?;
    let release = document.versions.iter().find(|release| file == format!("-/{bare_name}-{}.tgz", release.version))?;
    Some(release.tarball.clone().into_response())
}

fn version(document: &Document, wanted: &str) -> Option<Response> {
    let wanted = dist_tags(document).get(wanted).copied().unwrap_or(wanted);
    let release = document.versions.iter().find(|release| release.version == wanted)?;
    Some(json_bytes(release.manifest.get().to_owned()))
}

fn dist_tags(document: &Document) -> BTreeMap<&str, &str> {
    let tagged = document.versions.iter().map(|release| (release.tag.as_str(), release.version.as_str()));
    tagged.chain(document.latest().map(|latest| ("latest", latest.version.as_str()))).collect()
}

#[derive(Serialize)]
struct Packument<'a> {
    _id: &'a str,
    _rev: String,
    name: &'a str,
    time: Map<String, Value>,
    #[serde(flatten)]
    published: Option<Published<'a>>,
}

/// The part that an unpublished package's stub lacks.
#[derive(Serialize)]
struct Published<'a> {
    #[serde(rename = "dist-tags")]
    dist_tags: BTreeMap<&'a str, &'a str>,
    versions: BTreeMap<&'a str, &'a RawValue>,
    maintainers: Vec<Value>,
    description: Option<&'a str>,
    keywords: &'a [String],
    readme: String,
}

pub fn full_packument(document: &Document) -> Bytes {
    if let Some(body) = &document.verbatim {
        return body.clone();
    }
    let ends = [("created", document.times.first()), ("modified", document.times.last())];
    let ends = ends.into_iter().filter_map(|(key, entry)| Some((key.to_owned(), entry?.1)));
    let mut time: Map<_, _> = ends.chain(document.times.clone()).map(|(key, at)| (key, timestamp(at).into())).collect();
    if let Some(at) = document.unpublished_at {
        let versions: Vec<_> = document.times.iter().map(|(version, _)| version).collect();
        time.insert("unpublished".to_owned(), json!({"time": timestamp(at), "versions": versions}));
    }
    let published = document.latest().zip(document.versions.last()).map(|(latest, newest)| Published {
        dist_tags: dist_tags(document),
        versions: document.versions.iter().map(|release| (release.version.as_str(), &*release.manifest)).collect(),
        maintainers: newest
            .maintainers
            .iter()
            .map(|u| json!({"name": u, "email": format!("{u}@example.com")}))
            .collect(),
        description: latest.description.as_deref(),
        keywords: &latest.keywords,
        readme: newest.readme.as_deref().unwrap_or("ERROR: No README data found!").chars().take(README_CHARS).collect(),
    });
    let packument = Packument { _id: &document.name, _rev: document.rev(), name: &document.name, time, published };
    serde_json::to_vec(&packument).expect("a packument serializes").into()
}

fn abbreviated_packument(document: &Document) -> Bytes {
    let abbreviate = |release: &Release| {
        let manifest = release.manifest();
        let kept = INSTALL_FIELDS.split(' ').filter_map(|field| Some((field, manifest.get(field)?.clone())));
        let mut short: Value = kept.collect();
        if ["preinstall", "install", "postinstall"].iter().any(|script| manifest["scripts"][script].is_string()) {
            short["hasInstallScript"] = true.into();
        }
        (release.version.clone(), short)
    };
    let packument = json!({
        "name": document.name,
        "modified": document.times.last().map(|(_, at)| timestamp(*at)),
        "dist-tags": dist_tags(document),
        "versions": document.versions.iter().map(abbreviate).collect::<Value>(),
    });
    packument.to_string().into()
}

fn advisories(world: &World, call: &Call) -> Response {
    let asked: Result<BTreeMap<String, Vec<semver::Version>>, _> = match call.header(header::CONTENT_ENCODING) {
        Some("gzip") => serde_json::from_reader(GzDecoder::new(&call.body[..])),
        _ => serde_json::from_slice(&call.body),
    };
    let Ok(asked) = asked else {
        let body = json!({"statusCode": 400, "error": "Bad Request", "message": "Invalid request payload input"});
        return (StatusCode::BAD_REQUEST, Json(body)).into_response();
    };
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (name, advisory) in &world.advisories {
        let range = advisory["vulnerable_versions"].as_str().unwrap_or_default().replace(" <", ", <");
        let range = semver::VersionReq::parse(&range).expect("an advisory needs a simple range");
        if asked.get(name).is_some_and(|versions| versions.iter().any(|version| range.matches(version))) {
            found.entry(name).or_default().push(advisory);
        }
    }
    Json(found).into_response()
}
