//! Filters, and the number of packages that each further filter would leave.
//!
//! Each value keeps its packages as a bit set. tantivy's facet collector visits every match, which is too slow here.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use fixedbitset::FixedBitSet;
use piprobe_shared::{UseCase, Verdict, keyword_enum, report::Kind};
use piprobe_store::AbsentEffect;
use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::PackageSummary;

/// Licences are free text. The commonest get a count; any other can still be filtered by.
const COUNTED_LICENSES: usize = 8;
const NO_LICENSE: &str = "none";
/// Each band of tokens added to a request: its upper bound, its value and its label.
const TOKEN_BANDS: [(i64, &str, &str); 4] = [
    (0, "none", "None"),
    (999, "low", "Under 1,000"),
    (4_999, "medium", "1,000 to 4,999"),
    (i64::MAX, "high", "5,000 or more"),
];

/// In the order in which people look for them.
pub const VERDICTS: [Verdict; 9] = [
    Verdict::Ready,
    Verdict::Caveats,
    Verdict::Unproven,
    Verdict::NeedsSetup,
    Verdict::NeedsUi,
    Verdict::Broken,
    Verdict::Suspicious,
    Verdict::NotApplicable,
    Verdict::Pending,
];

pub fn kind_label(kind: Kind) -> &'static str {
    match kind {
        Kind::Extension => "Extension",
        Kind::Skill => "Skills",
        Kind::Prompt => "Prompts",
        Kind::Theme => "Themes",
        Kind::Library => "Library",
    }
}

keyword_enum! {
    /// Each is named as its query parameter.
    pub enum Facet { Verdict, UseCase, Effect, Tokens, Kind, WorksOn, License }
}

/// Chosen values. A package must have all chosen effects and Pi versions, and any one of each other facet's.
pub type Filter = Vec<(Facet, String)>;

impl Facet {
    pub fn title(self) -> &'static str {
        match self {
            Self::Verdict => "Verdict",
            Self::UseCase => "Use case",
            Self::Effect => "Effects",
            Self::Tokens => "Tokens per request",
            Self::Kind => "Kind",
            Self::WorksOn => "Works on Pi",
            Self::License => "Licence",
        }
    }

    /// Every value with its label, or nothing for a facet whose values come from the data.
    pub fn fixed_values(self) -> Vec<(&'static str, &'static str)> {
        match self {
            Self::Verdict => VERDICTS.iter().map(|&v: &Verdict| (v.into(), v.label())).collect(),
            Self::UseCase => UseCase::VARIANTS.iter().map(|&use_case| (use_case.into(), use_case.label())).collect(),
            Self::Effect => AbsentEffect::VARIANTS.iter().map(|&effect| (effect.into(), effect.label())).collect(),
            Self::Tokens => TOKEN_BANDS.iter().map(|&(_, value, label)| (value, label)).collect(),
            Self::Kind => Kind::VARIANTS.iter().map(|&kind| (kind.into(), kind_label(kind))).collect(),
            Self::WorksOn | Self::License => Vec::new(),
        }
    }

    pub fn needs_all(self) -> bool {
        matches!(self, Self::Effect | Self::WorksOn)
    }

    fn values_of<'a>(self, package: &'a PackageSummary, mut each: impl FnMut(&'a str)) {
        let digest = package.digest.iter();
        match self {
            Self::Verdict => each(package.verdict.into()),
            Self::UseCase => package.use_cases().for_each(|use_case| each(use_case.into())),
            Self::Effect => digest.flat_map(|digest| &digest.absent_effects).for_each(|effect| each(effect.into())),
            Self::Kind => digest.flat_map(|digest| &digest.kinds).for_each(|kind| each(kind.into())),
            Self::License => each(package.license.as_deref().unwrap_or(NO_LICENSE)),
            Self::Tokens => {
                let band = |tokens| TOKEN_BANDS.iter().find(|band| tokens <= band.0);
                package.measured_tokens().and_then(band).into_iter().for_each(|band| each(band.1));
            }
            Self::WorksOn => {
                let works = |verdict: Verdict| verdict.passes() && verdict != Verdict::NotApplicable;
                package.matrix.iter().filter(|(_, verdict)| works(*verdict)).for_each(|(pi, _)| each(pi));
            }
        }
    }
}

/// One facet's counted values, and which packages have each.
struct Group {
    facet: Facet,
    /// Value and label.
    values: Vec<(Cow<'static, str>, Cow<'static, str>)>,
    /// The packages of each value.
    sets: Vec<FixedBitSet>,
}

pub struct Facets(Vec<Group>);

impl Group {
    fn new(facet: Facet, packages: &[Arc<PackageSummary>], pi_versions: &[String]) -> Self {
        let values: Vec<(Cow<str>, Cow<str>)> = match facet {
            Facet::WorksOn => pi_versions.iter().map(|pi| (pi.clone().into(), pi.clone().into())).collect(),
            Facet::License => {
                let label = |name: &str| if name == NO_LICENSE { "Not stated" } else { name }.to_owned();
                common_licenses(packages).map(|name| (name.to_owned().into(), label(name).into())).collect()
            }
            _ => facet.fixed_values().into_iter().map(|(value, label)| (value.into(), label.into())).collect(),
        };
        let mut sets = vec![FixedBitSet::with_capacity(packages.len()); values.len()];
        for (slot, package) in packages.iter().enumerate() {
            facet.values_of(package, |value| {
                if let Some(column) = values.iter().position(|(known, _)| known == value) {
                    sets[column].insert(slot);
                }
            });
        }
        Self { facet, values, sets }
    }

    fn having(&self, wanted: &str, packages: &[Arc<PackageSummary>]) -> FixedBitSet {
        if let Some(column) = self.values.iter().position(|(value, _)| value.eq_ignore_ascii_case(wanted)) {
            return self.sets[column].clone();
        }
        let mut bits = FixedBitSet::with_capacity(packages.len());
        for (slot, package) in packages.iter().enumerate() {
            self.facet.values_of(package, |value| {
                if value.eq_ignore_ascii_case(wanted) {
                    bits.insert(slot);
                }
            });
        }
        bits
    }

    /// The packages that this facet's part of the filter lets through, if it has a part.
    fn admits(&self, filter: &Filter, packages: &[Arc<PackageSummary>]) -> Option<FixedBitSet> {
        let chosen = filter.iter().filter(|(facet, _)| *facet == self.facet);
        chosen
            .map(|(_, value)| self.having(value, packages))
            .reduce(|all, next| if self.facet.needs_all() { &all & &next } else { &all | &next })
    }

    fn count(&self, among: &FixedBitSet) -> Vec<u64> {
        self.sets.iter().map(|having| count_shared(having.as_slice(), among.as_slice())).collect()
    }
}

/// The baseline of x86-64 has no instruction that counts bits, so this is also compiled for processors that do.
#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn count_shared(a: &[usize], b: &[usize]) -> u64 {
    a.iter().zip(b).map(|(a, b)| u64::from((a & b).count_ones())).sum()
}

fn common_licenses(packages: &[Arc<PackageSummary>]) -> impl Iterator<Item = &str> {
    let mut counts = HashMap::<&str, usize>::new();
    packages.iter().for_each(|package| Facet::License.values_of(package, |name| *counts.entry(name).or_default() += 1));
    // A comma would read as two values in a query.
    let mut counts = Vec::from_iter(counts.into_iter().filter(|(name, _)| !name.contains(',') && name.len() <= 40));
    counts.sort_unstable_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    counts.into_iter().take(COUNTED_LICENSES).map(|(name, _)| name)
}

impl Facets {
    pub fn new(packages: &[Arc<PackageSummary>], pi_versions: &[String]) -> Self {
        Self(Facet::VARIANTS.iter().map(|&facet| Group::new(facet, packages, pi_versions)).collect())
    }

    /// Narrows `matches` to the filter, and counts each value.
    pub fn apply(
        &self,
        matches: &FixedBitSet,
        filter: &Filter,
        packages: &[Arc<PackageSummary>],
    ) -> (FixedBitSet, FacetCounts<'_>) {
        let admitted: Vec<_> =
            self.0.iter().filter_map(|group| Some((group.facet, group.admits(filter, packages)?))).collect();
        let without = |skipped: Option<Facet>| {
            let others = admitted.iter().filter(|(facet, _)| Some(*facet) != skipped);
            others.fold(matches.clone(), |bits, (_, admits)| &bits & admits)
        };
        let hits = without(None);
        let counts = self.0.iter().map(|group| {
            // Choosing a second verdict widens the list, so such a facet is counted without its own choices.
            let widens = !group.facet.needs_all() && admitted.iter().any(|(facet, _)| *facet == group.facet);
            (group, if widens { group.count(&without(Some(group.facet))) } else { group.count(&hits) })
        });
        let counts = FacetCounts(counts.collect());
        (hits, counts)
    }
}

pub struct FacetCounts<'a>(Vec<(&'a Group, Vec<u64>)>);

impl FacetCounts<'_> {
    /// Value, label and count.
    pub fn of(&self, facet: Facet) -> impl Iterator<Item = (&str, &str, u64)> {
        let (group, counts) = &self.0[facet as usize];
        group.values.iter().zip(counts).map(|((value, label), count)| (value.as_ref(), label.as_ref(), *count))
    }
}

/// `{"verdict": {"ready": 3}}`, without the values that no package has.
impl Serialize for FacetCounts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Values<'a>(&'a FacetCounts<'a>, Facet);
        impl Serialize for Values<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.of(self.1).filter(|value| value.2 > 0).map(|(value, _, n)| (value, n)))
            }
        }
        serializer.collect_map(Facet::VARIANTS.iter().map(|&facet| (facet, Values(self, facet))))
    }
}
