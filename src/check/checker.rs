//! The runs of a check, each taken from the cache when it is there.

use piprobe_judge::{Observations, judge, judge_together};
use piprobe_probe::{ProbeError, ProbeRequest, Prober, Source};
use piprobe_shared::{
    Outcome, PackageSpec, UseCase,
    stack::{self, Entry, JointRun, Member, MemberStatus},
};

use super::cache::{Cache, Cached, Keyed};
use crate::{output::Unprobed, progress::Spinners};

/// A member, and how to run it again or why it could not be run.
pub type Checked = (Member, Result<Keyed, Unprobed>);

pub struct Checker {
    pub prober: Prober,
    pub spinners: Spinners,
    pub cache: Cache,
    pub common: ProbeRequest,
}

impl Checker {
    /// A source that does not exist is part of the answer. Any other failure leaves no answer.
    pub async fn alone(&self, entry: Entry, source: Source) -> Result<Checked, ProbeError> {
        let label = entry.source.to_string();
        let filter = (!entry.filter.is_empty()).then(|| serde_json::json!(entry.filter));
        match self.pin(&source, &label).await {
            Ok((source, content, deprecated)) => {
                let keyed = Keyed { source, filter, content };
                let report = self.run(&label, &[&keyed], None, judge).await?;
                Ok((Member { deprecated, ..Member::new(entry, Some(report)) }, Ok(keyed)))
            }
            Err(ProbeError::NotFound(reason)) => {
                let status = MemberStatus::NotFound { meant: self.meant(&source) };
                Ok((Member { entry, status, deprecated: None }, Err(Unprobed { source: label, reason })))
            }
            Err(error) => Err(error),
        }
    }

    /// `None` when Pi would load none of them.
    pub async fn together(&self, checked: &[Checked]) -> Result<Option<JointRun>, ProbeError> {
        let loadable = checked.iter().filter(|(member, _)| member.is_loadable());
        let (reports, runs): (Vec<_>, Vec<_>) =
            loadable.filter_map(|(member, run)| member.report().zip(run.as_ref().ok())).unzip();
        if reports.len() < 2 {
            return Ok(reports.first().map(|&only| only.clone().into()));
        }
        // Each job that a member did alone is tried again, but for guarding: no other package can undo a refusal.
        let passed = reports.iter().flat_map(|report| &report.use_cases).filter(|job| job.outcome == Outcome::Passed);
        let mut jobs: Vec<_> =
            passed.map(|job| job.id).filter(|job| job.is_core() && *job != UseCase::CommandGuard).collect();
        jobs.sort();
        jobs.dedup();
        self.run("All together", &runs, Some(jobs), judge_together).await.map(Some)
    }

    /// The exact source, a mark of its content, and its deprecation notice.
    async fn pin(&self, source: &Source, label: &str) -> Result<(Source, String, Option<String>), ProbeError> {
        let Source::Npm(spec) = source else {
            return Ok((source.clone(), self.prober.fingerprint(source, &self.spinners.add(label)).await?, None));
        };
        let release = self.prober.resolve(spec).await?;
        let exact = PackageSpec { name: spec.name.clone(), wanted: Some(release.version) };
        Ok((Source::Npm(exact), release.integrity, release.deprecated))
    }

    /// A well-known or recently checked package whose name is close to that of a missing one.
    fn meant(&self, missing: &Source) -> Option<String> {
        let Source::Npm(spec) = missing else { return None };
        let mut names: Vec<_> = self.cache.published_packages().into_iter().map(|report| report.package.name).collect();
        names.extend(piprobe_crawler::crawl::starter_names().into_iter().flatten().map(|name| name.to_string()));
        let meant = stack::closest(spec.name.as_str(), names.iter().map(String::as_str))?;
        (meant != spec.name.as_str()).then(|| format!("npm:{meant}"))
    }

    async fn run<T: Cached>(
        &self,
        label: &str,
        packages: &[&Keyed],
        jobs: Option<Vec<UseCase>>,
        judge: fn(&Observations) -> T,
    ) -> Result<T, ProbeError> {
        let sources = packages.iter().map(|keyed| (keyed.source.clone(), keyed.filter.clone())).collect();
        let request = ProbeRequest { packages: sources, jobs, ..self.common.clone() };
        let slot = self.cache.slot(&request, packages);
        if let Some(judged) = self.cache.get(&slot) {
            return Ok(judged);
        }
        let judged = judge(&self.prober.probe(&request, &self.spinners.add(label)).await?);
        self.cache.put(&slot, &judged)?;
        Ok(judged)
    }
}
