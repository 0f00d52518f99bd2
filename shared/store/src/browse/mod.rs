//! Read queries behind the site's pages and the API.

mod digest;

pub use digest::{Digest, Restraint};
