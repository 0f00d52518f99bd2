//! The crawler's progress and problems, for the status page and the API.

use chrono::{DateTime, TimeDelta, Utc};
use piprobe_shared::{Service, keyword_enum};
use sea_orm::prelude::*;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use super::entity::{queue, state};
use crate::{Store, Write};

const COVERAGE: &str = "coverage";
const LAST_CRAWL: &str = "last_crawl";
/// Progress older than this was left by a process that died.
const PROGRESS_LIFETIME: TimeDelta = TimeDelta::minutes(20);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CrawlStatus {
    /// When the crawler last finished bringing packages up to date.
    pub last_crawl_at: Option<DateTime<Utc>>,
    /// Null until discovery has had an answer from search.
    pub coverage: Option<Coverage>,
    /// The long jobs that are running now.
    pub progress: Vec<Progress>,
    /// Services that are off, missing or failing.
    pub problems: Vec<Problem>,
    /// Packuments still to be read.
    pub queued: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Coverage {
    /// How many packages search says have the `pi-package` keyword. It leaves out new and deprecated ones.
    pub search_total: u64,
    /// How many of those search has actually shown.
    pub shown_by_search: u64,
    /// Packages in the catalog that have the keyword and are not deprecated. This can exceed `search_total`.
    pub in_catalog: u64,
    pub measured_at: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CrawlProgress)]
pub struct Progress {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
    pub seconds_left: Option<u64>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CrawlProblem)]
pub struct Problem {
    pub service: Service,
    /// A sentence without its full stop, that names no package and no address.
    pub message: String,
    pub since: DateTime<Utc>,
}

keyword_enum! {
    pub enum Stage { Search, Names, Metadata, Downloads, Advisories }
}

impl Stage {
    /// What is being done, to go before "120 of 4,000".
    pub fn label(self) -> &'static str {
        match self {
            Self::Search => "Searching",
            Self::Names => "Listing the registry's names",
            Self::Metadata => "Reading packages",
            Self::Downloads => "Reading download counts",
            Self::Advisories => "Checking advisories",
        }
    }
}

impl Store {
    pub async fn crawl_status(&self) -> anyhow::Result<CrawlStatus> {
        let mut status = CrawlStatus {
            last_crawl_at: self.crawl_state(LAST_CRAWL).await?,
            coverage: self.crawl_state(COVERAGE).await?,
            queued: queue::Entity::find().count(self.db()).await?,
            ..CrawlStatus::default()
        };
        for stage in Stage::VARIANTS {
            let progress: Option<Progress> = self.crawl_state(&format!("progress:{stage}")).await?;
            status.progress.extend(progress.filter(|progress| Utc::now() - progress.updated_at < PROGRESS_LIFETIME));
        }
        for service in Service::VARIANTS {
            status.problems.extend(self.problem(*service).await?);
        }
        Ok(status)
    }

    pub async fn note_crawl_finished(&self) -> anyhow::Result<()> {
        self.set_crawl_state(LAST_CRAWL, Some(&Utc::now())).await
    }

    pub async fn set_coverage(&self, coverage: &Coverage) -> anyhow::Result<()> {
        self.set_crawl_state(COVERAGE, Some(coverage)).await
    }

    pub async fn set_progress(&self, stage: Stage, progress: Option<&Progress>) -> anyhow::Result<()> {
        self.set_crawl_state(&format!("progress:{stage}"), progress).await
    }

    pub async fn problem(&self, service: Service) -> anyhow::Result<Option<Problem>> {
        self.crawl_state(&format!("problem:{service}")).await
    }

    /// Records or clears a service's problem, and returns whether that changed anything.
    pub async fn set_problem(&self, service: Service, message: Option<&str>) -> anyhow::Result<bool> {
        let known = self.problem(service).await?;
        if known.as_ref().map(|known| known.message.as_str()) == message {
            return Ok(false);
        }
        let since = known.map_or_else(Utc::now, |known| known.since);
        let problem = message.map(|message| Problem { service, message: message.to_owned(), since });
        self.set_crawl_state(&format!("problem:{service}"), problem.as_ref()).await?;
        Ok(true)
    }
}

impl Write {
    /// Drops the problems and the progress that an earlier run, perhaps with other settings, left behind.
    pub async fn forget_last_run(&self) -> anyhow::Result<()> {
        for prefix in ["problem:", "progress:"] {
            state::Entity::delete_many().filter(state::Column::Key.starts_with(prefix)).exec(self.db()).await?;
        }
        Ok(())
    }
}
