//! What one pass did, as figures and as a few lines for the operator.

use std::{collections::BTreeMap, fmt, time::Duration};

use itertools::Itertools;
use piprobe_shared::{PackageName, Service, text};
use piprobe_store::crawl::{Coverage, Outcome};

use super::{KEYWORD, Pace, Traffic, progress::format_duration};

#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub admitted: usize,
    pub new_versions: usize,
    pub withdrawn: usize,
    /// Packages that were read and are listed at the same version as before.
    pub same: usize,
    /// Names that the catalog tracks and the registry does not have.
    pub not_found: Vec<PackageName>,
    /// Packages that could not be read, and why. They stay queued.
    pub failures: BTreeMap<PackageName, String>,
    /// Other packages that are still queued: the registry lags behind its feed, or was given up on.
    pub unread: u64,
    /// The services that were off, missing or failing, each with a sentence for the operator.
    pub problems: BTreeMap<Service, String>,
    pub coverage: Option<Coverage>,
    pub traffic: BTreeMap<Service, Traffic>,
    pub elapsed: Duration,
}

impl Summary {
    pub(super) fn count(&mut self, name: &PackageName, outcome: Outcome, tracked: bool) {
        self.failures.remove(name);
        match outcome {
            Outcome::Admitted => self.admitted += 1,
            Outcome::NewVersion => self.new_versions += 1,
            Outcome::Same => self.same += 1,
            Outcome::Withdrawn => self.withdrawn += 1,
            Outcome::NotFound if tracked => self.not_found.push(name.clone()),
            Outcome::NotFound | Outcome::NotPi | Outcome::Unpublished => {}
            Outcome::Failed(reason) => _ = self.failures.insert(name.clone(), reason),
        }
    }

    /// Whether the registry was of no use at all. One bad document, or a failure of another service, is not that.
    pub fn registry_failed(&self) -> bool {
        self.packages_read() == 0 && self.problems.contains_key(&Service::Registry)
    }

    pub fn packages_read(&self) -> usize {
        self.admitted + self.new_versions + self.same + self.withdrawn + self.not_found.len()
    }

    /// Logs what changed or failed, and nothing when all is as it was.
    pub(super) fn log(&self) {
        if self.admitted + self.new_versions + self.withdrawn > 0 {
            tracing::info!("{}", self.changes());
        }
        for line in self.failure_lines() {
            tracing::warn!("{line}");
        }
    }

    fn changes(&self) -> String {
        let [new_versions, withdrawn, same] = [self.new_versions, self.withdrawn, self.same].map(text::number);
        let admitted = text::count(self.admitted, "new package");
        format!("{admitted}, {new_versions} with a new version, {withdrawn} withdrawn, {same} unchanged.")
    }

    /// One line for each cause.
    fn failure_lines(&self) -> impl Iterator<Item = String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (name, reason) in &self.failures {
            by_reason.entry(reason).or_default().push(name.as_str());
        }
        by_reason.into_iter().map(|(reason, names)| format!("Could not read {}: {reason}.", text::list(names, 3)))
    }

    pub fn requests(&self) -> usize {
        self.traffic.values().map(|traffic| traffic.requests as usize).sum()
    }

    /// How long the same requests take at polite rates, which draw no 429s.
    pub fn polite_time(&self) -> Duration {
        self.traffic.iter().map(|(service, sent)| Pace::Polite.gap(*service) * (sent.requests - sent.refused)).sum()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.changes())?;
        if let Some(coverage) = &self.coverage {
            let [total, shown, held] =
                [coverage.search_total, coverage.shown_by_search, coverage.in_catalog].map(text::thousands);
            writeln!(
                f,
                "Coverage: {held} packages with the {KEYWORD} keyword; search counts {total} and showed {shown}."
            )?;
        }
        if !self.not_found.is_empty() {
            let names = text::list(self.not_found.iter().map(PackageName::as_str), 20);
            writeln!(f, "Not found in this registry: {names}.")?;
        }
        for line in self.failure_lines() {
            writeln!(f, "{line}")?;
        }
        if self.unread > 0 {
            writeln!(f, "Left for the next crawl: {}.", text::count(self.unread as usize, "package"))?;
        }
        for problem in self.problems.values().filter(|problem| !self.failures.values().any(|said| said == *problem)) {
            writeln!(f, "Note: {problem}.")?;
        }
        let each = self.traffic.iter().map(|(to, sent)| format!("{to} {}", text::number(sent.requests))).join(", ");
        write!(
            f,
            "{} in {} ({each})",
            text::count(self.requests(), "request"),
            format_duration(self.elapsed.as_secs())
        )?;
        match self.polite_time() {
            polite if polite > self.elapsed * 2 && polite.as_secs() >= 60 => {
                write!(f, "; about {} at polite rates.", format_duration(polite.as_secs()))
            }
            _ => write!(f, "."),
        }
    }
}
