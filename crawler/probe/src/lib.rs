//! Runs a Pi package under the real Pi in a sandbox, and records what it did.
