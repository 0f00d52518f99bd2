//! The crawler's tables. Losing them costs a fresh crawl and nothing else.

pub mod name;
pub mod queue;
pub mod search;
pub mod state;
