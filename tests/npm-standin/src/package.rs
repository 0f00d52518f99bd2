//! Describing one version of a package, and packing it as `npm publish` would.

use std::{collections::BTreeMap, fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json, value::to_raw_value};
use sha1::Sha1;
use sha2::{Digest, Sha512};

use crate::world::Release;

/// npm stamps every file in a tarball with this time.
const PACKED_AT: u64 = 499_162_500;

#[derive(Debug, Clone)]
pub struct Package {
    manifest: Value,
    files: BTreeMap<String, Vec<u8>>,
    maintainers: Vec<String>,
    tag: String,
    published_at: Option<DateTime<Utc>>,
    monthly_downloads: Option<u64>,
    searchable: bool,
    provenance: bool,
}

impl Package {
    /// A Pi package whose one extension, `index.ts`, does nothing. Replace that file to give it behaviour.
    pub fn new(name: &str, version: &str) -> Self {
        Self::library(name, version)
            .keywords(["pi-package"])
            .set("pi", json!({"extensions": ["./index.ts"]}))
            .file("index.ts", "export default function () {}\n")
    }

    /// A package with no files and no sign of being for Pi.
    pub fn library(name: &str, version: &str) -> Self {
        Self::with_manifest(json!({"name": name, "version": version}))
    }

    /// Every file in a folder that has a `package.json`.
    pub fn from_folder(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref();
        let read = |path: &Path| fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let manifest = serde_json::from_slice(&read(&folder.join("package.json"))).expect("package.json is not JSON");
        let mut package = Self::with_manifest(manifest);
        for entry in walkdir::WalkDir::new(folder) {
            let entry = entry.expect("the folder should be readable");
            let path = entry.path().strip_prefix(folder).expect("a walk stays inside its folder");
            if entry.file_type().is_file() && path != Path::new("package.json") {
                package = package.file(&path.to_string_lossy(), read(entry.path()));
            }
        }
        package
    }

    fn with_manifest(manifest: Value) -> Self {
        Self {
            manifest,
            files: BTreeMap::new(),
            maintainers: vec!["ann".to_owned()],
            tag: "latest".to_owned(),
            published_at: None,
            monthly_downloads: None,
            searchable: true,
            provenance: false,
        }
    }

    /// Sets a field of `package.json`, `name` and `version` included.
    pub fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.manifest[field] = value.into();
        self
    }

    pub fn keywords<S: Into<Value>>(self, keywords: impl IntoIterator<Item = S>) -> Self {
        self.set("keywords", keywords.into_iter().collect::<Value>())
    }

    pub fn dependency(mut self, name: &str, range: &str) -> Self {
        self.manifest["dependencies"][name] = range.into();
        self
    }

    /// Adds or replaces a file. `README.md` also becomes the packument's `readme`.
    pub fn file(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), contents.into());
        self
    }

    pub fn maintainers<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { maintainers: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The dist-tag to publish under, in place of `latest`.
    pub fn tag(self, tag: &str) -> Self {
        Self { tag: tag.to_owned(), ..self }
    }

    pub fn published_at(self, time: DateTime<Utc>) -> Self {
        Self { published_at: Some(time), ..self }
    }

    /// Without this, the downloads service does not know a new name.
    pub fn downloads(self, monthly: u64) -> Self {
        Self { monthly_downloads: Some(monthly), ..self }
    }

    /// Search has not indexed it yet.
    pub fn unsearchable(self) -> Self {
        Self { searchable: false, ..self }
    }

    pub fn with_provenance(self) -> Self {
        Self { provenance: true, ..self }
    }

    pub(crate) fn pack(mut self, registry_url: &str) -> Release {
        let field = |name: &str| self.manifest[name].as_str().expect("a package needs a name and a version").to_owned();
        let (name, version) = (field("name"), field("version"));
        self.files.insert("package.json".to_owned(), self.manifest.to_string().into_bytes());
        let tarball = tarball(&self.files).expect("packing in memory should work");

        let bare_name = name.rsplit('/').next().unwrap_or(&name);
        let mut manifest = self.manifest;
        manifest["_id"] = format!("{name}@{version}").into();
        manifest["dist"] = json!({
            "tarball": format!("{registry_url}{name}/-/{bare_name}-{version}.tgz"),
            "shasum": hex::encode(Sha1::digest(&tarball)),
            "integrity": format!("sha512-{}", STANDARD.encode(Sha512::digest(&tarball))),
            "fileCount": self.files.len(),
            "unpackedSize": self.files.values().map(Vec::len).sum::<usize>(),
        });
        if self.provenance {
            manifest["dist"]["attestations"] = json!({
                "url": format!("{registry_url}-/npm/v1/attestations/{name}@{version}"),
                "provenance": {"predicateType": "https://slsa.dev/provenance/v1"},
            });
        }
        let keywords = match &manifest["keywords"] {
            Value::Array(list) => list.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            Value::String(words) => words.split([',', ' ']).filter(|w| !w.is_empty()).map(str::to_owned).collect(),
            _ => Vec::new(),
        };
        Release {
            description: manifest["description"].as_str().map(str::to_owned),
            readme: self.files.get("README.md").map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
            manifest: to_raw_value(&manifest).expect("a JSON value serializes"),
            published_at: self.published_at.unwrap_or_else(Utc::now),
            maintainers: self.maintainers,
            tag: self.tag,
            monthly_downloads: self.monthly_downloads,
            searchable: self.searchable,
            deprecated: false,
            name,
            version,
            keywords,
            tarball,
        }
    }
}

fn tarball(files: &BTreeMap<String, Vec<u8>>) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        header.set_mode(if contents.starts_with(b"#!") { 0o755 } else { 0o644 });
        header.set_mtime(PACKED_AT);
        archive.append_data(&mut header, format!("package/{path}"), contents.as_slice())?;
    }
    archive.into_inner()?.finish()
}
