//! Every listed package, with the look-ups and orders that requests need worked out in advance.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use fixedbitset::FixedBitSet;
use piprobe_shared::{PackageSpec, UseCase, Verdict, rank::Ranking};
use piprobe_store::entity::package::State;
use strum::VariantArray;

use super::{PackageSummary, Sort, facets::Facets};

/// A package's slot is its position in `packages`, which are in the order of their ids.
pub struct Snapshot {
    /// The Pi versions that every package is probed on, headline first.
    pub pi_versions: Vec<String>,
    pub packages: Vec<Arc<PackageSummary>>,
    /// Tracked names that the registry does not have.
    pub missing: Vec<String>,
    /// For each Pi that is tracked or has reports, how many packages have each verdict.
    pub verdicts_by_pi: HashMap<String, BTreeMap<Verdict, usize>>,
    /// Every slot.
    pub(super) all: FixedBitSet,
    pub(super) facets: Facets,
    pub(super) rank_boosts: Vec<f32>,
    ids: Vec<i64>,
    by_name: Vec<u32>,
    orders: Vec<Vec<u32>>,
    rankings: Vec<Ranking>,
    offered: Owners,
    exclusive: Owners,
    verdicts: [usize; Verdict::VARIANTS.len()],
}

impl Snapshot {
    /// `tracked` comes in the order of ids.
    pub fn new(pi_versions: Vec<String>, tracked: Vec<Arc<PackageSummary>>) -> Self {
        let missing =
            tracked.iter().filter(|package| package.is_missing()).map(|package| package.name.clone()).collect();
        let packages: Vec<_> = tracked.into_iter().filter(|package| package.is_shown()).collect();
        let orders: Vec<_> =
            Sort::VARIANTS.iter().map(|sort| order(&packages, |package| sort.place(package))).collect();
        let mut candidates = vec![Vec::new(); UseCase::VARIANTS.len()];
        let (mut offered, mut exclusive) = (Owners::default(), Owners::default());
        let mut verdicts = [0; _];
        for &slot in &orders[Sort::Downloads as usize] {
            let package = &packages[slot as usize];
            verdicts[package.verdict as usize] += 1;
            if package.state == State::Listed {
                package
                    .use_cases()
                    .for_each(|use_case| candidates[use_case as usize].push(package.candidate(use_case)));
                offered.add(slot, package.tools());
                exclusive.add(slot, package.exclusive());
            }
        }
        Self {
            verdicts_by_pi: verdicts_by_pi(&pi_versions, &packages),
            all: (0..packages.len()).collect(),
            facets: Facets::new(&packages, &pi_versions),
            rank_boosts: packages.iter().map(|package| package.rank_boost()).collect(),
            ids: packages.iter().map(|package| package.id).collect(),
            by_name: order(&packages, |package| package.name.as_str()),
            rankings: candidates.into_iter().map(Ranking::new).collect(),
            offered,
            exclusive,
            pi_versions,
            missing,
            orders,
            verdicts,
            packages,
        }
    }

    /// The Pi version whose verdicts lists show. Unknown until Pi's releases have been fetched.
    pub fn headline_pi(&self) -> Option<&str> {
        self.pi_versions.first().map(String::as_str)
    }

    pub fn at(&self, slot: u32) -> &PackageSummary {
        &self.packages[slot as usize]
    }

    pub(super) fn slot_of_id(&self, id: i64) -> Option<u32> {
        self.ids.binary_search(&id).ok().map(|slot| slot as u32)
    }

    pub(super) fn slot_of_name(&self, name: &str) -> Option<u32> {
        self.by_name.binary_search_by(|&slot| self.at(slot).name.as_str().cmp(name)).ok().map(|at| self.by_name[at])
    }

    pub fn named(&self, name: &str) -> Option<&PackageSummary> {
        self.slot_of_name(name).map(|slot| self.at(slot))
    }

    /// The package's summary, if it has a report for exactly this version and this Pi.
    pub fn current(&self, spec: &PackageSpec, pi: Option<&str>) -> Option<&PackageSummary> {
        let package =
            self.named(spec.name.as_str()).filter(|package| package.digest.is_some() && pi == self.headline_pi())?;
        (spec.wanted.is_none() || spec.wanted == package.version).then_some(package)
    }

    /// A listed name that this one may be a misspelling of.
    pub fn closest(&self, name: &str) -> Option<&str> {
        piprobe_shared::stack::closest(name, self.most_used().map(|package| package.name.as_str()))
    }

    pub(super) fn order(&self, sort: Sort) -> &[u32] {
        &self.orders[sort as usize]
    }

    pub fn most_used(&self) -> impl Iterator<Item = &PackageSummary> {
        self.order(Sort::Downloads).iter().map(|&slot| self.at(slot))
    }

    pub fn ranking(&self, use_case: UseCase) -> &Ranking {
        &self.rankings[use_case as usize]
    }

    /// The packages that offer the model this tool, most used first.
    pub fn offering(&self, tool: &str) -> impl ExactSizeIterator<Item = &PackageSummary> + use<'_> {
        self.offered.of(tool).iter().map(|&slot| self.at(slot))
    }

    /// The packages that register this tool or `--flag` while loading, most used first.
    pub fn exclusive_owners(&self, name: &str) -> impl ExactSizeIterator<Item = &PackageSummary> + use<'_> {
        self.exclusive.of(name).iter().map(|&slot| self.at(slot))
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.verdicts[verdict as usize]
    }

    pub fn probed(&self) -> usize {
        self.packages.len() - self.count(Verdict::Pending)
    }
}

/// The slots of the packages that have each name.
#[derive(Default)]
struct Owners(HashMap<String, Vec<u32>>);

impl Owners {
    fn add(&mut self, slot: u32, names: &[String]) {
        for name in names {
            match self.0.get_mut(name) {
                Some(slots) => slots.extend(Some(slot).filter(|slot| slots.last() != Some(slot))),
                None => drop(self.0.insert(name.clone(), vec![slot])),
            }
        }
    }

    fn of(&self, name: &str) -> &[u32] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

fn order<'a, K: Ord>(packages: &'a [Arc<PackageSummary>], key: impl Fn(&'a PackageSummary) -> K) -> Vec<u32> {
    let mut keyed: Vec<(K, u32)> = packages.iter().map(|package| key(package)).zip(0..).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, slot)| slot).collect()
}

fn verdicts_by_pi(tracked: &[String], packages: &[Arc<PackageSummary>]) -> HashMap<String, BTreeMap<Verdict, usize>> {
    let mut counts: BTreeMap<&str, BTreeMap<_, _>> = tracked.iter().map(|pi| (pi.as_str(), BTreeMap::new())).collect();
    for (pi, verdict) in packages.iter().flat_map(|package| &package.matrix) {
        *counts.entry(pi).or_default().entry(*verdict).or_default() += 1;
    }
    counts.into_iter().map(|(pi, counts)| (pi.to_owned(), counts)).collect()
}
