//! Finding one version of a package on one version of Pi, and asking for it when it has no report.

use chrono::{TimeDelta, Utc};
use piprobe_shared::{PackageName, PackageSpec, Report, keyword_enum, text};
use piprobe_store::{
    ProbeRequested,
    browse::{Extras, PackageRecords},
    entity::{
        package::{Origin, State},
        probe::{self, Reason},
    },
};

use crate::{
    catalog::PackageSummary,
    http::{Problem, RequestContext, Result},
};

/// A package that the registry was asked about this recently is not fetched again for a version that it lacked.
const RECENT: TimeDelta = TimeDelta::minutes(1);

keyword_enum! {
    /// How far the probe of a version has come.
    pub enum ProbeState {
        Done,
        /// The registry has not answered for this package yet.
        Fetching,
        Queued,
        /// It gave no result several times, for the reason in `summary`.
        Parked,
        /// Not queued, because you have asked for too many. Ask again later.
        RateLimited,
        /// The registry no longer serves this version.
        Unavailable,
    }
}

/// Why there is nothing to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Absent {
    Unknown,
    NotInRegistry,
    NotPi,
    NoVersion(String),
}

impl Absent {
    pub fn explain(&self, name: &PackageName) -> String {
        match self {
            Self::Unknown => format!("{name} is not in this catalog. Anyone can ask for it to be added."),
            Self::NotInRegistry => format!("{name} was not found in this registry."),
            Self::NotPi => format!("{name} is not a Pi package: it has no pi-package keyword and no pi manifest."),
            Self::NoVersion(version) => format!("No version {} of {name} is known.", text::one_line(version, 60)),
        }
    }
}

/// One version of a package on one version of Pi.
pub struct Pinned {
    /// Its versions are sorted, newest first.
    pub records: PackageRecords,
    pub package: PackageSummary,
    pub pi: Option<String>,
    pub probe: ProbeState,
    /// Whether the request named the version or the Pi, and so asked for the probe.
    pub is_named: bool,
    report_id: Option<i64>,
}

impl Pinned {
    pub fn is_latest(&self) -> bool {
        self.package.version == self.records.package.version
    }
}

impl RequestContext {
    /// Queues a probe if the request names a version or a Pi that has no report. It never gives another version's report.
    pub async fn find(&self, spec: &PackageSpec, pi: Option<&str>, extras: Extras) -> Result<Result<Pinned, Absent>> {
        let store = &self.app.store;
        let Some(mut records) = store.package_records(spec.name.as_str(), extras).await? else {
            return Ok(Err(Absent::Unknown));
        };
        let package = &records.package;
        let is_due = package.requested_at > package.checked_at;
        match *package.state {
            State::NotFound if !is_due && package.version.is_none() => return Ok(Err(Absent::NotInRegistry)),
            State::NotPi if !is_due && records.reports.is_empty() => return Ok(Err(Absent::NotPi)),
            _ => {}
        }
        records.versions.sort_by_cached_key(|row| std::cmp::Reverse(semver::Version::parse(&row.version).ok()));
        let version = match (&spec.wanted, &records.package.version) {
            (None, latest) | (_, latest @ None) => latest.clone(),
            (Some(wanted), Some(latest)) => match resolve(wanted, latest, &records) {
                Some(version) => Some(version),
                None => {
                    return self.request_refetch(spec, &records).await.map(|()| Err(Absent::NoVersion(wanted.clone())));
                }
            },
        };
        let is_named = spec.wanted.is_some() || pi.is_some();
        let pi = self.pi_version(pi).await?;
        let pair = version.as_deref().zip(pi.as_deref());
        let report_id = pair.and_then(|(version, pi)| records.report(version, pi)).map(|report| report.id);
        let probe = match pair {
            _ if report_id.is_some() => ProbeState::Done,
            Some((version, pi)) => self.prioritize_probe(&records, version, pi, is_named).await?,
            None => ProbeState::Fetching,
        };
        let package = PackageSummary(records.listing(version.as_deref(), pi.as_deref().unwrap_or_default()));
        Ok(Ok(Pinned { records, package, pi, probe, is_named, report_id }))
    }

    /// Finds a package as someone typed it. The inner error tells them why there is none.
    pub async fn find_typed(&self, typed: &str, pi: Option<&str>) -> Result<Result<Pinned, String>> {
        Ok(match typed.parse::<PackageSpec>() {
            Ok(spec) => self.find(&spec, pi, Extras::default()).await?.map_err(|absent| absent.explain(&spec.name)),
            Err(invalid) => Err(format!("{invalid}.")),
        })
    }

    pub async fn pin(&self, spec: &PackageSpec, pi: Option<&str>, extras: Extras) -> Result<Pinned> {
        self.find(spec, pi, extras).await?.map_err(|absent| Problem::not_found(absent.explain(&spec.name)))
    }

    pub async fn report(&self, pinned: &Pinned) -> Result<Option<Report>> {
        let Some(id) = pinned.report_id else { return Ok(None) };
        Ok(Some(self.app.store.report(id).await?))
    }

    /// The release of Pi that was named, or else the headline.
    pub async fn pi_version(&self, named: Option<&str>) -> Result<Option<String>> {
        let snapshot = self.app.catalog.snapshot();
        let Some(pi) = named.filter(|pi| *pi != "latest").map(|pi| pi.trim_start_matches('v')) else {
            return Ok(snapshot.headline_pi().map(str::to_owned));
        };
        let is_known = snapshot.pi_versions.iter().any(|known| known == pi)
            || (semver::Version::parse(pi).is_ok() && self.app.store.is_pi_release(pi).await?);
        if !is_known {
            return Err(Problem::not_found(format!("No version {} of Pi is known.", text::one_line(pi, 60))));
        }
        Ok(Some(pi.to_owned()))
    }

    /// Asks the crawler to fetch a package now, and puts its probes at the front of the queue.
    pub async fn request_package(&self, name: &PackageName) -> Result<()> {
        self.app.limits.probe_requests.check(self.client)?;
        if self.app.store.request_package(name, Origin::Requested).await?.hidden {
            return Err(Problem::not_found(format!("{name} has been taken off this catalog.")));
        }
        Ok(())
    }

    /// The version may have been published since the last crawl.
    async fn request_refetch(&self, spec: &PackageSpec, records: &PackageRecords) -> Result<()> {
        let last = records.package.checked_at.max(records.package.requested_at);
        let is_worth_it = spec.exact_version().is_some() && last.is_none_or(|last| Utc::now() - last > RECENT);
        if is_worth_it && self.app.limits.probe_requests.check(self.client).is_ok() {
            self.app.store.request_package(&spec.name, Origin::Requested).await?;
        }
        Ok(())
    }

    async fn prioritize_probe(
        &self,
        records: &PackageRecords,
        version: &str,
        pi: &str,
        is_named: bool,
    ) -> Result<ProbeState> {
        let owed = records.probe(version, pi);
        let is_removed = records.versions.iter().any(|row| row.version == version && row.removed);
        Ok(match owed {
            Some(probe) if probe.state == probe::State::Parked => ProbeState::Parked,
            _ if is_removed || *records.package.state != State::Listed => ProbeState::Unavailable,
            // The latest version is queued anyway, and a bot that reads every page must not reorder the queue.
            _ if !is_named || owed.is_some_and(|probe| probe.reason == Reason::Requested) => ProbeState::Queued,
            _ if self.app.limits.probe_requests.check(self.client).is_err() => {
                owed.map_or(ProbeState::RateLimited, |_| ProbeState::Queued)
            }
            _ => match self.app.store.request_probe(records.package.id, version, pi).await? {
                ProbeRequested::Owed | ProbeRequested::AlreadyProbed => ProbeState::Queued,
                ProbeRequested::NoSuchVersion | ProbeRequested::NoSuchPiVersion => ProbeState::Unavailable,
            },
        })
    }
}

/// The version that npm would install for a version or a range.
fn resolve(wanted: &str, latest: &str, records: &PackageRecords) -> Option<String> {
    let exact = wanted.trim_start_matches(['=', 'v']);
    if wanted == "latest" || exact == latest {
        return Some(latest.to_owned());
    }
    if semver::Version::parse(exact).is_ok() {
        let mut known =
            records.versions.iter().map(|row| &row.version).chain(records.reports.iter().map(|row| &row.version));
        return known.find(|version| *version == exact).cloned();
    }
    let range = nodejs_semver::Range::parse(Some(wanted).filter(|wanted| wanted.len() <= 256)?).ok()?;
    let served = records.versions.iter().filter(|row| !row.removed).map(|row| row.version.as_str());
    let fits = |version: &&str| nodejs_semver::Version::parse(version).is_ok_and(|version| range.satisfies(&version));
    [latest].into_iter().chain(served).find(fits).map(str::to_owned)
}
