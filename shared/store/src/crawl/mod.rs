//! What the crawler writes and remembers.
