//! What one request for a packument yields, and what that means for the catalog.

use chrono::{DateTime, Utc};
use piprobe_shared::{PackageName, UseCase};

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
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
    /// The same as the packument whose tag was sent.
    Unchanged,
    /// No usable answer, and why.
    Failed(String),
}

/// A package as its latest version describes it. All text is bounded and printable.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    pub latest: Release,
    /// It has the keyword or a `pi` manifest.
    pub is_pi: bool,
    pub description: String,
    pub keywords: Vec<String>,
    pub license: Option<String>,
    pub repository: Option<String>,
    pub repository_directory: Option<String>,
    pub homepage: Option<String>,
    pub maintainers: Vec<String>,
    pub pi_range: Option<String>,
    pub readme: Option<String>,
    pub use_cases: Vec<UseCase>,
    pub releases: Vec<Release>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Release {
    pub version: String,
    pub published_at: Option<DateTime<Utc>>,
    pub deprecated: Option<String>,
    pub provenance: bool,
    pub removed: bool,
}

/// What a reading meant.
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
    /// Nothing was learnt, for this reason.
    Failed(String),
}
