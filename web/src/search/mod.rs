//! Full-text search. tantivy keeps the words; this module decides what a word is and what a match is worth.

mod index;
mod plan;
mod score;
mod words;

pub use index::{Document, TextIndex};
pub use score::{Match, TextView};
