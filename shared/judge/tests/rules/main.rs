//! The rules, on recorded probes of the fixtures and on observations built for an edge case. No sandbox is needed.

mod builder;
mod effects;
mod first_format;
mod health;
mod needs;
mod package;
mod reasons;
mod replay;
mod tasks;
