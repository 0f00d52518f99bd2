//! Full-text search. tantivy keeps the words; this module decides what a word is and what a match is worth.

mod index;
mod matching;
mod plan;
mod score;
mod synonyms;
mod view;
mod words;

pub use index::{Document, TextIndex};
pub use matching::Matches;
pub use score::Scored;
pub use view::TextView;
