//! From the registry's document for a package to what the catalog stores. No I/O.
//!
//! ```json
//! {"name": "pi-demo", "_rev": "7-ab", "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2026-09-01T10:00:00.000Z"},
//!  "maintainers": [{"name": "ann"}], "readme": "…", "versions": {"1.0.0": {"keywords": ["pi-package"], "pi": {}}}}
//! ```

mod fields;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use piprobe_judge::classify::{Evidence, classify};
use piprobe_shared::{PackageName, text};
use piprobe_store::{
    Metadata, Release,
    crawl::{Answer, Listing},
};
use semver::Version;

pub use fields::{keywords, web_address};

use super::{KEYWORD, json::Object};

/// The only version of a first release that still awaits its author's approval.
const STAGED_PLACEHOLDER: &str = "0.0.0-stage";
const MAX_VERSION_BYTES: usize = 256;

/// The document's `_rev` and its meaning, or `None` when it is not this package's document.
pub fn parse(name: &PackageName, body: &str) -> Option<(Option<String>, Answer)> {
    let document = Object::parse(body)?;
    if document.text("name").or_else(|| document.text("_id")).is_some_and(|own| own != name.as_str()) {
        return None;
    }
    let versions = document.object("versions").unwrap_or_default();
    let time = document.object("time").unwrap_or_default();
    let releases = releases(&versions, &time);

    let answer = match latest(&document, &releases) {
        Some(latest) if latest.version == STAGED_PLACEHOLDER => Answer::NotFound,
        Some(latest) => {
            let manifest = versions.object(&latest.version)?;
            let listing = listing(name, &document, &manifest, latest.clone(), releases);
            if is_security_holder(&listing) {
                let releases =
                    listing.releases.into_iter().map(|release| Release { removed: true, ..release }).collect();
                Answer::Unpublished { at: listing.latest.published_at, security_hold: true, releases }
            } else {
                Answer::Published(Box::new(listing))
            }
        }
        // Only the stub's marker means unpublished. A document that is merely empty may be a fault.
        None => Answer::Unpublished { at: time.object("unpublished")?.get("time"), security_hold: false, releases },
    };
    Some((document.text("_rev").map(|rev| text::one_line(&rev, 100)), answer))
}

/// The number before the dash in a `_rev`, which rises with each change.
pub fn generation(rev: &str) -> Option<i64> {
    rev.split_once('-')?.0.parse().ok()
}

/// Every version that is or was served, in order.
fn releases(versions: &Object, time: &Object) -> Vec<Release> {
    let names = versions.keys().chain(time.keys()).filter(|name| name.len() <= MAX_VERSION_BYTES);
    let ordered: BTreeSet<_> = names.filter_map(|name| Some((Version::parse(name).ok()?, name))).collect();
    let release = |(_, version): (_, &str)| {
        let manifest = versions.object(version);
        let attestations = manifest.as_ref().and_then(|manifest| manifest.object("dist")?.object("attestations"));
        Release {
            version: version.to_owned(),
            published_at: fields::time(time, version),
            deprecated: manifest.as_ref().and_then(fields::deprecation),
            provenance: attestations.is_some_and(|attestations| attestations.object("provenance").is_some()),
            removed: manifest.is_none(),
        }
    };
    ordered.into_iter().map(release).collect()
}

/// What `npm install` would take: the `latest` tag or, when that names nothing, the highest version.
fn latest<'r>(document: &Object, releases: &'r [Release]) -> Option<&'r Release> {
    let tagged = document.object("dist-tags").and_then(|tags| tags.text("latest"));
    let served = || releases.iter().rev().filter(|release| !release.removed);
    served()
        .find(|release| Some(&release.version) == tagged.as_ref())
        .or_else(|| served().find(|release| !release.version.contains('-')))
        .or_else(|| served().next())
}

fn listing(name: &PackageName, document: &Object, manifest: &Object, latest: Release, all: Vec<Release>) -> Listing {
    let keywords = fields::keywords(manifest);
    let description = text::one_line(&manifest.text("description").unwrap_or_default(), 1000);
    let readme = fields::readme(manifest).or_else(|| fields::readme(document));
    let (repository, repository_directory) = fields::repository(manifest);
    let use_cases = classify(&Evidence {
        name: name.as_str(),
        description: &description,
        keywords: keywords.iter().map(String::as_str).collect(),
        readme: readme.as_deref().unwrap_or_default(),
        ..Evidence::default()
    });
    let metadata = Metadata {
        license: fields::license(manifest),
        homepage: manifest.text("homepage").as_deref().and_then(fields::web_address).map(String::from),
        // A version's own list dates from its publishing.
        maintainers: fields::maintainers(document).or_else(|| fields::maintainers(manifest)).unwrap_or_default(),
        pi_range: fields::pi_range(manifest),
        description,
        keywords,
        repository,
        repository_directory,
        use_cases,
    };
    let is_pi = metadata.keywords.iter().any(|keyword| keyword == KEYWORD) || manifest.object("pi").is_some();
    Listing { latest, is_pi, metadata, readme, releases: all }
}

/// npm marks its placeholder in no other way, and any one of these signs can be an ordinary package's.
fn is_security_holder(listing: &Listing) -> bool {
    listing.latest.version.ends_with("-security")
        && listing.metadata.repository.as_ref().is_some_and(|address| address.ends_with("/npm/security-holder"))
        && listing.metadata.maintainers.iter().any(|user| user == "npm")
}
