//! Sets of slots, one bit each.

#[derive(Debug, Clone, Default)]
pub struct Bits(pub Vec<u64>);

impl Bits {
    pub fn none(slots: usize) -> Self {
        Self(vec![0; slots.div_ceil(64)])
    }

    pub fn all(slots: usize) -> Self {
        let mut words = vec![u64::MAX; slots / 64];
        words.extend((!slots.is_multiple_of(64)).then(|| (1 << (slots % 64)) - 1));
        Self(words)
    }

    pub fn insert(&mut self, slot: u32) {
        self.0[slot as usize / 64] |= 1 << (slot % 64);
    }

    pub fn contains(&self, slot: u32) -> bool {
        self.0[slot as usize / 64] >> (slot % 64) & 1 == 1
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }
}

/// The positions of the bits that are set, ascending.
pub fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(at, &word)| {
        let rest =
            std::iter::successors((word != 0).then_some(word), |rest| Some(rest & (rest - 1)).filter(|&r| r != 0));
        rest.map(move |rest| at * 64 + rest.trailing_zeros() as usize)
    })
}
