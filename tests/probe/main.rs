//! `piprobe probe`, with the real Pi in the real sandbox.

mod containment;
mod effects;
mod evaluate;
mod hostile;
mod installing;
mod lab;
mod live_model;
mod loading;
mod modes;
mod record;
mod reference;
mod sources;
mod toolchain;
mod use_cases;
