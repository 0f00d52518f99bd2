//! Bringing the search index up to date with the catalog, a bounded step at a time.
//!
//! After a start every package is checked against its fingerprint in the index, so an index that is stale, or
//! that belongs to another database, mends itself.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use piprobe_store::{Store, browse::SearchText};
use tokio::task::spawn_blocking;

use super::{PackageSummary, Snapshot};
use crate::search::{Document, TextIndex, TextView};

/// Packages per commit, and READMEs held in memory at once.
const STEP: usize = 2000;
const READ_AT_ONCE: usize = 200;

pub struct Indexer {
    store: Store,
    root: PathBuf,
    /// None before the first step, and after a failure.
    index: Option<TextIndex>,
    /// Steps that have failed in a row.
    failures: u32,
    changed: BTreeSet<i64>,
}

impl Indexer {
    pub fn new(store: Store, root: PathBuf) -> Self {
        Self { store, root, index: None, failures: 0, changed: BTreeSet::new() }
    }

    pub fn note_change(&mut self, id: i64) {
        self.changed.insert(id);
    }

    pub fn backlog(&self) -> usize {
        self.changed.len()
    }

    /// Returns whether the index changed.
    pub async fn advance(&mut self, snapshot: &Arc<Snapshot>) -> anyhow::Result<bool> {
        let opened = self.index.is_none();
        if opened {
            self.changed.extend(snapshot.packages.iter().map(|package| package.id));
            self.index = Some(self.open().await?);
        }
        if self.changed.is_empty() {
            return Ok(opened);
        }
        let package = |id: i64| snapshot.slot_of_id(id).map(|slot| snapshot.packages[slot as usize].clone());
        let is_absent = |id: &&i64| self.index.as_ref().is_some_and(|index| !index.contains(**id));
        let absent: Vec<_> = self.changed.iter().filter(is_absent).filter_map(|&id| package(id)).collect();
        if !absent.is_empty() && self.changed.len() > STEP {
            // Names and descriptions take a moment and READMEs much longer, so they are indexed first.
            self.with_index(|index| index.put(absent.into_iter().map(|package| document(&package, None)))).await?;
        } else if !opened || self.changed.len() <= STEP {
            let step: Vec<i64> = self.changed.iter().take(STEP).copied().collect();
            for ids in step.chunks(READ_AT_ONCE) {
                let search_texts = self.store.search_texts(ids).await?.into_iter();
                let documents = search_texts.filter_map(|text| Some(document(&*package(text.id)?, Some(text))));
                let documents: Vec<_> = documents.collect();
                self.with_index(|index| index.put(documents)).await?;
            }
            step.iter().for_each(|id| _ = self.changed.remove(id));
        }
        let committed = self.with_index(TextIndex::commit).await?;
        self.failures = 0;
        Ok(opened || committed)
    }

    pub async fn view(&mut self, snapshot: Arc<Snapshot>) -> anyhow::Result<TextView> {
        self.with_index(move |index| {
            Ok(TextView::new(index.searcher(), snapshot.packages.len(), |id| snapshot.slot_of_id(id))?)
        })
        .await
    }

    async fn open(&self) -> anyhow::Result<TextIndex> {
        let root = self.root.clone();
        // One failure may be a lost or damaged folder. A second means that the disk is full or read-only.
        let on_disk = if self.failures < 2 {
            spawn_blocking(move || TextIndex::open(&root)).await?
        } else {
            Err(anyhow::anyhow!("writing it keeps failing"))
        };
        on_disk.or_else(|error| {
            tracing::warn!("keeping the search index in memory, since {} is unusable: {error:#}", self.root.display());
            TextIndex::in_memory()
        })
    }

    /// Runs blocking work on the index. If that fails the index is closed, and the next step opens and checks it.
    async fn with_index<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut TextIndex) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let mut index = self.index.take().ok_or_else(|| anyhow::anyhow!("the search index is closed"))?;
        let done = spawn_blocking(move || work(&mut index).map(|value| (index, value))).await;
        let (index, value) = done.unwrap_or_else(|panic| Err(panic.into())).inspect_err(|_| self.failures += 1)?;
        self.index = Some(index);
        Ok(value)
    }
}

fn document(package: &PackageSummary, text: Option<SearchText>) -> Document {
    let (keywords, readme) = text.map(|text| (text.keywords.0, text.markdown)).unwrap_or_default();
    Document {
        id: package.id,
        name: package.name.clone(),
        description: package.description.clone(),
        labels: package.use_cases().map(|use_case| use_case.label().to_owned()).chain(keywords).collect(),
        tools: [package.tools(), package.commands()].concat(),
        readme: readme.unwrap_or_default(),
    }
}
