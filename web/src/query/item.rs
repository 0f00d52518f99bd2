//! One package in a list.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use piprobe_shared::{Outcome, UseCase, Verdict};
use piprobe_store::entity::package::State;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::catalog::PackageSummary;

/// One version of a package, with its verdict on one version of Pi.
#[derive(Serialize, ToSchema)]
pub struct Item<'a> {
    pub name: &'a str,
    /// Null until the registry has answered.
    pub version: Option<&'a str>,
    pub description: &'a str,
    /// Null when unknown.
    pub monthly_downloads: Option<u64>,
    pub verdict: Verdict,
    /// The reason for the verdict, or for having none yet.
    #[schema(value_type = String)]
    pub summary: Cow<'a, str>,
    /// Null until Pi's releases are known.
    pub pi_version: Option<&'a str>,
    /// Tokens added to every request. Null while pending.
    pub tokens_added: Option<i64>,
    /// Best first.
    pub use_cases: Vec<UseCase>,
    /// The outcome of each use case, by its id. Empty while pending.
    #[serde(serialize_with = "outcomes")]
    #[schema(value_type = std::collections::HashMap<String, Outcome>)]
    pub outcomes: &'a [(UseCase, Outcome, String)],
    /// Names of the tools that it adds.
    pub tool_names: &'a [String],
    /// Added time to the first model request.
    pub startup_ms: Option<u64>,
    /// The monthly downloads of about a week before.
    pub earlier_downloads: Option<i64>,
    pub license: Option<&'a str>,
    pub published_at: Option<DateTime<Utc>>,
    /// The author's message.
    pub deprecated: Option<&'a str>,
    /// Whether the registry has stopped serving the package.
    pub unpublished: bool,
}

fn outcomes<S: Serializer>(results: &&[(UseCase, Outcome, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(results.iter().map(|(use_case, outcome, _)| (use_case, outcome)))
}

impl<'a> Item<'a> {
    pub fn new(package: &'a PackageSummary, pi_version: Option<&'a str>) -> Self {
        Self {
            name: &package.name,
            version: package.version.as_deref(),
            description: &package.description,
            monthly_downloads: package.downloads(),
            verdict: package.verdict,
            summary: package.summary(),
            pi_version,
            tokens_added: package.tokens(),
            use_cases: package.use_cases().collect(),
            outcomes: package.outcomes(),
            tool_names: package.tools(),
            startup_ms: package.startup_ms(),
            earlier_downloads: package.earlier_downloads,
            license: package.license.as_deref(),
            published_at: package.published_at,
            deprecated: package.deprecated.as_deref(),
            unpublished: package.state == State::Unpublished,
        }
    }
}

/// A slice of a longer list that is held in memory.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub fn from_params(params: &crate::http::Params, default_limit: usize) -> crate::http::Result<Self> {
        let offset = params.parsed::<u32>("offset", "a whole number")?.unwrap_or(0) as usize;
        Ok(Self { offset, limit: params.limit(default_limit, super::search::MAX_LIMIT)? })
    }

    pub fn of<T>(self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.offset).take(self.limit)
    }
}
