//! Turning what someone typed into the indexed terms to look for: stems, completions, corrections, compounds and synonyms.

use std::{collections::HashMap, ops::Range, sync::Arc};

use itertools::Itertools;
use tantivy::{Term, query::FuzzyTermQuery};

use super::{
    index::SPELLINGS,
    synonyms,
    view::{Postings, TextView},
    words::{Words, compound, is_filler, is_ideograph, stem},
};

/// Later words of a query are ignored.
const MAX_WORDS: usize = 16;
/// Dictionary entries read per segment for one completion or correction, and the most common that are kept.
const SCANNED_SPELLINGS: usize = 300;
const KEPT_COMPLETIONS: usize = 8;
const KEPT_CORRECTIONS: usize = 3;
/// A word in this few packages may itself be a typo, if a near neighbour is ten times as common.
const RARE: u32 = 2;
/// Corrections are the slowest part of a query.
const MAX_CORRECTED_WORDS: usize = 4;
/// What a word that no package is named after is worth, beside one that many are.
const OFF_TOPIC_WORD: f32 = 0.5;
/// What another word for the same thing is worth, beside the word that was typed.
const SYNONYM_TRUST: f32 = 0.6;

/// One term to look for. The clauses that stand for the same word, or the same pair, follow each other.
pub struct Clause {
    pub postings: Arc<Postings>,
    pub weight: f32,
    /// The words of the query that a document with this term has matched.
    pub words: Range<usize>,
}

#[derive(Default)]
pub struct Plan {
    pub clauses: Vec<Clause>,
    /// How much each word of the query tells packages apart. None for a word that no package has.
    pub rarity: Vec<Option<f32>>,
}

impl Plan {
    pub fn new(view: &TextView, query: &str) -> tantivy::Result<Self> {
        let typed: Vec<String> = Words(query).take(8 * MAX_WORDS).collect();
        // Every verdict is about running in CI, so "web search in CI" asks for web search.
        let is_setting =
            |at: usize| typed[at] == "ci" && at > 0 && matches!(typed[at - 1].as_str(), "in" | "for" | "on");
        let meaningful = (0..typed.len()).filter(|&at| !is_filler(&typed[at]) && !is_setting(at));
        let mut kept: Vec<usize> = meaningful.take(MAX_WORDS).collect();
        if kept.is_empty() {
            kept.extend(0..typed.len().min(MAX_WORDS));
        }
        let mut plan = Self::default();
        let mut corrections_left = MAX_CORRECTED_WORDS;
        for &at in &kept {
            plan.add_word(view, &typed[at], at + 1 == typed.len(), &mut corrections_left)?;
        }
        for (first, pair) in kept.windows(2).enumerate() {
            if let Some(joined) = compound(&typed[pair[0]], &typed[pair[0] + 1]) {
                let joined = stem(&joined);
                plan.add_term(view, view.postings(&joined, true)?, first..first + 2, 0.6);
                plan.add_synonyms(view, &joined, first..first + 2)?;
            }
        }
        Ok(plan)
    }

    /// Adds a term that stands for these words of the query. However rare it is, it weighs no more than they do.
    fn add_term(&mut self, view: &TextView, postings: Arc<Postings>, words: Range<usize>, trust: f32) {
        if postings.packages > 0 {
            let rarity = view.rarity(postings.packages);
            let rarities = self.rarity[words.clone()].iter_mut().map(|word| *word.get_or_insert(rarity));
            self.clauses.push(Clause { postings, weight: trust * rarity.min(rarities.sum()), words });
        }
    }

    fn add_synonyms(&mut self, view: &TextView, stem: &str, words: Range<usize>) -> tantivy::Result<()> {
        // A package that has a pair as it was typed scores for both words and for the pair.
        let trust = SYNONYM_TRUST * words.len() as f32;
        for synonym in synonyms::of(stem) {
            self.add_term(view, view.postings(synonym, false)?, words.clone(), trust);
        }
        Ok(())
    }

    fn add_word(
        &mut self,
        view: &TextView,
        word: &str,
        last: bool,
        corrections_left: &mut usize,
    ) -> tantivy::Result<()> {
        let mut stems = vec![stem(word)];
        let exact = view.postings(&stems[0], true)?;
        let known = exact.packages;
        let mut variants = vec![(exact, 1.0)];
        let letters = word.chars().count();
        let mut others = Vec::new();
        if (last || known == 0) && !word.starts_with(is_ideograph) {
            others = most_common(completions(view, word)?, KEPT_COMPLETIONS);
        }
        let completed = others.iter().map(|(_, packages)| *packages).max().unwrap_or(0);
        let is_listed = !synonyms::of(&stems[0]).is_empty();
        if known.max(completed) <= RARE && !is_listed && letters >= 4 && *corrections_left > 0 {
            *corrections_left -= 1;
            let mut near = corrections(view, word, 1)?;
            if near.is_empty() && letters >= 8 {
                near = corrections(view, word, 2)?;
            }
            near.retain(|_, packages| *packages >= 10 * known);
            others.extend(most_common(near, KEPT_CORRECTIONS));
        }
        for (spelling, packages) in others {
            let stemmed = stem(&spelling);
            if !stems.contains(&stemmed) {
                // A guess counts for little beside a word that is in common use as typed.
                let trust = 0.15 + 0.65 * packages as f32 / (packages + 4 * known) as f32;
                variants.push((view.postings(&stemmed, false)?, trust));
                stems.push(stemmed);
            }
        }
        let packages = variants.iter().map(|(postings, _)| postings.packages).max().filter(|&packages| packages > 0);
        let least = if is_listed { 0.5 } else { 0.0 };
        let topicality = variants.iter().map(|(postings, _)| postings.topicality).fold(least, f32::max);
        let importance = OFF_TOPIC_WORD + (1.0 - OFF_TOPIC_WORD) * topicality;
        let rarity = packages.map(|packages| importance * view.rarity(packages));
        let words = self.rarity.len()..self.rarity.len() + 1;
        self.rarity.push(rarity);
        variants.retain(|(postings, _)| postings.packages > 0);
        self.clauses.extend(variants.into_iter().map(|(postings, trust)| {
            let weight = trust * if trust < 1.0 { rarity.unwrap_or(0.0) } else { importance * view.rarity(known) };
            Clause { postings, weight, words: words.clone() }
        }));
        self.add_synonyms(view, &stems[0], words)
    }
}

/// Spellings with the number of packages that use each.
type Spellings = HashMap<Vec<u8>, u32>;

fn completions(view: &TextView, prefix: &str) -> tantivy::Result<Spellings> {
    let mut found = Spellings::new();
    for segment in view.searcher.segment_readers() {
        let spellings = segment.inverted_index(SPELLINGS)?;
        // No UTF-8 text holds the byte 0xff.
        let mut stream =
            spellings.terms().range().gt(prefix).lt([prefix.as_bytes(), &[0xff]].concat()).into_stream()?;
        for _ in 0..SCANNED_SPELLINGS {
            let Some((spelling, info)) = stream.next() else { break };
            *found.entry(spelling.to_vec()).or_default() += info.doc_freq;
        }
    }
    Ok(found)
}

fn corrections(view: &TextView, word: &str, edits: u8) -> tantivy::Result<Spellings> {
    let automaton = FuzzyTermQuery::new(Term::from_field_text(SPELLINGS, word), edits, true).automaton()?;
    let mut found = Spellings::new();
    for segment in view.searcher.segment_readers() {
        let spellings = segment.inverted_index(SPELLINGS)?;
        let mut stream = spellings.terms().search(&automaton).into_stream()?;
        for _ in 0..SCANNED_SPELLINGS {
            let Some((spelling, info)) = stream.next() else { break };
            *found.entry(spelling.to_vec()).or_default() += info.doc_freq;
        }
    }
    Ok(found)
}

fn most_common(spellings: Spellings, most: usize) -> Vec<(String, u32)> {
    let spellings = spellings.into_iter().sorted_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    spellings.take(most).filter_map(|(bytes, n)| Some((String::from_utf8(bytes).ok()?, n))).collect()
}
