//! A page of matches in the order of relevance.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;

use super::{Cursor, Snapshot};
use crate::search::Matches;

impl Snapshot {
    /// The first `limit` of the `hits` that come `after` a cursor. The package whose name is `exact` comes first of all.
    pub(super) fn most_relevant(
        &self,
        matches: &Matches,
        exact: Option<u32>,
        mut hits: FixedBitSet,
        after: Option<Cursor>,
        limit: usize,
    ) -> Vec<(Cursor, u32)> {
        let exact = exact.filter(|&slot| hits.contains(slot as usize));
        exact.into_iter().for_each(|slot| hits.remove(slot as usize));
        let mut from = None;
        if let Some(cursor) = after {
            let slot = self.packages.partition_point(|package| package.id < cursor.id);
            let is_listed = self.packages.get(slot).is_some_and(|package| package.id == cursor.id);
            // Every score shifts a little when the index changes, so the cursor's package is scored again.
            let itself = FixedBitSet::from_iter((is_listed && hits.contains(slot)).then_some(slot));
            let fresh = matches.top(&itself, &self.rank_boosts, None, 1).pop();
            let score = fresh.map_or(f32::from_bits(cursor.figure.unsigned_abs() as u32), |(score, _)| score);
            from = Some((score, Reverse(slot as u32 + u32::from(is_listed))));
        }
        let first = exact.filter(|_| after.is_none()).map(|slot| (f32::INFINITY, Reverse(slot)));
        let ranks = first.into_iter().chain(matches.top(&hits, &self.rank_boosts, from, limit));
        // The bits of a positive float order as the float does.
        let cursor = |score: f32, slot| Cursor { figure: -i64::from(score.to_bits()), tie: 0, id: self.at(slot).id };
        ranks.map(|(score, Reverse(slot))| (cursor(score, slot), slot)).collect()
    }
}
