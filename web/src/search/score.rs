//! Scoring matches, with BM25 over each field.
//!
//! Adding whole blocks of postings into one array, a term at a time, does the same sums as tantivy's query tree
//! without its dispatch for each document.

use std::cell::RefCell;

use super::Matches;
use crate::catalog::Bits;

/// A word counts in full in its best field and spelling, and this much in each other.
const REPETITION: f32 = 0.35;

pub struct Scored {
    pub slot: u32,
    pub score: f32,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// The word or pair that was counted last, and the best that it scored.
    last: u16,
    best: f32,
}

impl Tally {
    fn add(&mut self, covers: u16, score: f32) {
        let best = if self.last == covers { self.best } else { 0.0 };
        let (higher, lower) = if score > best { (score, best) } else { (best, score) };
        *self = Self { score: self.score + higher - best + REPETITION * lower, last: covers, best: higher };
    }
}

thread_local! {
    /// One tally for each slot, all zero between queries.
    static TALLIES: RefCell<Vec<Tally>> = const { RefCell::new(Vec::new()) };
}

impl Matches<'_> {
    /// The scores of those `among` the matches in which some word has weight, in the order of their slots.
    pub fn scores(&self, among: &Bits) -> tantivy::Result<Vec<Scored>> {
        // Taken out for the duration, so that an error or a panic cannot leave sums behind for the next query.
        let mut tallies = TALLIES.take();
        tallies.resize(self.view.slots, Tally::default());
        let mut weighed = Bits::none(self.view.slots);
        for clause in &self.clauses {
            self.view.weigh(&clause.postings, among, |slot, weight| {
                tallies[slot as usize].add(clause.covers, clause.weight * weight);
                weighed.insert(slot);
            })?;
        }
        let mut scores = Vec::with_capacity(weighed.count());
        weighed.iter().for_each(|slot| {
            let score = std::mem::take(&mut tallies[slot as usize]).score;
            scores.push(Scored { slot, score: score * self.completeness(slot) });
        });
        TALLIES.set(tallies);
        Ok(scores)
    }

    /// From 0 to 1, by how much of the query the package has.
    pub fn completeness(&self, slot: u32) -> f32 {
        self.words.iter().map(|word| word.share * f32::from(word.packages.contains(slot))).sum()
    }
}
