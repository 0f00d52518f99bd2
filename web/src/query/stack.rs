//! Predicting how a set of packages behaves together, from each one's stored report.

use std::collections::HashMap;

use itertools::Itertools;
use piprobe_shared::{
    PackageSpec, Report,
    stack::{self, Entry, Member, MemberStatus, Source, StackCode, StackFile, StackReport},
};
use piprobe_store::browse::Extras;
use serde_json::{Value, json};

use super::pin::Absent;
use crate::{
    catalog::Snapshot,
    http::{Link, Problem, RequestContext, Result},
};

/// Picks tried as a replacement for each package in a clash, and for the whole stack.
const REPLACEMENTS_EACH: usize = 5;
const REPLACEMENTS: usize = 30;
/// A longer stack must hold one of the `bulk_readers` permits.
const BULK_ENTRIES: usize = 30;
/// Each suggestion compares a name with every other in the catalog.
const SPELLING_SUGGESTIONS: usize = 10;

pub struct Prediction {
    pub report: StackReport,
    /// The entries as they were listed.
    pub listed: Vec<Entry>,
    /// The same, at the versions that were judged.
    pub pinned: Vec<Entry>,
    /// Names that the catalog has never been asked about.
    pub unknown: Vec<String>,
}

pub fn parse_file(text: &[u8]) -> Result<StackFile> {
    let file = StackFile::parse("file", text);
    file.map_err(|error| Problem::bad_request(format!("Line {}: {}.", error.line, error.cause.trim_end_matches('.'))))
}

/// Items of Pi's `packages` setting, except that a bare name is an npm package, as a person who types one means.
pub fn parse_picks(mut picks: Vec<Value>) -> Result<StackFile> {
    for pick in &mut picks {
        if let Some(Ok(source)) = pick.as_str().map(Source::from_typed) {
            *pick = source.to_string().into();
        }
    }
    let mut file =
        StackFile::parse("settings.json", json!({ "packages": picks }).to_string().as_bytes()).map_err(|error| {
            Problem::bad_request(format!("The packages cannot be read: {}.", error.cause.trim_end_matches('.')))
        })?;
    // Line numbers would refer to the JSON made above, which the user never saw.
    file.packages.iter_mut().for_each(|entry| entry.place = None);
    file.findings.iter_mut().for_each(|finding| finding.evidence.clear());
    Ok(file)
}

/// An address for these entries. A path on someone's machine means nothing to others, and stays out of it.
pub fn link<'a>(path: &str, entries: impl IntoIterator<Item = &'a Entry>, pi: Option<&str>) -> String {
    let shared = entries.into_iter().filter(|entry| !matches!(entry.source, Source::Local(_)));
    let picks = shared.map(pick);
    Link::to(path).with_all("package", picks).with("pi", pi.unwrap_or_default()).done()
}

/// An entry as one value of the `package` field.
pub fn pick(entry: &Entry) -> String {
    match (&entry.source, entry.to_setting()) {
        (Source::Npm(spec), Value::String(_)) => spec.to_string(),
        (_, Value::String(source)) => source,
        (_, with_filter) => with_filter.to_string(),
    }
}

impl RequestContext {
    pub async fn predict(&self, file: StackFile, pi: Option<&str>) -> Result<Prediction> {
        let headline = self.pi_version(pi).await?.unwrap_or_default();
        let snapshot = self.app.catalog.snapshot();
        let listed: Vec<Entry> = file.packages.into_iter().chain(file.extensions).collect();
        let (mut members, mut unknown, mut explanations) = (Vec::new(), Vec::new(), HashMap::new());
        let _permit =
            if listed.len() > BULK_ENTRIES { self.app.limits.bulk_readers.acquire().await.ok() } else { None };
        let mut suggestions = 0..SPELLING_SUGGESTIONS;
        for entry in &listed {
            let mut member = Member::new(entry.clone(), None);
            if let Source::Npm(spec) = &entry.source {
                let mut meant = || suggestions.next().and_then(|_| closest(&snapshot, spec));
                match self.find(spec, pi, Extras::default()).await? {
                    Ok(pinned) => {
                        member = Member::new(entry.clone(), self.report(&pinned).await?);
                        member.deprecated = pinned.package.deprecated.clone();
                    }
                    Err(Absent::NotInRegistry) => member.status = MemberStatus::NotFound { meant: meant() },
                    Err(Absent::NoVersion(_)) => member.status = MemberStatus::NotFound { meant: None },
                    // The package may exist. A pasted name can be private, so the registry is not asked about it.
                    Err(absent) => {
                        explanations.insert(spec.name.as_str(), (absent.explain(&spec.name), meant()));
                        unknown.extend((absent == Absent::Unknown).then(|| spec.name.to_string()));
                    }
                }
            }
            members.push(member);
        }
        let pinned = members.iter().map(Member::pinned).collect();
        let mut report = stack::assess(members, file.findings, &headline, None);
        for finding in report.findings.iter_mut().filter(|finding| finding.code == StackCode::NotChecked) {
            if let Some((why, meant)) = finding.packages.first().and_then(|name| explanations.remove(name.as_str())) {
                finding.message = format!("{why} Its tools and clashes are left out.");
                finding.advice =
                    meant.map_or("Check its spelling.".to_owned(), |meant| format!("Did you mean {meant}?"));
            }
        }
        let replacements = self.replacements(&snapshot, &report).await?;
        stack::suggest_alternatives(&mut report, &replacements.iter().collect::<Vec<_>>());
        Ok(Prediction { report, listed, pinned, unknown })
    }

    /// Reports of the best packages for the main use case of each package in a conflict.
    async fn replacements(&self, snapshot: &Snapshot, stack: &StackReport) -> Result<Vec<Report>> {
        let is_in_conflict = |name: &String| stack.conflicts.iter().any(|conflict| conflict.packages.contains(name));
        let clashing = stack.packages.iter().filter(|report| is_in_conflict(&report.package.name));
        let use_cases = clashing.filter_map(|report| report.use_cases.first());
        let picks = use_cases.flat_map(|use_case| snapshot.ranking(use_case.id).picks().iter().take(REPLACEMENTS_EACH));
        let packages = picks.filter_map(|pick| snapshot.named(&pick.name)).unique_by(|package| package.id);
        let packages: Vec<_> = packages.take(REPLACEMENTS).collect();
        let ids: Vec<_> = packages.iter().map(|package| package.id).collect();
        let rows = if ids.is_empty() { Vec::new() } else { self.app.store.reports_on(&ids, &stack.pi_version).await? };
        let mut reports = Vec::new();
        for package in packages {
            if let Some(row) = rows.iter().find(|row| row.package_id == package.id && row.version == package.version())
            {
                reports.push(self.app.store.report(row.id).await?);
            }
        }
        Ok(reports)
    }
}

fn closest(snapshot: &Snapshot, spec: &PackageSpec) -> Option<String> {
    snapshot.closest(spec.name.as_str()).map(|name| format!("npm:{name}"))
}
