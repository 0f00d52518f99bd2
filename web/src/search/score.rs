//! Scoring every package that matches a query, with BM25 over each field.
//!
//! Facet counts need all matches, so tantivy's top-k pruning cannot help. Adding whole blocks of postings
//! into one array, a term at a time, does the same sums as its query tree without the per-document dispatch.

use std::{cell::RefCell, sync::Arc};

use tantivy::{
    InvertedIndexReader, Searcher,
    fieldnorm::FieldNormReader,
    postings::TermInfo,
    schema::{Field, IndexRecordOption},
    termdict::TermDictionary,
};

use super::{
    index::{DESCRIPTION, LABELS, NAME, README, SPELLINGS, TOOLS, package_ids},
    plan::Plan,
};

/// Each field with its weight, and how much a longer than usual field dilutes a word (BM25's `b`).
const FIELDS: [(Field, f32, f32); 5] =
    [(NAME, 1.6, 0.5), (DESCRIPTION, 1.6, 0.5), (LABELS, 0.6, 0.4), (TOOLS, 0.8, 0.4), (README, 0.35, 0.6)];
/// BM25's `k1`: how soon repeating a word stops helping.
const SATURATION: f32 = 0.9;
/// A word counts in full in its best field and spelling, and this much in each other.
const REPETITION: f32 = 0.35;
/// With fewer matches than this, packages that lack some of the words are shown after them.
const TOO_FEW: usize = 3;
/// Of three or more words, a package must have this share, by rarity.
const ENOUGH_WORDS: f32 = 0.5;
/// Marks a document that is deleted, or whose package is not listed.
const NO_SLOT: u32 = u32::MAX;

#[derive(Debug, Clone, Copy)]
pub struct Match {
    pub slot: u32,
    pub score: f32,
}

struct FieldReader {
    terms: Arc<InvertedIndexReader>,
    lengths: FieldNormReader,
}

struct Segment {
    /// Where its documents start in `TextView::slots`.
    first: usize,
    fields: Vec<FieldReader>,
    spellings: Arc<InvertedIndexReader>,
}

/// Where one term occurs: segment, field and place in the index.
pub struct Postings {
    lists: Vec<(usize, usize, TermInfo)>,
    /// The most packages that have it in any one field.
    pub packages: u32,
}

/// One state of the index, tied to the slots of one state of the catalog.
#[derive(Default)]
pub struct TextView {
    segments: Vec<Segment>,
    slots: Vec<u32>,
    /// For each field and each of tantivy's 256 length codes, the length term of BM25.
    dilution: Vec<[f32; 256]>,
    /// Keeps tantivy from deleting the segments' files.
    _searcher: Option<Searcher>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    words: u16,
    /// The word or pair that was counted last, and the best that it scored.
    last: u16,
    best: f32,
}

impl Tally {
    fn add(&mut self, covers: u16, score: f32) {
        let best = if self.last == covers { self.best } else { 0.0 };
        let (higher, lower) = if score > best { (score, best) } else { (best, score) };
        let score = self.score + higher - best + REPETITION * lower;
        *self = Self { score, words: self.words | covers, last: covers, best: higher };
    }
}

thread_local! {
    /// One tally for each document, all zero between queries.
    static TALLIES: RefCell<Vec<Tally>> = const { RefCell::new(Vec::new()) };
}

impl TextView {
    pub fn new(searcher: Searcher, slot_of: impl Fn(i64) -> Option<u32>) -> tantivy::Result<Self> {
        let mut view = Self::default();
        let mut lengths = [(0, 0); FIELDS.len()];
        for reader in searcher.segment_readers() {
            let mut fields = Vec::new();
            for ((field, ..), (total, filled)) in FIELDS.into_iter().zip(&mut lengths) {
                let field =
                    FieldReader { terms: reader.inverted_index(field)?, lengths: reader.get_fieldnorms_reader(field)? };
                *total += field.terms.total_num_tokens();
                *filled += (0..reader.max_doc()).filter(|&doc| field.lengths.fieldnorm_id(doc) > 0).count();
                fields.push(field);
            }
            view.segments.push(Segment {
                first: view.slots.len(),
                fields,
                spellings: reader.inverted_index(SPELLINGS)?,
            });
            let slots =
                (0..).zip(package_ids(reader)?).map(|(doc, id)| slot_of(id).filter(|_| !reader.is_deleted(doc)));
            view.slots.extend(slots.map(|slot| slot.unwrap_or(NO_SLOT)));
        }
        for ((_, _, b), (total, filled)) in FIELDS.into_iter().zip(lengths) {
            let usual = total.max(1) as f32 / filled.max(1) as f32;
            let length = |code: usize| FieldNormReader::id_to_fieldnorm(code as u8) as f32;
            view.dilution.push(std::array::from_fn(|code| SATURATION * (1.0 - b + b * length(code) / usual)));
        }
        Ok(Self { _searcher: Some(searcher), ..view })
    }

    /// Every package that has enough of the query's words, in no order.
    pub fn matches(&self, query: &str) -> tantivy::Result<Vec<Match>> {
        let plan = Plan::new(self, query)?;
        let known: Vec<f32> = plan.rarity.iter().flatten().copied().collect();
        if known.is_empty() {
            return Ok(Vec::new());
        }
        let typical = known.iter().sum::<f32>() / known.len() as f32;
        let rarities: Vec<f32> = plan.rarity.iter().map(|rarity| rarity.unwrap_or(typical)).collect();
        let whole: f32 = rarities.iter().sum();
        // The share of each set of the first eight words, and of the last eight.
        let shares = |first: usize| {
            rarities.iter().skip(first).take(8).fold(vec![0.0], |sets: Vec<f32>, rarity| {
                sets.iter().copied().chain(sets.iter().map(|share| share + rarity / whole)).collect()
            })
        };
        let (low, high) = (shares(0), shares(8));
        let share = |words: u16| low[usize::from(words & 0xff)] + high[usize::from(words >> 8)];
        let tallies = self.tally(&plan)?;
        let with_share = |least: f32| {
            let found = tallies.iter().filter_map(|&(slot, tally)| {
                let share = share(tally.words);
                (share > least).then_some(Match { slot, score: tally.score * share * share })
            });
            found.collect::<Vec<_>>()
        };
        let found = with_share(if rarities.len() <= 2 { 0.999 } else { ENOUGH_WORDS });
        // Real words that hardly occur together still deserve the nearest packages. Gibberish does not.
        Ok(if found.len() < TOO_FEW && known.len() == rarities.len() { with_share(0.0) } else { found })
    }

    /// The slot and the tally of each package that has any of the plan's terms.
    fn tally(&self, plan: &Plan) -> tantivy::Result<Vec<(u32, Tally)>> {
        // Taken out for the duration, so that an error or a panic cannot leave sums behind for the next query.
        let mut tallies = TALLIES.take();
        tallies.resize(self.slots.len(), Tally::default());
        let mut touched = vec![0u64; self.slots.len().div_ceil(64)];
        for clause in &plan.clauses {
            for (segment, field, info) in &clause.postings.lists {
                let Segment { first, fields, .. } = &self.segments[*segment];
                let FieldReader { terms, lengths } = &fields[*field];
                let (weight, dilution) = (clause.weight * FIELDS[*field].1, &self.dilution[*field]);
                let mut block = terms.read_block_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
                while !block.docs().is_empty() {
                    for (&doc, &count) in block.docs().iter().zip(block.freqs()) {
                        let (at, count) = (first + doc as usize, count as f32);
                        let score = weight * count / (count + dilution[lengths.fieldnorm_id(doc) as usize]);
                        tallies[at].add(clause.covers, score);
                        touched[at / 64] |= 1 << (at % 64);
                    }
                    block.advance();
                }
            }
        }
        let found = crate::catalog::ones(&touched).map(|at| (self.slots[at], std::mem::take(&mut tallies[at])));
        let found = found.filter(|(slot, _)| *slot != NO_SLOT).collect();
        TALLIES.set(tallies);
        Ok(found)
    }

    pub(super) fn postings(&self, stem: &str, with_readme: bool) -> tantivy::Result<Postings> {
        let mut lists = Vec::new();
        let mut packages = [0; FIELDS.len()];
        for (at, segment) in self.segments.iter().enumerate() {
            for (field, reader) in segment.fields.iter().enumerate() {
                if (with_readme || FIELDS[field].0 != README)
                    && let Some(info) = reader.terms.terms().get(stem)?
                {
                    packages[field] += info.doc_freq;
                    lists.push((at, field, info));
                }
            }
        }
        Ok(Postings { lists, packages: packages.into_iter().max().unwrap_or(0) })
    }

    /// BM25's inverse document frequency.
    pub(super) fn rarity(&self, packages: u32) -> f32 {
        (1.0 + (self.slots.len() as f32 - packages as f32 + 0.5) / (packages as f32 + 0.5)).ln()
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &TermDictionary> {
        self.segments.iter().map(|segment| segment.spellings.terms())
    }
}
