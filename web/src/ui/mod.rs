//! The parts that pages are made of.

#[macro_use]
mod html;

pub mod chart;
pub mod format;
mod layout;
pub mod lists;
pub mod parts;

pub use html::{Html, each, maybe, when};
pub use layout::{FeedScope, Page, search_form};
