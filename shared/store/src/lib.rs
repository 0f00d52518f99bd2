//! The catalog's database: entities and queries.

pub mod browse;
pub mod crawl;
