//! The catalog's storage, queue, subscriptions and commands, on SQLite and on PostgreSQL.

#[macro_use]
mod support;

mod backup;
mod change_log;
mod commands;
mod delivery;
mod end_to_end;
mod outdated;
mod planning;
mod stored;
mod subscribing;
mod workers;
