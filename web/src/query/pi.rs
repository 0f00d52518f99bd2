//! How the ecosystem fares on each version of Pi, and what a release broke and fixed.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use piprobe_shared::{Verdict, text};
use serde::Serialize;
use utoipa::ToSchema;

use super::item::Window;
use crate::{
    catalog::{PackageSummary, Snapshot},
    http::{Problem, RequestContext, Result},
};

#[derive(Serialize, ToSchema)]
pub struct PiVersion<'a> {
    pub version: &'a str,
    /// Whether lists show its verdicts.
    pub headline: bool,
    /// Whether every package is probed on it.
    pub tracked: bool,
    /// How many packages have each verdict on it, at their latest version.
    #[schema(value_type = BTreeMap<String, usize>)]
    pub verdicts: &'a BTreeMap<Verdict, usize>,
}

/// The latest version of each package, on two versions of Pi.
#[derive(Serialize, ToSchema)]
pub struct PiChanges<'a> {
    pub version: &'a str,
    /// The Pi that it is compared with. Null when no older one has reports.
    pub from: Option<&'a str>,
    /// How many packages have a report on both.
    pub compared: usize,
    pub broke_total: usize,
    pub fixed_total: usize,
    /// Packages that are worse off, most used first.
    pub broke: Vec<Shift<'a>>,
    pub fixed: Vec<Shift<'a>>,
}

#[derive(Serialize, ToSchema)]
pub struct Shift<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub from: Verdict,
    pub to: Verdict,
    /// What went wrong, on the Pi where it did.
    pub summary: String,
}

pub fn newest_first<'a>(versions: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let versions = versions.into_iter().map(String::as_str).unique();
    versions.sorted_by_cached_key(|version| Reverse((semver::Version::parse(version).ok(), *version))).collect()
}

/// Newest first.
pub fn versions(snapshot: &Snapshot) -> Vec<PiVersion<'_>> {
    let versions = newest_first(snapshot.verdicts_by_pi.keys()).into_iter().map(|version| PiVersion {
        version,
        headline: snapshot.headline_pi() == Some(version),
        tracked: snapshot.pi_versions.iter().any(|tracked| tracked == version),
        verdicts: &snapshot.verdicts_by_pi[version],
    });
    versions.collect()
}

/// Orders verdicts by whether a package can be left in a run. `ready` and `caveats` both can.
fn health(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Suspicious | Verdict::Broken => 0,
        _ => 1 + u8::from(verdict.passes()),
    }
}

impl RequestContext {
    /// Reads `from`, which defaults to the tracked version before `version`.
    pub async fn pi_changes<'a>(&self, snapshot: &'a Snapshot, version: &str, window: Window) -> Result<PiChanges<'a>> {
        let all = versions(snapshot);
        let find = |wanted: &str| {
            let at = all.iter().position(|known| known.version == wanted.trim_start_matches('v'));
            at.ok_or_else(|| {
                Problem::not_found(format!("Nothing has been probed on Pi {}.", text::one_line(wanted, 60)))
            })
        };
        let at = find(version)?;
        let older = &all[at + 1..];
        let from = match self.params.get("from") {
            Some(from) => Some(&all[find(from)?]),
            None => older.iter().find(|older| older.tracked).or(older.first()),
        };
        let (version, from) = (all[at].version, from.map(|from| from.version));
        let pairs = snapshot
            .most_used()
            .filter_map(|package| Some((package, package.verdict_on(from?)?, package.verdict_on(version)?)));
        let (mut compared, mut broke, mut fixed) = (0, Vec::new(), Vec::new());
        for pair @ (_, before, after) in pairs {
            compared += 1;
            if health(after) != health(before) {
                if health(after) < health(before) { &mut broke } else { &mut fixed }.push(pair);
            }
        }
        let (broke_total, fixed_total) = (broke.len(), fixed.len());
        let broke = self.shifts(window.of(broke).collect(), version).await?;
        let fixed = self.shifts(window.of(fixed).collect(), from.unwrap_or_default()).await?;
        Ok(PiChanges { version, from, compared, broke_total, fixed_total, broke, fixed })
    }

    async fn shifts<'a>(
        &self,
        pairs: Vec<(&'a PackageSummary, Verdict, Verdict)>,
        worse_pi: &str,
    ) -> Result<Vec<Shift<'a>>> {
        let ids: Vec<_> = pairs.iter().map(|(package, ..)| package.id).collect();
        let reports = self.app.store.reports_on(&ids, worse_pi).await?;
        let shifts = pairs.into_iter().map(|(package, from, to)| {
            let report =
                reports.iter().find(|report| report.package_id == package.id && report.version == package.version());
            let summary = report.map(|report| report.digest.summary.clone()).unwrap_or_default();
            Shift { name: &package.name, version: package.version(), from, to, summary }
        });
        Ok(shifts.collect())
    }
}
