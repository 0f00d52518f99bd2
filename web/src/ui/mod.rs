//! The parts that pages are made of.

#[macro_use]
mod html;

pub mod chart;
pub mod format;
mod layout;
pub mod lists;
pub mod parts;

pub use html::{Html, each, maybe, when};
pub use layout::{Follow, Page, search_form};
use piprobe_shared::{Verdict, report::Kind};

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
