//! What the three services know: documents, the search index and the feed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use axum::body::Bytes;
use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{Settings, gate::Gate};

/// Near npm's own numbering, so that a follower's look-back does not reach the start.
const FIRST_SEQ: u64 = 140_000_000;

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// One published version.
pub struct Release {
    pub name: String,
    pub version: String,
    pub manifest: Box<RawValue>,
    pub tarball: Vec<u8>,
    pub description: Option<String>,
    pub keywords: Vec<String>,
    pub maintainers: Vec<String>,
    pub readme: Option<String>,
    pub tag: String,
    pub published_at: DateTime<Utc>,
    pub monthly_downloads: Option<u64>,
    pub searchable: bool,
    pub deprecated: bool,
}

impl Release {
    pub fn manifest(&self) -> Value {
        serde_json::from_str(self.manifest.get()).expect("a stored manifest is JSON")
    }

    pub fn deprecate(&mut self, message: &Value) {
        let mut manifest = self.manifest();
        manifest["deprecated"] = message.clone();
        self.manifest = to_raw_value(&manifest).expect("a JSON value serializes");
        self.deprecated = message != false && message != "";
    }
}

/// An earlier packument that a cache still serves; `None` when the name was unknown.
pub struct Stale {
    pub body: Option<Bytes>,
    pub reads: usize,
}

#[derive(Default)]
pub struct Document {
    pub name: String,
    pub revision: u32,
    pub seq: Option<u64>,
    /// In order of publishing.
    pub versions: Vec<Release>,
    /// Every version ever published, removed ones included.
    pub times: Vec<(String, DateTime<Utc>)>,
    pub unpublished_at: Option<DateTime<Utc>>,
    pub purged: bool,
    pub monthly_downloads: Option<u64>,
    pub verbatim: Option<Bytes>,
    pub stale: Option<Stale>,
}

impl Document {
    /// A first release is `latest` whatever its tag.
    pub fn latest(&self) -> Option<&Release> {
        self.versions.iter().rfind(|release| release.tag == "latest").or(self.versions.first())
    }

    pub fn rev(&self) -> String {
        format!("{}-{:08x}", self.revision, self.revision.wrapping_mul(0x9e37_79b9))
    }

    pub fn unpublish(&mut self) {
        self.versions.clear();
        self.unpublished_at = Some(Utc::now());
    }

    pub fn remove_version(&mut self, version: &str) {
        self.versions.retain(|release| release.version != version);
    }

    pub fn is_searchable(&self) -> bool {
        self.latest().is_some_and(|latest| latest.searchable && !latest.deprecated)
    }

    /// The qualifiers under which search finds this document.
    fn search_terms(&self) -> Vec<String> {
        let Some(latest) = self.latest().filter(|_| self.is_searchable()) else {
            return Vec::new();
        };
        let keywords = latest.keywords.iter().map(|keyword| format!("keywords:{keyword}"));
        keywords.chain(latest.maintainers.iter().map(|user| format!("maintainer:{user}"))).collect()
    }
}

pub struct World {
    pub settings: Settings,
    pub gate: Gate,
    /// A document's place here is its id, and its rank in search: new packages come last.
    pub documents: Vec<Document>,
    pub ids: BTreeMap<String, usize>,
    pub search_index: HashMap<String, BTreeSet<usize>>,
    pub searches_answered: usize,
    /// Each document's one row, by sequence number.
    pub feed: BTreeMap<u64, usize>,
    pub head: u64,
    pub advisories: Vec<(String, Value)>,
    pub forbidden_pairs: Vec<[String; 2]>,
}

impl World {
    pub fn new(settings: Settings) -> Self {
        Self {
            gate: Gate::new(&settings),
            settings,
            documents: Vec::new(),
            ids: BTreeMap::new(),
            search_index: HashMap::new(),
            searches_answered: 0,
            feed: BTreeMap::new(),
            head: FIRST_SEQ,
            advisories: Vec::new(),
            forbidden_pairs: Vec::new(),
        }
    }

    pub fn find(&self, name: &str) -> Option<&Document> {
        self.ids.get(name).map(|id| &self.documents[*id]).filter(|document| !document.purged)
    }

    pub fn publish(&mut self, release: Release) -> &mut Document {
        let name = release.name.clone();
        let id = *self.ids.entry(name.clone()).or_insert(self.documents.len());
        if id == self.documents.len() {
            self.documents.push(Document { name: name.clone(), ..Document::default() });
        }
        self.change(&name, |document| {
            (document.unpublished_at, document.purged, document.verbatim) = (None, false, None);
            document.monthly_downloads = release.monthly_downloads.or(document.monthly_downloads);
            document.times.retain(|(version, _)| *version != release.version);
            document.times.push((release.version.clone(), release.published_at));
            document.remove_version(&release.version);
            document.versions.reserve_exact(1);
            document.versions.push(release);
        });
        &mut self.documents[id]
    }

    /// Edits a document, and moves its feed row to the head.
    pub fn change(&mut self, name: &str, edit: impl FnOnce(&mut Document)) {
        let id = self.edit(name, edit);
        self.documents[id].revision += 1;
        // npm's numbering has gaps.
        self.head += 2 + self.head % 5;
        self.place_row(id, self.head);
    }

    /// Edits a document with no sign of it in the feed.
    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Document)) -> usize {
        let id = *self.ids.get(name).unwrap_or_else(|| panic!("{name} was never published"));
        for term in self.documents[id].search_terms() {
            self.search_index.entry(term).or_default().remove(&id);
        }
        edit(&mut self.documents[id]);
        for term in self.documents[id].search_terms() {
            self.search_index.entry(term).or_default().insert(id);
        }
        id
    }

    /// Moves a row into the nearest gap behind the row before it.
    pub fn move_row_back(&mut self, name: &str) {
        let before = self.feed.keys().nth_back(1).copied().unwrap_or(FIRST_SEQ);
        let gap = (1..before).rev().find(|seq| !self.feed.contains_key(seq)).expect("the feed has gaps");
        self.place_row(self.ids[name], gap);
    }

    pub fn renumber_feed(&mut self) {
        self.head = 0;
        for id in std::mem::take(&mut self.feed).into_values() {
            self.documents[id].seq = None;
            self.head += 2;
            self.place_row(id, self.head);
        }
    }

    fn place_row(&mut self, id: usize, seq: u64) {
        if let Some(earlier) = self.documents[id].seq.replace(seq) {
            self.feed.remove(&earlier);
        }
        self.feed.insert(seq, id);
    }
}
