//! Finding a release in a registry, and downloading it with its integrity checked.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use piprobe_shared::{PackageName, PackageSpec, text};
use reqwest::{RequestBuilder, StatusCode, header::ACCEPT};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::Digest;
use url::Url;

use super::Registries;
use crate::ProbeError;

/// The largest document seen on npm is about 39 MB.
const MAX_PACKUMENT_BYTES: usize = 128 << 20;
pub const MAX_TARBALL_BYTES: usize = 256 << 20;
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8";
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(2)];

/// The part of a package's document that an installer needs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Packument {
    pub name: String,
    #[serde(rename = "dist-tags")]
    pub tags: BTreeMap<String, Value>,
    pub versions: Map<String, Value>,
}

#[derive(Debug, Clone)]
pub struct Release {
    pub name: PackageName,
    pub version: String,
    pub tarball: Url,
    /// One or more hashes in Subresource Integrity form.
    pub integrity: String,
}

pub enum Body {
    Found(Bytes),
    Missing,
    TooLarge,
}

/// Downloads at most `max_bytes`, and tries again after a fault that may pass.
pub async fn download(request: impl Fn() -> RequestBuilder, max_bytes: usize) -> anyhow::Result<Body> {
    let attempt = || async {
        let response = request().send().await?;
        if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(Body::Missing);
        }
        let mut response = response.error_for_status()?;
        if response.content_length().is_some_and(|length| length > max_bytes as u64) {
            return Ok(Body::TooLarge);
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > max_bytes {
                return Ok(Body::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        reqwest::Result::Ok(Body::Found(body.into()))
    };
    let mut delays = RETRY_DELAYS.into_iter();
    loop {
        let error = match attempt().await {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        let refused =
            error.status().is_some_and(|status| status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS);
        match delays.next().filter(|_| !refused) {
            Some(delay) => tokio::time::sleep(delay).await,
            None => return Err(error.without_url().into()),
        }
    }
}

impl Packument {
    /// None when the registry has no such package.
    pub async fn fetch(registries: &Registries, name: &PackageName) -> anyhow::Result<Option<Self>> {
        let registry = registries.for_package(name);
        let url = registry.join(&name.escaped())?;
        let failed = || format!("cannot get {name} from the registry at {}", registry.origin().ascii_serialization());
        let request = || registries.get(url.clone()).header(ACCEPT, ABBREVIATED);
        match download(request, MAX_PACKUMENT_BYTES).await.with_context(failed)? {
            Body::Found(body) => {
                let document: Self = serde_json::from_slice(&body)
                    .context("the answer is not a package document")
                    .with_context(failed)?;
                anyhow::ensure!(
                    document.name.eq_ignore_ascii_case(name.as_str()),
                    "{}: the answer is about something else",
                    failed()
                );
                Ok(Some(document))
            }
            Body::Missing => Ok(None),
            Body::TooLarge => {
                Err(anyhow!("its document is over {} MB", MAX_PACKUMENT_BYTES >> 20)).with_context(failed)
            }
        }
    }

    /// Fetches the document, and picks the release that npm would.
    pub async fn resolve(registries: &Registries, spec: &PackageSpec) -> Result<(Self, Release), ProbeError> {
        let name = &spec.name;
        let Some(document) = Self::fetch(registries, name).await? else {
            return Err(ProbeError::NotFound(format!("{name} was not found in this registry. Check the spelling.")));
        };
        let Some(version) = document.pick(spec) else {
            let wanted = text::one_line(spec.wanted.as_deref().unwrap_or("latest"), 60);
            return Err(ProbeError::NotFound(match document.tags.get("latest").and_then(Value::as_str) {
                Some(latest) => format!("{name} has no version {wanted} in this registry. The latest is {latest}."),
                None => format!("{name} has no published version in this registry."),
            }));
        };
        let dist = &document.versions[&version]["dist"];
        let sha1 = || Some(format!("sha1-{}", BASE64_STANDARD.encode(hex::decode(dist["shasum"].as_str()?).ok()?)));
        let tarball = dist["tarball"].as_str().and_then(|url| url.parse().ok());
        let Some((tarball, integrity)) = tarball.zip(dist["integrity"].as_str().map(str::to_owned).or_else(sha1))
        else {
            return Err(ProbeError::BadPackage(format!("the registry gives no tarball and hash for {name}@{version}")));
        };
        Ok((document, Release { name: name.clone(), version, tarball, integrity }))
    }

    fn pick(&self, spec: &PackageSpec) -> Option<String> {
        let listed = |version: String| self.versions.contains_key(&version).then_some(version);
        let tagged = |tag: &str| listed(self.tags.get(tag)?.as_str()?.to_owned());
        if let Some(exact) = spec.exact_version() {
            return listed(exact.to_string());
        }
        if let Some(version) = tagged(spec.wanted.as_deref().unwrap_or("latest")) {
            return Some(version);
        }
        let range = nodejs_semver::Range::parse(spec.wanted.as_deref().unwrap_or("*")).ok()?;
        let fitting =
            |version: &str| nodejs_semver::Version::parse(version).ok().filter(|version| range.satisfies(version));
        let newest = || self.versions.keys().filter_map(|v| Some((fitting(v)?, v))).max().map(|(_, v)| v.clone());
        tagged("latest").filter(|latest| fitting(latest).is_some()).or_else(newest)
    }
}

impl Release {
    pub async fn download(&self, registries: &Registries) -> Result<Bytes, ProbeError> {
        let id = format!("{}@{}", self.name, self.version);
        let body = download(|| registries.get(self.tarball.clone()), MAX_TARBALL_BYTES).await;
        match body.with_context(|| format!("cannot download {id}"))? {
            Body::Found(bytes) if has_integrity(&bytes, &self.integrity) => Ok(bytes),
            Body::Found(_) => Err(ProbeError::BadPackage(format!(
                "the tarball of {id} is corrupt: it does not match the registry's integrity hash"
            ))),
            Body::Missing => Err(ProbeError::NotFound(format!("the registry lists {id} and has no tarball for it"))),
            Body::TooLarge => Err(ProbeError::BadPackage(format!(
                "the tarball of {id} is too large: the limit is {} MB",
                MAX_TARBALL_BYTES >> 20
            ))),
        }
    }
}

pub fn integrity_of(bytes: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(sha2::Sha512::digest(bytes)))
}

/// Checks the strongest hash in a list such as `sha1-… sha512-…`.
fn has_integrity(bytes: &[u8], integrity: &str) -> bool {
    let listed =
        |prefix| integrity.split_whitespace().find_map(|hash| BASE64_STANDARD.decode(hash.strip_prefix(prefix)?).ok());
    (listed("sha512-").map(|hash| hash == sha2::Sha512::digest(bytes)[..]))
        .or_else(|| listed("sha256-").map(|hash| hash == sha2::Sha256::digest(bytes)[..]))
        .or_else(|| listed("sha1-").map(|hash| hash == sha1::Sha1::digest(bytes)[..]))
        .unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn versions_are_picked_by_npms_rules() {
        let versions = json!({"1.0.0": {}, "1.2.0": {}, "1.3.0": {}, "2.0.0-beta.1": {}});
        let document = json!({"dist-tags": {"latest": "1.2.0", "next": "2.0.0-beta.1"}, "versions": versions});
        let document: Packument = serde_json::from_value(document).unwrap();
        let pick = |spec: &str| document.pick(&spec.parse().unwrap());
        assert_eq!(pick("a").unwrap(), "1.2.0");
        assert_eq!(pick("a@^1").unwrap(), "1.2.0");
        assert_eq!(pick("a@>1.2").unwrap(), "1.3.0");
        assert_eq!(pick("a@1.0").unwrap(), "1.0.0");
        assert_eq!(pick("a@next").unwrap(), "2.0.0-beta.1");
        assert_eq!(pick("a@1.1.0"), None);
        assert_eq!(pick("a@nightly"), None);
    }

    #[test]
    fn a_weak_hash_cannot_vouch_for_a_strong_one() {
        let sha1 = format!("sha1-{}", BASE64_STANDARD.encode(sha1::Sha1::digest(b"a")));
        assert!(has_integrity(b"a", &sha1));
        assert!(!has_integrity(b"a", &format!("{sha1} {}", integrity_of(b"b"))));
        assert!(!has_integrity(b"a", "md5-AAAA"));
    }
}
