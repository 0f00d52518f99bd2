//! The rules, on recorded probes of the fixtures and on observations built for an edge case. No sandbox is needed.

mod builder;
mod effects;
mod health;
mod package;
mod replay;
mod tasks;
