//! One page of packages for a query, with its total and facet counts.

use anyhow::Context;
use fixedbitset::FixedBitSet;
use piprobe_shared::PackageSpec;

use super::{Cursor, FacetCounts, Filter, IndexedSnapshot, PackageSummary, Sort};
use crate::search::Matches;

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
    pub packages: Vec<&'a PackageSummary>,
    pub next: Option<Cursor>,
    pub facets: FacetCounts<'a>,
}

impl IndexedSnapshot {
    pub fn search(&self, query: &Query) -> anyhow::Result<Results<'_>> {
        let snapshot = &self.snapshot;
        let matches = (!query.text.is_empty()).then(|| self.matches(&query.text)).transpose()?;
        let matched = matches.as_ref().map_or(&snapshot.all, |(matches, _)| &matches.all);
        let (hits, facets) = snapshot.facets.apply(matched, &query.filter, &snapshot.packages);
        let total = hits.count_ones(..);
        let mut page = match matches {
            Some((matches, exact)) if query.sort == Sort::Relevance => {
                snapshot.most_relevant(&matches, exact, hits, query.after, query.limit + 1)
            }
            _ => self.first_in_order(&hits, total, query),
        };
        let next = (page.len() > query.limit).then(|| page[query.limit - 1].0);
        page.truncate(query.limit);
        Ok(Results { total, packages: page.iter().map(|&(_, slot)| snapshot.at(slot)).collect(), next, facets })
    }

    /// Text matches, and the package of exactly that name.
    fn matches(&self, text: &str) -> anyhow::Result<(Matches, Option<u32>)> {
        let spec = text.strip_prefix("pi install ").unwrap_or(text).parse::<PackageSpec>().ok();
        let name = spec.as_ref().map(|spec| spec.name.as_str());
        let slot = |name: &str| self.snapshot.slot_of_name(name);
        let exact = name.and_then(|name| slot(name).or_else(|| slot(&name.to_lowercase())));
        let index = self.text.as_ref().context("the search index is not ready")?;
        let mut matches = index.matches(name.filter(|_| exact.is_some()).unwrap_or(text))?;
        exact.into_iter().for_each(|slot| matches.all.insert(slot as usize));
        Ok((matches, exact))
    }

    /// The page in one of the prepared orders, and one more.
    fn first_in_order(&self, hits: &FixedBitSet, total: usize, query: &Query) -> Vec<(Cursor, u32)> {
        let order = self.snapshot.order(query.sort);
        let place = |slot: u32| query.sort.place(self.snapshot.at(slot));
        // Sorting a few hits is quicker than scanning the whole order for them.
        if total * total < order.len() {
            let mut page = Vec::from_iter(hits.ones().map(|slot| (place(slot as u32), slot as u32)));
            page.retain(|(place, _)| Some(*place) > query.after);
            page.sort_unstable();
            return page;
        }
        let start = query.after.map_or(0, |after| order.partition_point(|&slot| place(slot) <= after));
        let slots = order[start..].iter().copied().filter(|&slot| hits.contains(slot as usize));
        slots.take(query.limit + 1).map(|slot| (place(slot), slot)).collect()
    }
}
