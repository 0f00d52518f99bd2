//! Finding packages on npm and keeping their metadata fresh.
