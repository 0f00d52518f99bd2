//! Fresh random values, which only a real round trip can bring back.

use rand::seq::IndexedRandom;

pub fn from(alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(pick(alphabet.as_bytes()))).collect()
}

pub fn hex(length: usize) -> String {
    from("0123456789abcdef", length)
}

/// Letters only, so that it survives as one word in a search index, a slug or an identifier.
pub fn word() -> String {
    format!("zq{}", from("bcdfghjkmnpqrtvwxz", 10))
}

pub fn pick<T: Copy>(choices: &[T]) -> T {
    *choices.choose(&mut rand::rng()).expect("there is a choice")
}
