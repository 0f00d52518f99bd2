//! Full-text search with tantivy.
//!
//! `plan` turns what was typed into stems, `view` queries the index for each, `matching` finds the packages that have
//! enough of the words, and `ranking` orders those. A package is known here only by its id and its slot in the catalog.

mod index;
mod matching;
mod plan;
mod ranking;
mod synonyms;
mod view;
mod words;

pub use index::{Document, TextIndex};
pub use matching::Matches;
pub use view::TextView;
