//! The catalog's database: entities and queries.
