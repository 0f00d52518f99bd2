//! Which packages to recommend for a job, and why.
//!
//! The order is by outcome, then by the number of warnings, then by cost. Among packages of nearly the
//! same cost the most downloaded leads, so that a slightly smaller clone does not displace its original.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{Outcome, Report, Severity, UseCase, Verdict, text};

/// Start-up is paid once and tokens on every request, so a second counts as only 500 tokens.
const STARTUP_MS_PER_TOKEN: u64 = 2;
/// Costs are nearly the same when they differ by at most this share of the lower one, plus the slack.
const NEAR_PERCENT: u64 = 25;
/// Absorbs a second of noise in start-up times.
const NEAR_SLACK_TOKENS: u64 = 500;
const MAX_EVIDENCE_CHARS: usize = 240;

/// What ranking needs to know about one package at one job.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub name: String,
    pub verdict: Verdict,
    /// `Untested` for a package that has not been probed.
    pub outcome: Outcome,
    /// The report's sentence on this job. May be empty.
    pub evidence: String,
    /// Findings of the severity `warning`.
    pub warnings: usize,
    pub tokens_added: i64,
    pub startup_ms: Option<u64>,
    pub monthly_downloads: Option<u64>,
    /// Counts as one more warning.
    pub deprecated: bool,
}

impl Candidate {
    /// `None` when the report does not list the job. Downloads and deprecation are the caller's to fill in.
    pub fn from_report(report: &Report, use_case: UseCase) -> Option<Self> {
        let result = report.use_cases.iter().find(|result| result.id == use_case)?;
        Some(Self {
            name: report.package.name.clone(),
            verdict: report.verdict,
            outcome: result.outcome,
            evidence: result.reason.clone(),
            warnings: report.findings.iter().filter(|finding| finding.severity == Severity::Warning).count(),
            tokens_added: report.tokens_added,
            startup_ms: report.cost.startup_ms,
            monthly_downloads: None,
            deprecated: false,
        })
    }

    /// Whether it can be recommended: it did the job as far as the sandbox allows, and is not harmful or broken.
    pub fn is_pick(&self) -> bool {
        !self.is_ruled_out() && self.outcome <= Outcome::ReachedService
    }

    /// One sentence: why it is a pick, or why it falls short.
    pub fn reason(&self) -> String {
        let evidence = text::one_line(&self.evidence, MAX_EVIDENCE_CHARS);
        let seen = match evidence.trim_end_matches('.') {
            "" => self.outcome_in_words(),
            sentence => sentence,
        };
        match self.verdict {
            Verdict::Pending => self.verdict.meaning().to_owned(),
            _ if self.is_pick() => format!("{seen}; {}.", self.price_in_words()),
            Verdict::Suspicious | Verdict::Broken if self.outcome <= Outcome::ReachedService => {
                format!("{seen}, but its verdict is {}.", self.verdict)
            }
            Verdict::Suspicious | Verdict::Broken if self.outcome != Outcome::Failed => {
                format!("{seen}, and its verdict is {}.", self.verdict)
            }
            _ => format!("{seen}."),
        }
    }

    fn outcome_in_words(&self) -> &'static str {
        match self.outcome {
            Outcome::Passed => "It did the job",
            Outcome::ReachedService => "It called its service without asking for a key",
            Outcome::NeedsSetup => "It does not do this job until it is set up",
            Outcome::NeedsUi => "It does this job only with a person present",
            Outcome::Untested => "The probe did not see it do this job",
            Outcome::Failed => "It failed the task for this job",
        }
    }

    fn price_in_words(&self) -> String {
        let mut costs = vec![match usize::try_from(self.tokens_added) {
            Ok(tokens) if tokens > 0 => format!("{} to each request", text::count(tokens, "token")),
            _ => "no tokens".to_owned(),
        }];
        costs.extend(self.startup_ms.filter(|ms| *ms >= 100).map(|ms| format!("{:.1} s to start-up", ms as f64 / 1e3)));
        let warnings =
            if self.warnings == 0 { "no warnings".to_owned() } else { text::count(self.warnings, "warning") };
        let deprecated = if self.deprecated { ", and is deprecated" } else { "" };
        format!("it adds {}, with {warnings}{deprecated}", text::list(costs, 2))
    }

    fn is_ruled_out(&self) -> bool {
        matches!(self.verdict, Verdict::Suspicious | Verdict::Broken)
    }

    /// The part of the order that comes before cost and downloads. Lower is better.
    fn tier(&self) -> impl Ord + use<> {
        (
            self.verdict == Verdict::Suspicious,
            self.is_ruled_out(),
            self.outcome,
            self.verdict == Verdict::Pending,
            self.warnings + usize::from(self.deprecated),
        )
    }

    fn cost(&self) -> u64 {
        u64::try_from(self.tokens_added).unwrap_or(0) + self.startup_ms.unwrap_or(0) / STARTUP_MS_PER_TOKEN
    }
}

/// The candidates for one job, best first. The order in which they were given plays no part.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranking(Vec<Candidate>);

impl Ranking {
    pub fn new(mut candidates: Vec<Candidate>) -> Self {
        candidates.sort_by(|a, b| (a.tier(), a.cost(), &a.name).cmp(&(b.tier(), b.cost(), &b.name)));
        Self(candidates.chunk_by(|a, b| a.tier() == b.tier()).flat_map(break_near_ties).collect())
    }

    pub fn all(&self) -> &[Candidate] {
        &self.0
    }

    /// Those that can be recommended, which come first in `all`.
    pub fn picks(&self) -> &[Candidate] {
        &self.0[..self.0.partition_point(Candidate::is_pick)]
    }

    pub fn best(&self) -> Option<&Candidate> {
        self.picks().first()
    }

    /// The picks that rank above the named package, best first. All picks, for a name that is not a pick.
    pub fn alternatives(&self, name: &str) -> &[Candidate] {
        let picks = self.picks();
        &picks[..picks.iter().position(|pick| pick.name == name).unwrap_or(picks.len())]
    }
}

/// Gives each place to the most downloaded of those that cost nearly as little as the cheapest one left.
fn break_near_ties(by_cost: &[Candidate]) -> Vec<Candidate> {
    let mut placed = vec![false; by_cost.len()];
    let mut order = Vec::with_capacity(by_cost.len());
    let mut near = BinaryHeap::new();
    let mut unseen = by_cost.iter().enumerate().peekable();
    for (cheapest, cost) in by_cost.iter().map(Candidate::cost).enumerate() {
        let limit = cost.saturating_add(cost.saturating_mul(NEAR_PERCENT) / 100 + NEAR_SLACK_TOKENS);
        while let Some((index, candidate)) = unseen.next_if(|(_, candidate)| candidate.cost() <= limit) {
            near.push((candidate.monthly_downloads, Reverse(index)));
        }
        while !placed[cheapest]
            && let Some((_, Reverse(index))) = near.pop()
        {
            placed[index] = true;
            order.push(by_cost[index].clone());
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing(name: &str, tokens_added: i64, downloads: u64) -> Candidate {
        Candidate {
            name: name.to_owned(),
            verdict: Verdict::Ready,
            outcome: Outcome::Passed,
            evidence: "A task that was added showed in the list.".to_owned(),
            warnings: 0,
            tokens_added,
            startup_ms: Some(40),
            monthly_downloads: Some(downloads),
            deprecated: false,
        }
    }

    fn names(candidates: &[Candidate]) -> Vec<&str> {
        candidates.iter().map(|candidate| candidate.name.as_str()).collect()
    }

    #[test]
    fn outcome_counts_before_warnings_and_warnings_before_cost() {
        let ranking = Ranking::new(vec![
            Candidate { outcome: Outcome::NeedsSetup, ..passing("keyed", 0, 1_000_000) },
            Candidate { outcome: Outcome::ReachedService, ..passing("online", 0, 1_000_000) },
            Candidate { warnings: 1, ..passing("warned", 10, 1_000_000) },
            Candidate { verdict: Verdict::Suspicious, ..passing("leaky", 0, 9_000_000) },
            Candidate { startup_ms: Some(9_000), ..passing("slow", 100, 50) },
            passing("heavy", 9_000, 100),
            passing("light", 100, 1),
        ]);
        assert_eq!(names(ranking.all()), ["light", "slow", "heavy", "warned", "online", "keyed", "leaky"]);
        assert_eq!(names(ranking.picks()), ["light", "slow", "heavy", "warned", "online"]);
        assert_eq!(names(ranking.alternatives("heavy")), ["light", "slow"]);
        assert_eq!(ranking.alternatives("leaky"), ranking.picks());
    }

    #[test]
    fn a_slightly_cheaper_clone_does_not_displace_a_well_used_equal() {
        let ranking = Ranking::new(vec![passing("clone", 1_900, 12), passing("original", 2_000, 80_000)]);
        assert_eq!(names(ranking.all()), ["original", "clone"]);
    }

    #[test]
    fn reasons_are_one_sentence_of_evidence() {
        let pick = Candidate { startup_ms: Some(1_240), warnings: 1, ..passing("a", 1_200, 1) };
        assert_eq!(
            pick.reason(),
            "A task that was added showed in the list; it adds 1,200 tokens to each request and 1.2 s to start-up, with 1 warning."
        );
        let broken = Candidate { verdict: Verdict::Broken, ..pick.clone() };
        assert_eq!(broken.reason(), "A task that was added showed in the list, but its verdict is broken.");
        let keyed = Candidate { outcome: Outcome::NeedsSetup, evidence: "It asks for A_KEY.".to_owned(), ..pick };
        assert_eq!(keyed.reason(), "It asks for A_KEY.");
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_candidate_is_placed_once_whatever_the_input_order(
            rows in proptest::collection::vec((-50..5_000i64, 0..4u64, 0..2usize), 0..30),
        ) {
            let mut candidates: Vec<_> = (rows.iter().enumerate())
                .map(|(n, &(tokens, downloads, warnings))| Candidate { warnings, ..passing(&n.to_string(), tokens, downloads) })
                .collect();
            let ranking = Ranking::new(candidates.clone());
            proptest::prop_assert_eq!(ranking.all().len(), candidates.len());
            proptest::prop_assert!(candidates.iter().all(|candidate| ranking.all().contains(candidate)));
            candidates.reverse();
            proptest::prop_assert_eq!(Ranking::new(candidates), ranking);
        }
    }
}
