//! How complete and how fresh the catalog is, and what its workers are doing.

use std::collections::BTreeMap;

use itertools::Itertools;
use piprobe_shared::Verdict;
use piprobe_store::{
    browse::ParkedProbe,
    crawl::CrawlStatus,
    entity::probe::{Reason, State},
};
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use crate::{Shared, http::Result};

const PARKED_SHOWN: u64 = 100;

#[derive(Serialize, ToSchema)]
pub struct Status {
    pub packages: usize,
    /// Packages whose latest version has a verdict on the headline Pi.
    pub probed: usize,
    #[schema(value_type = BTreeMap<String, usize>)]
    pub verdicts: BTreeMap<Verdict, usize>,
    /// Headline first.
    pub pi_versions: Vec<String>,
    /// Probes that are owed, by reason.
    #[schema(value_type = BTreeMap<String, i64>)]
    pub queue: BTreeMap<Reason, i64>,
    pub parked_total: i64,
    /// Probes that gave no result several times. None of them is a verdict.
    pub parked: Vec<ParkedProbe>,
    /// Tracked names that this registry does not have.
    pub not_found: Vec<String>,
    pub workers: Workers,
    pub crawl: CrawlStatus,
    /// Packages that this process has yet to check against its search index.
    pub index_backlog: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Workers {
    /// Processes that are taking jobs.
    pub working: usize,
    /// How many probes they run at once.
    pub slots: i64,
    /// Processes that are running and take no jobs.
    pub stopped: usize,
    /// Why they take none, with the fix.
    pub problems: Vec<String>,
}

impl Shared {
    pub async fn workers(&self) -> Result<Workers> {
        let (working, stopped): (Vec<_>, Vec<_>) =
            self.store.live_workers().await?.into_iter().partition(|worker| worker.problem.is_none());

        Ok(Workers {
            working: working.len(),
            slots: working.iter().map(|worker| i64::from(worker.slots)).sum(),
            stopped: stopped.len(),
            problems: stopped.into_iter().filter_map(|worker| worker.problem).sorted().dedup().collect(),
        })
    }

    pub async fn status(&self) -> Result<Status> {
        let indexed = self.catalog.indexed();
        let snapshot = &indexed.snapshot;
        let mut queue: BTreeMap<_, _> = Reason::VARIANTS.iter().map(|&reason| (reason, 0)).collect();
        let mut parked_total = 0;
        for count in self.store.queue_counts().await? {
            *if *count.state == State::Parked { &mut parked_total } else { queue.entry(*count.reason).or_default() } +=
                count.probes;
        }
        Ok(Status {
            packages: snapshot.packages.len(),
            probed: snapshot.probed(),
            verdicts: Verdict::VARIANTS.iter().map(|&verdict| (verdict, snapshot.count(verdict))).collect(),
            pi_versions: snapshot.pi_versions.clone(),
            queue,
            parked_total,
            parked: if parked_total > 0 { self.store.parked_probes(PARKED_SHOWN).await? } else { Vec::new() },
            not_found: snapshot.missing.clone(),
            crawl: self.store.crawl_status().await?,
            workers: self.workers().await?,
            index_backlog: indexed.index_backlog,
        })
    }
}
