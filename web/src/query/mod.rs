//! The questions that the site answers. Pages and the API both ask here, and differ only in how they show the answer.

pub mod detail;
pub mod diff;
pub mod item;
pub mod pi;
pub mod pin;
pub mod search;
pub mod stack;
pub mod status;
pub mod tool;
pub mod use_case;
