//! Domain types and the report format.
