//! The catalog as lines of JSON, one for each package, that another catalog can load.

mod export;
mod import;

use chrono::{DateTime, NaiveDate, Utc};
pub use import::Imported;
use piprobe_shared::Report;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Metadata, Release, entity::package::Advisory};

/// The version of this format.
pub const SCHEMA: u32 = 1;

/// One package, with everything public that the catalog knows about it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DumpLine {
    pub schema: u32,
    pub name: String,
    /// The latest version.
    pub version: String,
    #[serde(flatten)]
    pub metadata: Metadata,
    pub deprecated: Option<String>,
    pub provenance: bool,
    pub published_at: Option<DateTime<Utc>>,
    /// Set for a package that the registry no longer serves.
    pub unpublished_at: Option<DateTime<Utc>>,
    pub monthly_downloads: Option<i64>,
    /// The monthly figure of about a week before.
    pub earlier_downloads: Option<i64>,
    pub advisories: Vec<Advisory>,
    pub readme: Option<String>,
    pub versions: Vec<Release>,
    pub downloads: Vec<DumpDownloads>,
    pub reports: Vec<Report>,
}

/// Downloads over the 30 days before one day.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DumpDownloads {
    pub day: NaiveDate,
    pub monthly: i64,
}

impl DumpLine {
    /// A package about which nothing else is known.
    pub fn new(name: &str, version: &str) -> Self {
        Self { schema: SCHEMA, name: name.to_owned(), version: version.to_owned(), ..Self::default() }
    }
}
