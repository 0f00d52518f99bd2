//! Reading the index: where a term occurs, and in which of the catalog's slots.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tantivy::{
    InvertedIndexReader, Searcher,
    fieldnorm::FieldNormReader,
    postings::TermInfo,
    schema::{Field, IndexRecordOption},
    termdict::TermDictionary,
};

use super::index::{DESCRIPTION, LABELS, NAME, README, SPELLINGS, TOOLS, package_ids};
use crate::catalog::Bits;

/// Each field with its weight, and how much a longer than usual field dilutes a word (BM25's `b`).
const FIELDS: [(Field, f32, f32); 5] =
    [(NAME, 1.6, 0.5), (DESCRIPTION, 1.6, 0.5), (LABELS, 0.6, 0.4), (TOOLS, 0.8, 0.4), (README, 0.35, 0.6)];
/// BM25's `k1`: how soon repeating a word stops helping.
const SATURATION: f32 = 0.9;
/// A term is common from one package in this many, and from one block of postings.
const COMMON_SHARE: usize = 32;
const COMMON_FROM: usize = 128;
/// Marks a document that is deleted, or whose package is not listed.
const NO_SLOT: u32 = u32::MAX;

struct FieldReader {
    terms: Arc<InvertedIndexReader>,
    lengths: FieldNormReader,
}

struct Segment {
    /// The slot of each document.
    slots: Vec<u32>,
    fields: Vec<FieldReader>,
    spellings: Arc<InvertedIndexReader>,
}

/// Where one term occurs.
pub struct Postings {
    /// The stem, and whether READMEs were looked in.
    term: (String, bool),
    /// Segment, field and place in the index.
    lists: Vec<(usize, usize, TermInfo)>,
    /// How many packages have it in each field.
    by_field: [u32; FIELDS.len()],
    /// The most packages that have it in any one field.
    pub packages: u32,
}

impl Postings {
    /// From 0 to 1. Packages are named after subjects such as "quota", and not after "left", however rare that is.
    pub fn subjectness(&self) -> f32 {
        let [named, described, ..] = self.by_field.map(|packages| packages as f32);
        ((4.0 * named + 1.0) / (described + 4.0)).min(1.0)
    }
}

/// One state of the index, tied to the slots of one state of the catalog.
#[derive(Default)]
pub struct TextView {
    segments: Vec<Segment>,
    pub(super) slots: usize,
    /// For each field and each of tantivy's 256 length codes, the length term of BM25.
    dilution: Vec<[f32; 256]>,
    /// The packages of each common term that has been asked for. Such a set is no larger than a list of its slots.
    common: Mutex<HashMap<(String, bool), Arc<Bits>>>,
    /// Keeps tantivy from deleting the segments' files.
    _searcher: Option<Searcher>,
}

impl TextView {
    pub fn new(searcher: Searcher, slots: usize, slot_of: impl Fn(i64) -> Option<u32>) -> tantivy::Result<Self> {
        let mut view = Self { slots, ..Self::default() };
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
            let slot = |(doc, id)| slot_of(id).filter(|_| !reader.is_deleted(doc)).unwrap_or(NO_SLOT);
            let slots = (0..).zip(package_ids(reader)?).map(slot).collect();
            view.segments.push(Segment { slots, fields, spellings: reader.inverted_index(SPELLINGS)? });
        }
        for ((_, _, b), (total, filled)) in FIELDS.into_iter().zip(lengths) {
            let usual = total.max(1) as f32 / filled.max(1) as f32;
            let length = |code: usize| FieldNormReader::id_to_fieldnorm(code as u8) as f32;
            view.dilution.push(std::array::from_fn(|code| SATURATION * (1.0 - b + b * length(code) / usual)));
        }
        Ok(Self { _searcher: Some(searcher), ..view })
    }

    pub(super) fn postings(&self, stem: &str, with_readme: bool) -> tantivy::Result<Postings> {
        let (mut lists, mut by_field) = (Vec::new(), [0; FIELDS.len()]);
        for (at, segment) in self.segments.iter().enumerate() {
            for (field, reader) in segment.fields.iter().enumerate() {
                if (with_readme || FIELDS[field].0 != README)
                    && let Some(info) = reader.terms.terms().get(stem)?
                {
                    by_field[field] += info.doc_freq;
                    lists.push((at, field, info));
                }
            }
        }
        let packages = by_field.into_iter().max().unwrap_or(0);
        Ok(Postings { term: (stem.to_owned(), with_readme), lists, by_field, packages })
    }

    fn is_common(&self, packages: u32) -> bool {
        packages as usize >= COMMON_FROM.max(self.slots / COMMON_SHARE)
    }

    /// Adds the packages that have the term to `bits`.
    pub(super) fn mark(&self, postings: &Postings, bits: &mut Bits) -> tantivy::Result<()> {
        if !self.is_common(postings.packages) {
            return self.read_slots(postings, bits);
        }
        let common = || self.common.lock().expect("nothing panics while holding it");
        let known = common().get(&postings.term).cloned();
        match known {
            Some(known) => bits.add(&known),
            None => {
                let mut having = Bits::none(self.slots);
                self.read_slots(postings, &mut having)?;
                bits.add(&having);
                common().insert(postings.term.clone(), Arc::new(having));
            }
        }
        Ok(())
    }

    fn read_slots(&self, postings: &Postings, bits: &mut Bits) -> tantivy::Result<()> {
        for (segment, field, info) in &postings.lists {
            let Segment { slots, fields, .. } = &self.segments[*segment];
            let mut block = fields[*field].terms.read_block_postings_from_terminfo(info, IndexRecordOption::Basic)?;
            while !block.docs().is_empty() {
                let slots = block.docs().iter().map(|&doc| slots[doc as usize]);
                slots.filter(|&slot| slot != NO_SLOT).for_each(|slot| bits.insert(slot));
                block.advance();
            }
        }
        Ok(())
    }

    /// Calls `each` with the term's BM25 weight in each field of each package that is `among` the wanted.
    ///
    /// A word that is common in READMEs says little about any of them and has the longest lists, so it weighs nothing there.
    pub(super) fn weigh(
        &self,
        postings: &Postings,
        among: &Bits,
        mut each: impl FnMut(u32, f32),
    ) -> tantivy::Result<()> {
        let tells = |field: usize| FIELDS[field].0 != README || !self.is_common(postings.by_field[field]);
        for (segment, field, info) in postings.lists.iter().filter(|(_, field, _)| tells(*field)) {
            let Segment { slots, fields, .. } = &self.segments[*segment];
            let FieldReader { terms, lengths } = &fields[*field];
            let (weight, dilution) = (FIELDS[*field].1, &self.dilution[*field]);
            let mut block = terms.read_block_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
            while !block.docs().is_empty() {
                for (&doc, &count) in block.docs().iter().zip(block.freqs()) {
                    let (slot, count) = (slots[doc as usize], count as f32);
                    if among.contains(slot) {
                        each(slot, weight * count / (count + dilution[lengths.fieldnorm_id(doc) as usize]));
                    }
                }
                block.advance();
            }
        }
        Ok(())
    }

    /// BM25's inverse document frequency, flattened: in texts this short, one rare word would decide a whole query.
    pub(super) fn rarity(&self, packages: u32) -> f32 {
        // Until segments are merged, a term's count includes deleted documents.
        let without = (self.slots as f32 - packages as f32).max(0.0);
        (1.0 + (without + 0.5) / (packages as f32 + 30.0)).ln().sqrt()
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &TermDictionary> {
        self.segments.iter().map(|segment| segment.spellings.terms())
    }
}
