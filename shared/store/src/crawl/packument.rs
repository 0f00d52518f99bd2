//! What one request for a packument yields, and what that means for the catalog.

use chrono::{DateTime, Utc};
use piprobe_shared::PackageName;

use crate::{Metadata, Release};

#[derive(Debug, Clone, PartialEq)]
pub struct FetchedPackument {
    pub name: PackageName,
    pub etag: Option<String>,
    pub rev: Option<String>,
    pub answer: Answer,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Published(Box<Listing>),
    Unpublished {
        at: Option<DateTime<Utc>>,
        security_hold: bool,
        releases: Vec<Release>,
    },
    NotFound,
    /// The same as the packument whose ETag was sent.
    Unchanged,
    /// The request failed, for this reason.
    Failed(String),
}

/// A package as its latest version describes it. All text is bounded and printable.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    pub latest: Release,
    /// It has the keyword or a `pi` manifest.
    pub is_pi: bool,
    pub metadata: Metadata,
    pub readme: Option<String>,
    pub releases: Vec<Release>,
}

/// What a fetched packument changed in the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It is listed, and was not before.
    Admitted,
    /// Its latest version is another one.
    NewVersion,
    /// It is listed at the same version as before.
    Same,
    /// It was listed until now.
    Withdrawn,
    Unpublished,
    NotFound,
    NotPi,
    /// The fetch failed, for this reason.
    Failed(String),
}
