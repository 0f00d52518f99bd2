//! Settings that several commands share. Each is a flag and a variable.
