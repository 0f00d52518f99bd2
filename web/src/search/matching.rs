//! Which packages have enough of a query's words.
//!
//! The words are combined as bit sets, since facet counts need every match and a `BooleanQuery` is too slow for that.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::{
    plan::{Clause, Plan},
    view::TextView,
};

/// With fewer matches than this, packages that lack some of the words are shown after them.
const TOO_FEW: usize = 3;
/// The words' shares of a query are rounded to this many parts.
const PARTS: f32 = 32.0;

pub struct Matches {
    pub all: FixedBitSet,
    pub(super) clauses: Vec<Clause>,
    pub(super) words: Vec<Word>,
}

pub(super) struct Word {
    /// Of the query, by rarity.
    pub share: f32,
    pub packages: FixedBitSet,
}

impl TextView {
    pub fn matches(&self, query: &str) -> tantivy::Result<Matches> {
        let Plan { clauses, rarity } = Plan::new(self, query)?;
        let none = || FixedBitSet::with_capacity(self.size);
        let known: Vec<f32> = rarity.iter().flatten().copied().collect();
        let typical = known.iter().sum::<f32>() / known.len() as f32;
        let whole = typical * rarity.len() as f32;
        let word = |rarity: &Option<f32>| Word { share: rarity.unwrap_or(typical) / whole, packages: none() };
        let mut words: Vec<_> = rarity.iter().filter(|_| !known.is_empty()).map(word).collect();
        for clause in &clauses {
            words[clause.words.clone()].iter_mut().for_each(|word| word.packages.union_with(&clause.postings.slots));
        }
        let mut all = match &words[..] {
            [] => none(),
            [only] => only.packages.clone(),
            [first, second] => &first.packages & &second.packages,
            _ => with_enough_of(&words, self.size),
        };
        // Real words that rarely occur together fall back to matching any one of them. Gibberish does not.
        if 2 * known.len() >= words.len() && all.ones().nth(TOO_FEW - 1).is_none() {
            words.iter().for_each(|word| all.union_with(&word.packages));
        }
        Ok(Matches { all, clauses, words })
    }
}

/// The packages whose words make up over two fifths of the query.
fn with_enough_of(words: &[Word], size: usize) -> FixedBitSet {
    let parts = |word: &Word| ((word.share * PARTS).round() as usize).max(1);
    let mut left: usize = words.iter().map(parts).sum();
    let needed = left * 2 / 5 + 1;
    // For each number of parts that some packages have reached, those packages. A number that cannot grow to `needed` is dropped.
    let mut reached = BTreeMap::from([(0, FixedBitSet::with_capacity_and_blocks(size, std::iter::repeat(!0)))]);
    for word in words {
        left -= parts(word);
        let sums: Vec<_> = reached.range(..needed).rev().map(|(sum, _)| *sum).collect();
        for sum in sums {
            let grown = &reached[&sum] & &word.packages;
            reached.entry(needed.min(sum + parts(word))).and_modify(|set| set.union_with(&grown)).or_insert(grown);
        }
        reached.retain(|sum, _| sum + left >= needed);
    }
    reached.remove(&needed).unwrap_or_else(|| FixedBitSet::with_capacity(size))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_sets_agree_with_adding_up_each_package(given in proptest::collection::vec((1..12u8, 0..usize::MAX), 3..16)) {
            let word = |&(parts, bits): &(u8, usize)| Word {
                share: f32::from(parts) / PARTS,
                packages: FixedBitSet::with_capacity_and_blocks(64, [bits]),
            };
            let words: Vec<_> = given.iter().map(word).collect();
            let signed = |slot: &usize, &(parts, bits): &(u8, usize)| i32::from(parts) * if bits >> slot & 1 == 1 { 3 } else { -2 };
            let expected = (0..64).filter(|slot| given.iter().map(|word| signed(slot, word)).sum::<i32>() > 0);
            proptest::prop_assert_eq!(Vec::from_iter(with_enough_of(&words, 64).ones()), Vec::from_iter(expected));
        }
    }
}
