//! `piprobe check`, and the gates and output that it shares with `probe`, under the real Pi in the real sandbox.

mod clashes;
mod gates;
mod reference;
mod settings;
mod user;
