//! The catalog's pages, JSON API, feeds and search.
