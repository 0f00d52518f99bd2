//! A stand-in for npm's registry, downloads and replication services.
