//! Which jobs a package is for.
