//! The crawler against the npm stand-in, and the whole product against a real Verdaccio.

mod by_name;
mod discovery;
mod downloads;
mod faults;
mod feed;
mod rig;
mod schedules;
mod standin;
