//! The crawler against the npm stand-in, and the whole product against a real Verdaccio.

mod by_name;
mod commands;
mod discovery;
mod downloads;
mod faults;
mod feed;
mod freshness;
mod postgres;
mod schedules;
mod standin;
#[path = "../catalog/support/mod.rs"]
#[allow(dead_code, unused_macros, reason = "the catalog's tests use the rest")]
mod support;
mod test_env;
mod verdaccio;
