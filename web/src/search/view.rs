//! Reading one state of the index: a tantivy query finds and scores the packages that have a stem.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use fixedbitset::FixedBitSet;
use tantivy::{
    Score, Searcher, SegmentReader, Term,
    query::{Bm25StatisticsProvider, BoostQuery, DisjunctionMaxQuery, EnableScoring, Query, TermQuery},
    schema::{Field, IndexRecordOption},
};

use super::index::{DESCRIPTION, LABELS, NAME, README, TOOLS, package_ids};

/// Each field with its boost, and how much a longer than usual field dilutes a word, from 0 to 1.
const FIELDS: [(Field, f32, f32); 5] =
    [(NAME, 1.6, 0.5), (DESCRIPTION, 1.6, 0.5), (LABELS, 0.6, 0.4), (TOOLS, 0.8, 0.4), (README, 0.35, 0.6)];
/// A word counts in full in its best field and spelling, and this much in each other.
pub const TIE_BREAKER: f32 = 0.35;
/// A stem's postings are cached if one package in this many has it. That bounds the cache by the index, whatever is typed.
const CACHED_SHARE: usize = 128;
/// A stem that one README in this many has says little about any of them, so it matches there with no score.
const UNSCORED_SHARE: usize = 32;
/// With fewer packages than this a stem is never common, however small the catalog.
const COMMON_FROM: usize = 128;

/// The packages that have one stem.
pub struct Postings {
    pub slots: FixedBitSet,
    /// Each slot in which the stem has a BM25 score, with that score.
    pub scores: Vec<(u32, Score)>,
    /// The most packages that have it in any one field.
    pub packages: u32,
    /// From 0 to 1. Packages are named after topics such as "quota", and not after "left", however rare that is.
    pub topicality: f32,
}

pub struct TextView {
    pub(super) searcher: Searcher,
    /// How many packages the catalog lists.
    pub(super) size: usize,
    /// The slot of each document in each segment. `None` if it is deleted, or its package is not listed.
    slots: Vec<Vec<Option<u32>>>,
    /// The average length of each of `FIELDS`, among the packages that fill it.
    usual_lengths: [f32; FIELDS.len()],
    /// By stem, and by whether READMEs were searched.
    cache: Mutex<HashMap<(String, bool), Arc<Postings>>>,
}

impl TextView {
    pub fn new(searcher: Searcher, size: usize, slot_of: impl Fn(i64) -> Option<u32>) -> tantivy::Result<Self> {
        let mut slots = Vec::new();
        for segment in searcher.segment_readers() {
            let slot = |(doc, id)| slot_of(id).filter(|_| !segment.is_deleted(doc));
            slots.push((0..).zip(package_ids(segment)?).map(slot).collect());
        }
        let mut usual_lengths = [0.0; _];
        for ((field, ..), usual) in FIELDS.into_iter().zip(&mut usual_lengths) {
            let filled = searcher.segment_readers().iter().map(|segment| count_filled(segment, field));
            let filled = filled.sum::<tantivy::Result<usize>>()?;
            *usual = searcher.total_num_tokens(field)?.max(1) as f32 / filled.max(1) as f32;
        }
        Ok(Self { searcher, size, slots, usual_lengths, cache: Mutex::default() })
    }

    /// The result for a common stem is cached, since those take the longest and recur the most.
    pub(super) fn postings(&self, stem: &str, with_readme: bool) -> tantivy::Result<Arc<Postings>> {
        let key = (stem.to_owned(), with_readme);
        let cache = || self.cache.lock().expect("nothing panics while holding it");
        if let Some(postings) = cache().get(&key) {
            return Ok(postings.clone());
        }
        let postings = Arc::new(self.search(stem, with_readme)?);
        if self.is_common(postings.packages, CACHED_SHARE) {
            cache().insert(key, postings.clone());
        }
        Ok(postings)
    }

    fn search(&self, stem: &str, with_readme: bool) -> tantivy::Result<Postings> {
        let (mut by_field, mut queries) = ([0; FIELDS.len()], Vec::new());
        for ((field, boost, _), packages) in FIELDS.into_iter().zip(&mut by_field) {
            let term = Term::from_field_text(field, stem);
            *packages = if with_readme || field != README { self.searcher.doc_freq(&term)? as u32 } else { 0 };
            if *packages > 0 {
                let query = Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs));
                let boost = if field == README && self.is_common(*packages, UNSCORED_SHARE) { 0.0 } else { boost };
                queries.push(Box::new(BoostQuery::new(query, boost)) as Box<dyn Query>);
            }
        }
        let scoring = EnableScoring::enabled_from_statistics_provider(self, &self.searcher);
        let weight = DisjunctionMaxQuery::with_tie_breaker(queries, TIE_BREAKER).weight(scoring)?;
        let (mut slots, mut scores) = (FixedBitSet::with_capacity(self.size), Vec::new());
        for (segment, slot_of_doc) in self.searcher.segment_readers().iter().zip(&self.slots) {
            weight.for_each(segment, &mut |doc, score| {
                if let Some(slot) = slot_of_doc[doc as usize] {
                    slots.insert(slot as usize);
                    scores.extend((score > 0.0).then_some((slot, score)));
                }
            })?;
        }
        scores.shrink_to_fit();
        let [named, described, ..] = by_field.map(|packages| packages as f32);
        let topicality = ((4.0 * named + 1.0) / (described + 4.0)).min(1.0);
        Ok(Postings { slots, scores, packages: by_field.into_iter().max().unwrap_or(0), topicality })
    }

    fn is_common(&self, packages: u32, share: usize) -> bool {
        packages as usize >= COMMON_FROM.max(self.size / share)
    }

    /// BM25's inverse document frequency, flattened: in texts this short, one rare word would decide a whole query.
    pub(super) fn rarity(&self, packages: u32) -> f32 {
        // Until segments are merged, a term's count includes deleted documents.
        let without = (self.size as f32 - packages as f32).max(0.0);
        (1.0 + (without + 0.5) / (packages as f32 + 30.0)).ln().sqrt()
    }
}

fn count_filled(segment: &SegmentReader, field: Field) -> tantivy::Result<usize> {
    let lengths = segment.get_fieldnorms_reader(field)?;
    Ok((0..segment.max_doc()).filter(|&doc| lengths.fieldnorm_id(doc) > 0).count())
}

/// Tunes tantivy's BM25, whose own parameters are fixed.
impl Bm25StatisticsProvider for TextView {
    /// A longer average makes a field's length matter less.
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        let at = field.field_id() as usize;
        Ok((self.total_num_docs()? as f32 * self.usual_lengths[at] / FIELDS[at].2) as u64)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.size as u64)
    }

    /// The same for every term, since the plan weighs each stem by its [`rarity`](TextView::rarity) over all fields.
    fn doc_freq(&self, _: &Term) -> tantivy::Result<u64> {
        Ok(0)
    }
}
