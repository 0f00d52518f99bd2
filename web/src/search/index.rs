//! The index on disk. It is only a cache: whatever is wrong with it, it is thrown away and written again.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use tantivy::{
    Index, IndexReader, IndexWriter, ReloadPolicy, Searcher, SegmentReader, TantivyDocument, Term,
    directory::MmapDirectory,
    merge_policy::LogMergePolicy,
    schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
    tokenizer::TextAnalyzer,
};

use super::words::{WordTokenizer, stemming};

/// Raise it when the same document would be indexed differently.
const FORMAT: u32 = 1;
/// The least that tantivy accepts.
const WRITER_BYTES: usize = 15_000_000;

// Fields are numbered in the order in which `schema` adds them.
pub const NAME: Field = Field::from_field_id(0);
pub const DESCRIPTION: Field = Field::from_field_id(1);
pub const LABELS: Field = Field::from_field_id(2);
pub const TOOLS: Field = Field::from_field_id(3);
pub const README: Field = Field::from_field_id(4);
/// The words of the short fields as they are spelled, for completing and correcting a query.
pub const SPELLINGS: Field = Field::from_field_id(5);
const ID: Field = Field::from_field_id(6);
const FINGERPRINT: Field = Field::from_field_id(7);

fn schema() -> Schema {
    let text = |tokenizer, record| {
        let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(record);
        TextOptions::default().set_indexing_options(indexing)
    };
    let mut schema = Schema::builder();
    for name in ["name", "description", "labels", "tools"] {
        schema.add_text_field(name, text("short", IndexRecordOption::WithFreqs));
    }
    schema.add_text_field("readme", text("long", IndexRecordOption::WithFreqs));
    schema.add_text_field("spellings", text("spelled", IndexRecordOption::Basic));
    schema.add_i64_field("id", INDEXED | FAST);
    schema.add_u64_field("fingerprint", FAST);
    schema.build()
}

/// The searchable text of one package.
#[derive(Debug, Default, Hash)]
pub struct Document {
    pub id: i64,
    pub name: String,
    pub description: String,
    /// Keywords, and the names of its use cases.
    pub labels: Vec<String>,
    /// Tools and commands that a probe saw.
    pub tools: Vec<String>,
    pub readme: String,
}

impl Document {
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (FORMAT, self).hash(&mut hasher);
        hasher.finish()
    }

    fn to_tantivy(&self, fingerprint: u64) -> TantivyDocument {
        let mut document = TantivyDocument::new();
        let labels = self.labels.iter().map(|label| (LABELS, label));
        let tools = self.tools.iter().map(|tool| (TOOLS, tool));
        for (field, text) in
            [(NAME, &self.name), (DESCRIPTION, &self.description)].into_iter().chain(labels).chain(tools)
        {
            document.add_text(field, text);
            document.add_text(SPELLINGS, text);
        }
        document.add_text(README, &self.readme);
        document.add_i64(ID, self.id);
        document.add_u64(FINGERPRINT, fingerprint);
        document
    }
}

/// One process's own index. All its methods block.
pub struct TextIndex {
    index: Index,
    reader: IndexReader,
    fingerprints: HashMap<i64, u64>,
    /// Open from the first change to the next commit, so that an idle process holds no indexing memory.
    writer: Option<IndexWriter>,
    _claim: Option<File>,
}

impl TextIndex {
    /// Opens the first index under `root` that no other process uses. One that cannot be read is replaced.
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let (dir, claim) = claim_folder(root)?;
        let index = Self::read(&dir).or_else(|error| {
            tracing::warn!("rebuilding the search index in {}: {error:#}", dir.display());
            fs::remove_dir_all(&dir).or_else(|_| fs::remove_file(&dir))?;
            Self::read(&dir)
        })?;
        Ok(Self { _claim: Some(claim), ..index })
    }

    /// For when the disk will not take an index.
    pub fn in_memory() -> anyhow::Result<Self> {
        Self::load(Index::create_in_ram(schema()))
    }

    fn read(dir: &Path) -> anyhow::Result<Self> {
        fs::create_dir_all(dir)?;
        // tantivy trusts the lengths in its files, and can panic on damaged ones before it sees a checksum.
        let read = std::panic::catch_unwind(|| {
            let index = Index::open_or_create(MmapDirectory::open(dir)?, schema())?;
            ensure!(index.validate_checksum()?.is_empty(), "a file of it is damaged");
            Self::load(index)
        });
        read.ok().context("a file of it is damaged")?
    }

    fn load(index: Index) -> anyhow::Result<Self> {
        index.tokenizers().register("short", stemming(true));
        index.tokenizers().register("long", stemming(false));
        index.tokenizers().register("spelled", TextAnalyzer::from(WordTokenizer { compounds: false }));
        let reader: IndexReader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let mut fingerprints = HashMap::new();
        for segment in reader.searcher().segment_readers() {
            let (ids, column) = (package_ids(segment)?, segment.fast_fields().u64("fingerprint")?);
            fingerprints
                .extend(segment.doc_ids_alive().filter_map(|doc| Some((ids[doc as usize], column.first(doc)?))));
        }
        Ok(Self { index, reader, fingerprints, writer: None, _claim: None })
    }

    pub fn contains(&self, id: i64) -> bool {
        self.fingerprints.contains_key(&id)
    }

    /// Adds or replaces documents. One that is indexed with the same text costs nothing.
    pub fn put(&mut self, documents: impl IntoIterator<Item = Document>) -> anyhow::Result<()> {
        for document in documents {
            let fingerprint = document.fingerprint();
            let before = self.fingerprints.insert(document.id, fingerprint);
            if before != Some(fingerprint) {
                let writer = self.writer()?;
                if before.is_some() {
                    writer.delete_term(Term::from_field_i64(ID, document.id));
                }
                writer.add_document(document.to_tantivy(fingerprint))?;
            }
        }
        Ok(())
    }

    fn writer(&mut self) -> anyhow::Result<&mut IndexWriter> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => {
                // A query pays for every segment, so they are merged far sooner than tantivy would.
                let mut policy = LogMergePolicy::default();
                policy.set_min_num_segments(2);
                policy.set_min_layer_size(200);
                policy.set_level_log_size(2.0);
                policy.set_del_docs_ratio_before_merge(0.3);
                let writer = self.index.writer_with_num_threads(1, WRITER_BYTES)?;
                writer.set_merge_policy(Box::new(policy));
                writer
            }
        };
        Ok(self.writer.insert(writer))
    }

    /// Makes what was put searchable. Returns whether there was anything.
    pub fn commit(&mut self) -> anyhow::Result<bool> {
        let Some(mut writer) = self.writer.take() else { return Ok(false) };
        writer.commit()?;
        writer.wait_merging_threads()?;
        self.reader.reload()?;
        Ok(true)
    }

    pub fn searcher(&self) -> Searcher {
        self.reader.searcher()
    }
}

/// The package of each document in a segment.
pub fn package_ids(segment: &SegmentReader) -> tantivy::Result<Vec<i64>> {
    let column = segment.fast_fields().i64("id")?;
    Ok((0..segment.max_doc()).map(|doc| column.first(doc).unwrap_or_default()).collect())
}

/// Web processes may share a data directory. Each takes the lowest numbered folder whose lock is free.
fn claim_folder(root: &Path) -> anyhow::Result<(PathBuf, File)> {
    fs::create_dir_all(root).with_context(|| format!("cannot create {}", root.display()))?;
    let mut number = 0;
    loop {
        let claim = File::create(root.join(format!("{number}.lock")))?;
        match claim.try_lock() {
            Ok(()) => return Ok((root.join(number.to_string()), claim)),
            Err(TryLockError::WouldBlock) => number += 1,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}
