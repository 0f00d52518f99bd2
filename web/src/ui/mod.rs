//! The parts that pages are made of.

#[macro_use]
mod html;

pub mod chart;
pub mod format;
mod layout;
pub mod lists;
pub mod parts;

pub use html::{Html, each, join, maybe, when};
pub use layout::{Page, follow_link, search_form, subscribe_button};
