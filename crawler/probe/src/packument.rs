//! Finding a release in a registry, and downloading it with its integrity checked.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use piprobe_npm::{Cause, Client, Failure};
use piprobe_shared::{PackageName, PackageSpec, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::Digest;
use url::Url;

use crate::ProbeError;

/// The largest document seen on npm is about 39 MB.
const MAX_PACKUMENT_MB: usize = 128;
pub const MAX_TARBALL_MB: usize = 256;
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8";

/// The part of a packument, the registry's document for a package, that an installer needs.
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

impl Packument {
    /// None when the registry has no such package.
    pub async fn fetch(client: &Client, name: &PackageName) -> anyhow::Result<Option<Self>> {
        let registry = client.registries.for_package(name);
        let url = registry.join(&name.escaped())?;
        let failed = || format!("cannot get {name} from the registry at {}", registry.origin().ascii_serialization());
        let body = match client.download(url, ABBREVIATED, MAX_PACKUMENT_MB).await {
            Ok(Some(body)) => Ok(body),
            Ok(None) => return Ok(None),
            Err(Failure { cause: Cause::TooLarge(mb), .. }) => Err(anyhow!("its document is over {mb} MB")),
            Err(failure) => Err(failure.into_detail()),
        };
        let parse = |body: Vec<u8>| serde_json::from_slice(&body).context("the answer is not a package document");
        let document: Self = body.and_then(parse).with_context(failed)?;
        ensure!(document.name.eq_ignore_ascii_case(name.as_str()), "{}: the answer is about something else", failed());
        Ok(Some(document))
    }

    /// Fetches the document, and picks the release that npm would.
    pub async fn resolve(client: &Client, spec: &PackageSpec) -> Result<(Self, Release), ProbeError> {
        let name = &spec.name;
        let Some(document) = Self::fetch(client, name).await? else {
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
    pub async fn download(&self, client: &Client) -> Result<Bytes, ProbeError> {
        let id = format!("{}@{}", self.name, self.version);
        match download_tarball(client, self.tarball.clone()).await {
            Ok(Some(bytes)) if has_integrity(&bytes, &self.integrity) => Ok(bytes),
            Ok(Some(_)) => Err(ProbeError::BadPackage(format!(
                "the tarball of {id} is corrupt: it does not match the registry's integrity hash"
            ))),
            Ok(None) => Err(ProbeError::NotFound(format!("the registry lists {id} and has no tarball for it"))),
            Err(Failure { cause: Cause::TooLarge(mb), .. }) => {
                Err(ProbeError::BadPackage(format!("the tarball of {id} is too large: the limit is {mb} MB")))
            }
            Err(failure) => Err(failure.into_detail().context(format!("cannot download {id}")).into()),
        }
    }
}

pub async fn download_tarball(client: &Client, url: Url) -> Result<Option<Bytes>, Failure> {
    Ok(client.download(url, "*/*", MAX_TARBALL_MB).await?.map(Bytes::from))
}

pub fn parse_manifest(bytes: &[u8]) -> anyhow::Result<Value> {
    let manifest: Value = serde_json::from_str(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'))
        .context("its package.json is not valid JSON")?;
    ensure!(manifest.is_object(), "its package.json is not an object");
    Ok(manifest)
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
