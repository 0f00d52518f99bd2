//! The catalog's storage, queue, subscriptions and commands, on SQLite and on PostgreSQL.

#[macro_use]
mod support;

mod backup;
mod change_log;
mod delivery;
mod planning;
