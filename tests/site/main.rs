//! The site and its API, served on loopback from a real database.

#[macro_use]
#[path = "../catalog/support/mod.rs"]
#[allow(dead_code, reason = "the catalog's own tests use the rest")]
mod support;

mod api;
mod browser;
mod chromium;
mod following;
mod hostile;
mod limits;
mod pages;
mod samples;
mod schema;
mod search;
mod site;
mod stack;
mod tools;
