//! The registry as an installer in the sandbox sees it.
//!
//! The installer can reach nothing else. It serves package documents and tarballs, and nothing else. Tokens are added
//! here, on the host.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
};

use bytes::Bytes;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use piprobe_npm::{Cause, Client, Failure};
use piprobe_shared::{PackageName, text};
use serde_json::{Value, json};
use url::Url;

use crate::{
    http::{Request, Response, Server, respond},
    packument::{Packument, download_tarball},
};

/// The port on the sandbox's own loopback.
pub const PORT: u16 = 4873;
/// A dependency that is withheld from pnpm is rewritten to this name and its index, which the proxy answers with 404.
const WITHHELD: &str = "piprobe-withheld-";

pub struct Proxy {
    client: Client,
    /// Whether to withhold dependencies that name a path or a URL. They must not enter pnpm's store, which probes share.
    withhold: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    documents: HashMap<PackageName, Packument>,
    tarballs: HashMap<String, Origin>,
    withheld: Vec<(String, String)>,
    log: ProxyLog,
}

#[derive(Clone)]
enum Origin {
    Preloaded(Bytes),
    Remote(Url),
}

#[derive(Default, Clone)]
pub struct ProxyLog {
    /// Git and URL dependencies in the tree, as `name: spec`.
    pub remote_dependencies: BTreeSet<String>,
    /// The first fault of the real registry. An install that fails after one says nothing about the package.
    pub outage: Option<String>,
}

fn tarball_path(name: &PackageName, version: &str) -> String {
    format!("/{name}/-/{}-{version}.tgz", name.as_str().rsplit('/').next().unwrap_or_default())
}

/// Whether a dependency's spec is a version, range or tag, perhaps behind an `npm:` alias.
fn is_from_registry(spec: &str) -> bool {
    let range = match spec.strip_prefix("npm:") {
        Some(alias) => match alias.parse::<piprobe_shared::PackageSpec>() {
            Ok(alias) => alias.wanted.unwrap_or_default(),
            Err(_) => return false,
        },
        None => spec.to_owned(),
    };
    let is_archive = [".tgz", ".gz", ".tar"].iter().any(|ending| range.ends_with(ending));
    !range.contains([':', '/', '\\']) && !range.starts_with('.') && !is_archive
}

fn is_remote(spec: &str) -> bool {
    !["file:", "link:", "workspace:", "catalog:", "portal:", "npm:", ".", "/", "~"]
        .iter()
        .any(|prefix| spec.starts_with(prefix))
}

impl Proxy {
    pub fn url() -> String {
        format!("http://127.0.0.1:{PORT}")
    }

    pub fn new(client: Client, withhold: bool) -> Self {
        Self { client, withhold, state: Mutex::default() }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding it")
    }

    /// Serves a package that is already downloaded or packed.
    pub fn preload(&self, name: &PackageName, version: &str, document: Packument, tarball: Bytes) {
        let mut state = self.state();
        state.documents.insert(name.clone(), document);
        state.tarballs.insert(tarball_path(name, version), Origin::Preloaded(tarball));
    }

    pub fn log(&self) -> ProxyLog {
        self.state().log.clone()
    }

    async fn document(&self, name: PackageName) -> anyhow::Result<Option<Bytes>> {
        if let Some(number) = name.as_str().strip_prefix(WITHHELD) {
            let mut state = self.state();
            let dependency = number.parse().ok().and_then(|number: usize| state.withheld.get(number).cloned());
            if let Some((name, spec)) = dependency.filter(|(_, spec)| is_remote(spec)) {
                state.log.remote_dependencies.insert(text::one_line(&format!("{name}: {spec}"), 200));
            }
            return Ok(None);
        }
        let preloaded = self.state().documents.get(&name).cloned();
        let mut document = match preloaded {
            Some(document) => document,
            None => match Packument::fetch(&self.client, &name).await? {
                Some(document) => document,
                None => return Ok(None),
            },
        };
        let mut state = self.state();
        for (version, manifest) in document.versions.iter_mut().filter(|(_, manifest)| manifest["dist"].is_object()) {
            let path = tarball_path(&name, version);
            let url = std::mem::replace(&mut manifest["dist"]["tarball"], json!(Self::url() + &path));
            if let Some(url) = url.as_str().and_then(|url| url.parse().ok()) {
                state.tarballs.entry(path).or_insert(Origin::Remote(url));
            }
            for field in ["dependencies", "optionalDependencies"].into_iter().filter(|_| self.withhold) {
                for (dependency, spec) in manifest.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten() {
                    if let Some(location) = spec.as_str().filter(|spec| !is_from_registry(spec)) {
                        state.withheld.push((dependency.clone(), location.to_owned()));
                        *spec = json!(format!("npm:{WITHHELD}{}@1", state.withheld.len() - 1));
                    }
                }
            }
        }
        drop(state);
        Ok(Some(serde_json::to_vec(&document)?.into()))
    }

    async fn tarball(&self, name: PackageName, path: &str) -> anyhow::Result<Option<Bytes>> {
        // A shrinkwrap file sends npm straight to a tarball.
        if !self.state().tarballs.contains_key(path) {
            self.document(name.clone()).await?;
        }
        let origin = self.state().tarballs.get(path).cloned();
        match origin {
            None => Ok(None),
            Some(Origin::Preloaded(bytes)) => Ok(Some(bytes)),
            Some(Origin::Remote(url)) => match download_tarball(&self.client, url).await {
                Ok(Some(bytes)) => Ok(Some(bytes)),
                Ok(None) => anyhow::bail!("the registry lists it and has no tarball"),
                Err(Failure { cause: Cause::TooLarge(mb), .. }) => anyhow::bail!("it is over {mb} MB"),
                Err(failure) => Err(failure.into_detail()),
            },
        }
    }
}

impl Server for Proxy {
    async fn answer(&self, request: Request) -> Response {
        let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
        let (name, file) = path.split_once("/-/").map_or((&*path, None), |(name, file)| (name, Some(file)));
        let (content_type, found) = match (request.method(), name.trim_start_matches('/').parse(), file) {
            (&Method::GET, Ok(name), None) => ("application/json", self.document(name).await),
            (&Method::GET, Ok(name), Some(_)) => ("application/octet-stream", self.tarball(name, &path).await),
            _ => ("", Ok(None)),
        };
        match found {
            Ok(Some(body)) => respond(StatusCode::OK, content_type, body),
            Ok(None) => respond(StatusCode::NOT_FOUND, "application/json", r#"{"error":"Not found"}"#),
            Err(error) => {
                self.state().log.outage.get_or_insert(format!("{}: {error:#}", text::one_line(&path[1..], 200)));
                respond(StatusCode::BAD_GATEWAY, "text/plain", "The registry failed.")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_versions_ranges_tags_and_aliases_come_from_the_registry() {
        for spec in ["1.0.0", "^1 || >=2", "latest", "", "npm:@a/b@~1"] {
            assert!(is_from_registry(spec), "{spec}");
        }
        for spec in
            ["file:/etc", "../x", "..", "x.tgz", "link:x", "npm:a@file:/etc", "acme/tools", "https://example.com/a.tgz"]
        {
            assert!(!is_from_registry(spec), "{spec}");
        }
        assert!(is_remote("github:acme/tools") && !is_remote("file:../x"));
    }
}
