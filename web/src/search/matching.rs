//! Which packages have enough of a query's words.
//!
//! Facet counts need every match, so tantivy's top-k pruning cannot help. Sets of bits find them all without scoring any.

use std::collections::BTreeMap;

use super::{
    TextView,
    plan::{Clause, Plan},
};
use crate::catalog::Bits;

/// With fewer matches than this, packages that lack some of the words are shown after them.
const TOO_FEW: usize = 3;
/// The words' shares of a query are rounded to this many parts.
const PARTS: f32 = 32.0;

pub struct Matches<'a> {
    pub all: Bits,
    pub(super) view: &'a TextView,
    pub(super) clauses: Vec<Clause>,
    pub(super) words: Vec<Word>,
}

pub(super) struct Word {
    /// Of the query, by rarity.
    pub share: f32,
    pub packages: Bits,
}

impl TextView {
    pub fn matches(&self, query: &str) -> tantivy::Result<Matches<'_>> {
        let Plan { clauses, rarity } = Plan::new(self, query)?;
        let known: Vec<f32> = rarity.iter().flatten().copied().collect();
        let typical = known.iter().sum::<f32>() / known.len() as f32;
        let whole = typical * rarity.len() as f32;
        let word =
            |rarity: &Option<f32>| Word { share: rarity.unwrap_or(typical) / whole, packages: Bits::none(self.slots) };
        let mut words: Vec<_> = rarity.iter().filter(|_| !known.is_empty()).map(word).collect();
        for clause in &clauses {
            for (_, word) in words.iter_mut().enumerate().filter(|(at, _)| clause.covers >> at & 1 == 1) {
                self.mark(&clause.postings, &mut word.packages)?;
            }
        }
        let mut all = match &words[..] {
            [] => Bits::none(self.slots),
            [only] => only.packages.clone(),
            [first, second] => first.packages.clone().and(&second.packages),
            _ => with_enough_of(&words, self.slots),
        };
        // Real words that hardly occur together still deserve the nearest packages. Gibberish does not.
        if 2 * known.len() >= words.len() && all.iter().nth(TOO_FEW - 1).is_none() {
            words.iter().for_each(|word| all.add(&word.packages));
        }
        Ok(Matches { all, view: self, clauses, words })
    }
}

/// The packages whose words make up over two fifths of the query.
fn with_enough_of(words: &[Word], slots: usize) -> Bits {
    let parts = |word: &Word| ((word.share * PARTS).round() as usize).max(1);
    let mut left: usize = words.iter().map(parts).sum();
    let needed = left * 2 / 5 + 1;
    // For each number of parts that some packages have reached, those packages. A number that cannot grow to `needed` is dropped.
    let mut reached = BTreeMap::from([(0, Bits::all(slots))]);
    for word in words {
        left -= parts(word);
        let sums: Vec<_> = reached.range(..needed).rev().map(|(sum, _)| *sum).collect();
        for sum in sums {
            let grown = reached[&sum].clone().and(&word.packages);
            reached.entry(needed.min(sum + parts(word))).and_modify(|bits| bits.add(&grown)).or_insert(grown);
        }
        reached.retain(|sum, _| sum + left >= needed);
    }
    reached.remove(&needed).unwrap_or_else(|| Bits::none(slots))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_sets_agree_with_adding_up_each_package(given in proptest::collection::vec((1..12u8, 0..u64::MAX), 3..16)) {
            let words: Vec<_> =
                given.iter().map(|&(parts, bits)| Word { share: f32::from(parts) / PARTS, packages: Bits(vec![bits]) }).collect();
            let signed = |slot: &u32, &(parts, bits): &(u8, u64)| i32::from(parts) * if bits >> slot & 1 == 1 { 3 } else { -2 };
            let expected = (0..64).filter(|slot| given.iter().map(|word| signed(slot, word)).sum::<i32>() > 0);
            proptest::prop_assert_eq!(Vec::from_iter(with_enough_of(&words, 64).iter()), Vec::from_iter(expected));
        }
    }
}
