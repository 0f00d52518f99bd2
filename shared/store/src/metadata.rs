//! What the registry says about a package. The crawler parses it from a packument, and a dump carries it.

use chrono::{DateTime, Utc};
use piprobe_shared::UseCase;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Json,
    entity::{package, version},
};

/// How a package's latest version describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PackageMetadata)]
pub struct Metadata {
    pub description: String,
    pub keywords: Vec<String>,
    pub license: Option<String>,
    pub repository: Option<String>,
    pub repository_directory: Option<String>,
    pub homepage: Option<String>,
    pub maintainers: Vec<String>,
    pub pi_range: Option<String>,
    pub use_cases: Vec<UseCase>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = DumpVersion)]
pub struct Release {
    pub version: String,
    pub published_at: Option<DateTime<Utc>>,
    pub deprecated: Option<String>,
    pub provenance: bool,
    pub removed: bool,
}

impl Release {
    pub(crate) fn into_row(self, package_id: i64) -> version::Model {
        let Self { version, published_at, deprecated, provenance, removed } = self;
        version::Model { package_id, version, published_at, deprecated, provenance, removed }
    }
}

impl Metadata {
    pub(crate) fn of(row: &package::Model) -> Self {
        Self {
            description: row.description.clone(),
            keywords: row.keywords.0.clone(),
            license: row.license.clone(),
            repository: row.repository.clone(),
            repository_directory: row.repository_directory.clone(),
            homepage: row.homepage.clone(),
            maintainers: row.maintainers.0.clone(),
            pi_range: row.pi_range.clone(),
            use_cases: row.use_cases.0.clone(),
        }
    }

    pub(crate) fn apply_to(self, row: package::Model) -> package::Model {
        package::Model {
            description: self.description,
            keywords: Json(self.keywords),
            license: self.license,
            repository: self.repository,
            repository_directory: self.repository_directory,
            homepage: self.homepage,
            maintainers: Json(self.maintainers),
            pi_range: self.pi_range,
            use_cases: Json(self.use_cases),
            ..row
        }
    }
}
