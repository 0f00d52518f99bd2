//! Sets of packages that are loaded together.
