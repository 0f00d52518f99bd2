//! Deciding what a new report adds to the change log, whether subscribers are told, and whether to probe again first.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::{
    Report, UseCase,
    change::{Aspect, Cause, Change, Difference},
    report::ProbeInfo,
};

/// After this many runs of a probe its report is stored, even if the runs disagree.
const MAX_RUNS: usize = 3;

/// What a new report is compared with.
#[derive(Debug, Clone, Copy)]
pub enum Comparison<'a> {
    /// The report is of the latest release on the headline Pi.
    Headline {
        /// The report that the log last described. `None` for a package's first verdict.
        before: Option<&'a Report>,
        /// `before` was probed before the current rules or format of observations came, even if it was re-judged since.
        before_predates_rules: bool,
        trigger: Trigger,
    },
    /// The report is the first of the latest release on another Pi, where the previous release has one too.
    OtherPi { headline: &'a Report, previous_release: &'a Report },
    /// The report is a new judgement of the observations behind the one that the log last described.
    Rejudged { before: &'a Report },
    /// The log does not follow this report, as for an old release.
    Nothing,
}

/// Why the probe ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    ReleaseOrRequest,
    /// The operator asked for the whole catalog again.
    ReprobeAll,
    /// A backfill, a new Pi or a dependency check.
    Routine,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Store nothing. Keep these differences for the next run to confirm.
    ProbeAgain(Vec<Difference>),
    /// Store the report, marked as flaky or not, and log the entry.
    Store { flaky: bool, entry: Option<Box<LogEntry>> },
}

#[derive(Debug, PartialEq)]
pub struct LogEntry {
    pub change: Change,
    /// The use cases whose followers it concerns.
    pub use_cases: Vec<UseCase>,
    /// Whether it reaches feeds and subscribers.
    pub announced: bool,
}

/// `earlier_runs` holds what each earlier run of the same probe left to confirm.
///
/// A regression is announced only once a second run has shown it, and so is any difference from a flaky run.
pub fn decide(report: &Report, comparison: Comparison, earlier_runs: &[Vec<Difference>]) -> Decision {
    let mut entry = log_entry(report, comparison).map(Box::new);
    let announced = entry.as_ref().filter(|entry| entry.announced).map(|entry| &entry.change);
    let is_regression = announced.is_some_and(|change| change.regression);
    let differences = announced.into_iter().flat_map(|change| &change.differences);
    let to_confirm: Vec<_> = differences.filter(|d| report.probe.flaky || (is_regression && d.regression)).collect();
    let all_seen = |same: fn(&Difference, &Difference) -> bool| {
        to_confirm.iter().all(|now| earlier_runs.iter().flatten().any(|then| same(now, then)))
    };
    let same_aspect = |a: &Difference, b: &Difference| a.aspect == b.aspect;
    let mut flaky = report.probe.flaky || (!earlier_runs.is_empty() && !is_regression);
    if !all_seen(is_same_difference) {
        if earlier_runs.len() + 1 < MAX_RUNS {
            return Decision::ProbeAgain(to_confirm.into_iter().cloned().collect());
        }
        // The same aspect is enough on the last run, as for a host whose name is new on every run.
        if !all_seen(same_aspect) {
            flaky = true;
            entry.iter_mut().for_each(|entry| entry.announced = false);
        }
    }
    Decision::Store { flaky, entry }
}

/// What most likely made a package's headline report change.
pub fn cause(before: Option<&Report>, after: &Report) -> Cause {
    match before.filter(|before| before.package.version == after.package.version) {
        None => Cause::PackageRelease,
        Some(before) if before.pi_version != after.pi_version => Cause::PiRelease,
        Some(before) if before.install.dependencies != after.install.dependencies => Cause::Dependency,
        Some(_) => Cause::Rules,
    }
}

/// The use cases for which a new headline report may announce a new first pick.
pub fn contested_use_cases(before: Option<&Report>, after: &Report, entry: Option<&LogEntry>) -> Vec<UseCase> {
    // Without a change or a release, only noise in the timings could move a pick.
    let may_move = entry.map_or(cause(before, after) == Cause::PackageRelease, |entry| entry.announced);
    if may_move { use_cases(before, after) } else { Vec::new() }
}

fn log_entry(after: &Report, comparison: Comparison) -> Option<LogEntry> {
    let (before, change, announced) = match comparison {
        Comparison::Headline { before, before_predates_rules, trigger } => {
            let change = Change::between(before, after, cause(before, after))?;
            let announced = before.map_or(trigger == Trigger::ReleaseOrRequest, |before| {
                is_announced(&change, before, after, before_predates_rules, trigger)
            });
            (before, change, announced)
        }
        Comparison::OtherPi { headline, previous_release } => {
            let broke_only_here =
                !after.verdict.passes() && headline.verdict.passes() && previous_release.verdict.passes();
            let change = Change::between(Some(previous_release), after, Cause::PackageRelease);
            let summary =
                format!("On Pi {}, though not on {}: {}", after.pi_version, headline.pi_version, after.summary);
            (Some(previous_release), Change { summary, ..change.filter(|_| broke_only_here)? }, true)
        }
        Comparison::Rejudged { before } => (Some(before), Change::between(Some(before), after, Cause::Rules)?, false),
        Comparison::Nothing => return None,
    };
    Some(LogEntry { change, use_cases: use_cases(before, after), announced })
}

fn use_cases(before: Option<&Report>, after: &Report) -> Vec<UseCase> {
    let results = before.into_iter().chain([after]).flat_map(|report| &report.use_cases);
    results.map(|result| result.id).collect::<BTreeSet<_>>().into_iter().collect()
}

fn is_announced(change: &Change, before: &Report, after: &Report, predates_rules: bool, trigger: Trigger) -> bool {
    let method = |probe: &ProbeInfo| (probe.piprobe_version.clone(), probe.network, probe.live_model.clone());
    let same_method = method(&before.probe) == method(&after.probe);
    let pi = |report: &Report| semver::Version::parse(&report.pi_version).ok();
    match change.cause {
        Cause::PackageRelease => true,
        // Going back to an older Pi is the operator's choice, and no release.
        Cause::PiRelease => pi(after) > pi(before),
        // New rules come with a probe that sees more, so a difference in the same release may well be ours.
        _ if predates_rules || before.probe.rules_version != after.probe.rules_version => false,
        // Most trees drift, so a new probe run over the whole catalog would blame dependencies for all that it adds.
        Cause::Dependency => {
            same_method || trigger != Trigger::ReprobeAll || (change.regression && !after.verdict.passes())
        }
        // Neither the package nor piprobe changed, but a regression that repeats is still real.
        Cause::Rules => same_method && change.regression,
    }
}

/// Token counts vary a little between runs, so any two jumps are the same.
fn is_same_difference(a: &Difference, b: &Difference) -> bool {
    a.aspect == b.aspect && a.subject == b.subject && (a.aspect == Aspect::Tokens || a.after == b.after)
}
