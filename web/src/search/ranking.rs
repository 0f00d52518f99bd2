//! Adding up the scores of a query's words, and keeping the best matches.
//!
//! One tantivy query for all the words would do the same sums, but could not use the cached scores of common words.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use tantivy::{
    Score,
    collector::{TopNComputer, sort_key::NaturalComparator},
};

use super::{matching::Matches, view::TIE_BREAKER};

/// The score of a match on common README words alone. It is below every other, whatever the package's boost.
const README_ONLY: Score = 1e-20;

/// A package's score and its slot. The greater comes first.
pub type Rank = (Score, Reverse<u32>);

impl Matches {
    /// The best `limit` of the `hits` that rank at or after `from`. Each score is multiplied by its slot's boost.
    pub fn top(&self, hits: &FixedBitSet, boosts: &[f32], from: Option<Rank>, limit: usize) -> Vec<Rank> {
        let scores = self.scores();
        let mut top = TopNComputer::new_with_comparator(limit, NaturalComparator);
        for slot in hits.ones() {
            let score = scores[slot].max(README_ONLY) * boosts[slot];
            if top.threshold.is_some_and(|(lowest, _): Rank| score < lowest) {
                continue;
            }
            let share: f32 = self.words.iter().map(|word| word.share * f32::from(word.packages.contains(slot))).sum();
            let rank = (score * share.min(1.0), Reverse(slot as u32));
            if from.is_none_or(|from| rank <= from) {
                top.push(rank, slot);
            }
        }
        top.into_sorted_vec().into_iter().map(|hit| hit.sort_key).collect()
    }

    /// For each slot, the sum over words and pairs of the best spelling's score and a part of each other's.
    fn scores(&self) -> Vec<Score> {
        let (mut sums, mut best) = (vec![0.0; self.all.len()], vec![0.0; self.all.len()]);
        for spellings in self.clauses.chunk_by(|a, b| a.words == b.words) {
            best.fill(0.0);
            for clause in spellings {
                for &(slot, score) in &clause.postings.scores {
                    let (score, best) = (clause.weight * score, &mut best[slot as usize]);
                    sums[slot as usize] += score - (1.0 - TIE_BREAKER) * score.min(*best);
                    *best = score.max(*best);
                }
            }
        }
        sums
    }
}
