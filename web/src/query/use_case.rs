//! The packages for each job, best first, with reasons.

use piprobe_shared::{Outcome, UseCase, rank::Candidate, text};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    detail::Snippets,
    item::{Item, Window},
};
use crate::{
    catalog::Snapshot,
    http::{Problem, Result},
};

const PICKS: usize = 3;

#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
pub struct UseCaseSummary<'a> {
    pub id: UseCase,
    pub label: &'a str,
    pub purpose: &'a str,
    /// How many packages are for this job.
    pub total: usize,
    /// How many of them can be recommended.
    pub passing: usize,
    /// The best of those.
    pub picks: Vec<Ranked<'a>>,
}

/// A package at one job.
#[derive(Serialize, ToSchema)]
pub struct Ranked<'a> {
    #[serde(flatten)]
    pub item: Item<'a>,
    pub outcome: Outcome,
    /// Whether it can be recommended for the job.
    pub pick: bool,
    /// Why it is a pick, or why it falls short.
    pub reason: String,
    pub warnings: usize,
    /// For a package that falls short, picks to use in its place.
    pub alternatives: Vec<&'a str>,
    /// A pinned `pi install` command.
    pub install: Option<String>,
}

pub fn parse(id: &str) -> Result<UseCase> {
    id.parse().map_err(|_| Problem::not_found(format!("There is no use case called \"{}\".", text::one_line(id, 60))))
}

pub fn summary(snapshot: &Snapshot, id: UseCase) -> UseCaseSummary<'_> {
    let ranking = snapshot.ranking(id);
    UseCaseSummary {
        id,
        label: id.label(),
        purpose: id.purpose(),
        total: ranking.all().len(),
        passing: ranking.picks().len(),
        picks: ranking.picks().iter().take(PICKS).filter_map(|pick| ranked(snapshot, id, pick)).collect(),
    }
}

pub fn ranking(snapshot: &Snapshot, id: UseCase, window: Window) -> Vec<Ranked<'_>> {
    window.of(snapshot.ranking(id).all()).filter_map(|candidate| ranked(snapshot, id, candidate)).collect()
}

fn ranked<'a>(snapshot: &'a Snapshot, id: UseCase, candidate: &Candidate) -> Option<Ranked<'a>> {
    let package = snapshot.named(&candidate.name)?;
    let better = if candidate.is_pick() { &[] } else { snapshot.ranking(id).picks() };
    Some(Ranked {
        item: Item::new(package, snapshot.headline_pi()),
        outcome: candidate.outcome,
        pick: candidate.is_pick(),
        reason: candidate.reason(),
        warnings: candidate.warnings,
        alternatives: better.iter().take(PICKS).map(|pick| pick.name.as_str()).collect(),
        install: Snippets::new(&package.name, package.version.as_deref()).map(|snippets| snippets.pi_install),
    })
}
