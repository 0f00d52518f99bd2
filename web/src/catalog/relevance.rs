//! Ordering matches by their words and their packages' standing.

use std::collections::BinaryHeap;

use super::{Bits, Cursor, Query, Snapshot};
use crate::search::{Matches, Scored};

/// The score of a match in which no word has weight. It is below every other, whatever the package's standing.
const FAINT: f32 = 1e-20;

impl Snapshot {
    /// The query's page of `hits`, and one more. The package whose name is `exact` comes first.
    pub(super) fn most_relevant(
        &self,
        matches: &Matches,
        exact: Option<u32>,
        hits: &Bits,
        query: &Query,
    ) -> anyhow::Result<Vec<(Cursor, u32)>> {
        let mut scores = matches.scores(hits)?;
        if let Some(slot) = exact.filter(|&slot| hits.contains(slot)) {
            scores.retain(|scored| scored.slot != slot);
            scores.insert(scores.partition_point(|scored| scored.slot < slot), Scored { slot, score: f32::INFINITY });
        }
        let weighed =
            |slot: u32| scores.binary_search_by_key(&slot, |scored| scored.slot).ok().map(|at| scores[at].score);
        let faint = |slot: u32| FAINT * matches.completeness(slot);
        // The bits of a positive float order as the float does.
        let figure = |slot: u32, score: f32| -i64::from((score * self.rank_boost[slot as usize]).to_bits());
        // Every score shifts a little when the index changes, so the cursor's package is scored afresh.
        let after = query.after.map(|cursor| {
            let slot = self.packages.partition_point(|package| package.id < cursor.id) as u32;
            match hits.contains(slot) && self.at(slot).id == cursor.id {
                true => (figure(slot, weighed(slot).unwrap_or_else(|| faint(slot))), slot + 1),
                false => (cursor.figure, slot),
            }
        });
        let mut best = Lowest::new(query.limit + 1, after);
        scores.iter().for_each(|scored| best.offer((figure(scored.slot, scored.score), scored.slot)));
        if !best.is_full() {
            let mut rest = hits.clone();
            scores.iter().for_each(|scored| rest.remove(scored.slot));
            rest.iter().for_each(|slot| best.offer((figure(slot, faint(slot)), slot)));
        }
        let best = best.kept.into_sorted_vec().into_iter();
        Ok(best.map(|(figure, slot)| (Cursor { figure, tie: 0, id: self.at(slot).id }, slot)).collect())
    }
}

/// The lowest few of the places that it is offered, from some place on.
struct Lowest {
    kept: BinaryHeap<(i64, u32)>,
    room: usize,
    from: Option<(i64, u32)>,
}

impl Lowest {
    fn new(room: usize, from: Option<(i64, u32)>) -> Self {
        Self { kept: BinaryHeap::with_capacity(room), room, from }
    }

    fn is_full(&self) -> bool {
        self.kept.len() == self.room
    }

    fn offer(&mut self, place: (i64, u32)) {
        if (self.is_full() && self.kept.peek() < Some(&place)) || Some(place) < self.from {
            return;
        }
        if self.is_full() {
            self.kept.pop();
        }
        self.kept.push(place);
    }
}
