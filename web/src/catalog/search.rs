//! One page of packages for a query, with its total and facet counts.

use std::collections::BinaryHeap;

use piprobe_shared::PackageSpec;

use super::{Card, Cursor, FacetCounts, Filter, Snapshot, Sort, bits::Bits};
use crate::search::Match;

#[derive(Debug, Clone)]
pub struct Query {
    pub text: String,
    pub filter: Filter,
    pub sort: Sort,
    pub limit: usize,
    pub after: Option<Cursor>,
}

pub struct Results<'a> {
    pub total: usize,
    pub cards: Vec<&'a Card>,
    pub next: Option<Cursor>,
    pub facets: FacetCounts<'a>,
}

impl Snapshot {
    pub fn search(&self, query: &Query) -> anyhow::Result<Results<'_>> {
        let shelf = &self.shelf;
        let matches = (!query.text.is_empty()).then(|| self.matches(&query.text)).transpose()?;
        let matched = matches.as_ref().map_or_else(
            || Bits::all(shelf.cards.len()),
            |matches| {
                let mut bits = Bits::none(shelf.cards.len());
                matches.iter().for_each(|found| bits.insert(found.slot));
                bits
            },
        );
        let (hits, facets) = shelf.facets.apply(&matched, &query.filter, &shelf.cards);
        let mut page = match matches {
            Some(matches) if query.sort == Sort::Relevance => self.best(&matches, &hits, query),
            _ => self.first_in_order(&hits, query),
        };
        let next = (page.len() > query.limit).then(|| page[query.limit - 1].0);
        page.truncate(query.limit);
        Ok(Results { total: hits.count(), cards: page.iter().map(|&(_, slot)| shelf.at(slot)).collect(), next, facets })
    }

    /// Text matches, with the package of exactly that name above them all.
    fn matches(&self, text: &str) -> anyhow::Result<Vec<Match>> {
        let spec = text.strip_prefix("pi install ").unwrap_or(text).parse::<PackageSpec>().ok();
        let name = spec.as_ref().map(|spec| spec.name.as_str());
        let slot = |name: &str| self.shelf.slot_of_name(name);
        let exact = name.and_then(|name| slot(name).or_else(|| slot(&name.to_lowercase())));
        let mut matches = self.text.matches(name.filter(|_| exact.is_some()).unwrap_or(text))?;
        if let Some(slot) = exact {
            matches.retain(|found| found.slot != slot);
            matches.push(Match { slot, score: f32::INFINITY });
        }
        Ok(matches)
    }

    /// The page by relevance, and one more.
    fn best(&self, matches: &[Match], hits: &Bits, query: &Query) -> Vec<(Cursor, u32)> {
        let shelf = &self.shelf;
        // The bits of a positive float order as the float does.
        let figure = |found: &Match| -i64::from((found.score * shelf.standing[found.slot as usize]).to_bits());
        // Every score shifts a little when the index changes, so the cursor's package is scored afresh.
        let after = query.after.map(|cursor| {
            let slot = shelf.cards.partition_point(|card| card.id < cursor.id) as u32;
            let again = matches.iter().find(|found| found.slot == slot && shelf.at(slot).id == cursor.id);
            again.map_or((cursor.figure, slot), |found| (figure(found), slot + 1))
        });
        let mut best = BinaryHeap::with_capacity(query.limit + 1);
        for found in matches {
            let place = (figure(found), found.slot);
            let full = best.len() > query.limit;
            if (full && best.peek() < Some(&place)) || Some(place) < after || !hits.contains(found.slot) {
                continue;
            }
            if full {
                best.pop();
            }
            best.push(place);
        }
        let best = best.into_sorted_vec().into_iter();
        best.map(|(figure, slot)| (Cursor { figure, tie: 0, id: shelf.at(slot).id }, slot)).collect()
    }

    /// The page in one of the prepared orders, and one more.
    fn first_in_order(&self, hits: &Bits, query: &Query) -> Vec<(Cursor, u32)> {
        let order = self.shelf.order(query.sort);
        let place = |slot: u32| query.sort.place(self.shelf.at(slot));
        let start = query.after.map_or(0, |after| order.partition_point(|&slot| place(slot) <= after));
        let slots = order[start..].iter().copied().filter(|&slot| hits.contains(slot));
        slots.take(query.limit + 1).map(|slot| (place(slot), slot)).collect()
    }
}
