//! What is known about a package beyond its report, and how it relates to others.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDate, Utc};
use itertools::Itertools;
use piprobe_shared::{
    PackageSpec, UseCase, Verdict,
    stack::{Source, export},
};
use piprobe_store::entity::package::Advisory;
use serde::Serialize;
use utoipa::ToSchema;

use super::pin::{Pinned, ProbeState};
use crate::catalog::Snapshot;

/// A common tool name has hundreds of owners. The rest are on the tool's own page.
const CLASHING_PACKAGES: usize = 6;
const ALTERNATIVES: usize = 3;

#[derive(Serialize, ToSchema)]
pub struct Detail<'a> {
    pub probe_state: ProbeState,
    pub latest_version: Option<&'a str>,
    /// Null until the version is known.
    pub install: Option<Snippets>,
    pub keywords: &'a [String],
    pub repository: Option<&'a str>,
    pub homepage: Option<&'a str>,
    /// User names on the registry.
    pub maintainers: &'a [String],
    /// Whether this version was published with a provenance attestation.
    pub provenance: bool,
    /// The Pi versions that the latest version asks for, as an npm range.
    pub pi_range: Option<&'a str>,
    /// Whether the registry took the package down for security reasons.
    pub security_hold: bool,
    /// On the latest version's resolved tree.
    pub advisories: &'a [Advisory],
    /// This version on each Pi, newest first.
    pub matrix: Vec<MatrixCell<'a>>,
    /// Newest first.
    pub versions: Vec<Release<'a>>,
    /// Names that stop Pi from starting when another package registers them too.
    pub clashes: Vec<Clash<'a>>,
    /// Picks for its use cases that rank above it.
    pub alternatives: Vec<Alternative<'a>>,
    /// Oldest first.
    pub downloads: Vec<DownloadDay>,
}

#[derive(Serialize, ToSchema)]
pub struct Snippets {
    pub pi_install: String,
    /// For one run, without installing.
    pub pi_run: String,
    pub orbi_toml: String,
}

#[derive(Serialize, ToSchema)]
pub struct MatrixCell<'a> {
    pub pi_version: &'a str,
    pub verdict: Verdict,
    pub summary: &'a str,
}

#[derive(Serialize, ToSchema)]
pub struct Release<'a> {
    pub version: &'a str,
    pub published_at: Option<DateTime<Utc>>,
    pub deprecated: Option<&'a str>,
    /// Whether the registry has stopped serving it.
    pub removed: bool,
    /// Its verdict on each Pi that it was probed on.
    pub verdicts: BTreeMap<&'a str, Verdict>,
}

#[derive(Serialize, ToSchema)]
pub struct Clash<'a> {
    /// A tool, or a flag with its dashes.
    pub name: &'a str,
    /// How many other packages register it.
    pub total: usize,
    /// The most used of them.
    pub packages: Vec<&'a str>,
}

#[derive(Serialize, ToSchema)]
pub struct Alternative<'a> {
    pub use_case: UseCase,
    pub name: &'a str,
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Serialize, ToSchema)]
pub struct DownloadDay {
    pub day: NaiveDate,
    /// Downloads over the 30 days before.
    pub monthly: i64,
}

impl Snippets {
    pub fn new(name: &str, version: Option<&str>) -> Option<Self> {
        // Only a real name and a real version may reach a line that people paste into a shell.
        let version = semver::Version::parse(version?).ok()?;
        let source = Source::Npm(PackageSpec { name: name.parse().ok()?, wanted: Some(version.to_string()) });
        Some(Self {
            pi_install: format!("pi install {source}"),
            pi_run: format!("pi -e {source}"),
            orbi_toml: export::orbi_toml(&[source.into()]),
        })
    }
}

impl<'a> Detail<'a> {
    pub fn new(pinned: &'a Pinned, snapshot: &'a Snapshot) -> Self {
        let (package, record) = (&pinned.package, &pinned.records.package);
        let release = pinned.records.versions.iter().find(|row| row.version == package.version());
        Self {
            probe_state: pinned.probe,
            latest_version: record.version.as_deref(),
            install: Snippets::new(&package.name, package.version.as_deref()),
            keywords: &record.keywords,
            repository: record.repository.as_deref(),
            homepage: record.homepage.as_deref(),
            maintainers: &record.maintainers,
            provenance: if pinned.is_latest() { record.provenance } else { release.is_some_and(|row| row.provenance) },
            pi_range: record.pi_range.as_deref(),
            security_hold: record.security_hold,
            advisories: &record.advisories,
            matrix: matrix(pinned, snapshot),
            versions: releases(pinned),
            clashes: clashes(pinned, snapshot),
            alternatives: alternatives(pinned, snapshot),
            downloads: pinned.records.downloads.iter().map(|&(day, monthly)| DownloadDay { day, monthly }).collect(),
        }
    }
}

fn matrix<'a>(pinned: &'a Pinned, snapshot: &'a Snapshot) -> Vec<MatrixCell<'a>> {
    let probed = pinned.package.matrix.iter().map(|(pi, _)| pi);
    let versions = super::pi::newest_first(snapshot.pi_versions.iter().chain(probed).chain(&pinned.pi));
    let cells =
        versions.into_iter().map(|pi_version| match pinned.records.report(pinned.package.version(), pi_version) {
            Some(report) => MatrixCell { pi_version, verdict: report.verdict, summary: &report.digest.summary },
            None => MatrixCell { pi_version, verdict: Verdict::Pending, summary: Verdict::Pending.meaning() },
        });
    cells.collect()
}

fn releases(pinned: &Pinned) -> Vec<Release<'_>> {
    let mut verdicts = HashMap::<&str, BTreeMap<_, _>>::new();
    for report in &pinned.records.reports {
        verdicts.entry(&report.version).or_default().insert(report.pi_version.as_str(), report.verdict);
    }
    let releases = pinned.records.versions.iter().map(|row| Release {
        version: &row.version,
        published_at: row.published_at,
        deprecated: row.deprecated.as_deref(),
        removed: row.removed,
        verdicts: verdicts.remove(row.version.as_str()).unwrap_or_default(),
    });
    releases.collect()
}

fn clashes<'a>(pinned: &'a Pinned, snapshot: &'a Snapshot) -> Vec<Clash<'a>> {
    let package = &pinned.package;
    let clashes = package.exclusive().iter().filter_map(|name| {
        let owners = snapshot.exclusive_owners(name);
        let is_owner = snapshot.named(&package.name).is_some_and(|latest| latest.has_exclusive(name));
        let total = owners.len() - usize::from(is_owner);
        let others = owners.filter(|other| other.id != package.id).take(CLASHING_PACKAGES);
        (total > 0).then(|| Clash { name, total, packages: others.map(|other| other.name.as_str()).collect() })
    });
    clashes.collect()
}

fn alternatives<'a>(pinned: &'a Pinned, snapshot: &'a Snapshot) -> Vec<Alternative<'a>> {
    let package = &pinned.package;
    // Suggest alternatives for the main use case, and for another only if the package is no pick for it.
    let falls_short = |use_case: &UseCase| package.digest.is_some() && !package.candidate(*use_case).is_pick();
    let use_cases = package.use_cases().take(1).chain(package.use_cases().skip(1).filter(falls_short));
    let found = use_cases.flat_map(|use_case| {
        let picks = snapshot.ranking(use_case).alternatives(&package.name).iter().take(ALTERNATIVES);
        picks.map(move |pick| Alternative { use_case, name: &pick.name, verdict: pick.verdict, reason: pick.reason() })
    });
    found.unique_by(|alternative| alternative.name).take(2 * ALTERNATIVES).collect()
}
