//! One package as lists show it.

use std::{borrow::Cow, ops::Deref};

use piprobe_shared::{Outcome, UseCase, Verdict, rank::Candidate, text};
use piprobe_store::{
    browse::Listing,
    entity::package::{Origin, State},
};

/// Added to both figures of a trend, so that going from 2 downloads to 20 is not the month's biggest rise.
const TREND_DAMPING: f64 = 200.0;

#[derive(Debug, Clone, PartialEq)]
pub struct PackageSummary(pub Listing);

impl Deref for PackageSummary {
    type Target = Listing;

    fn deref(&self) -> &Listing {
        &self.0
    }
}

impl PackageSummary {
    /// Whether lists show it. A name that a visitor typed stays off them until the registry has served it.
    pub fn is_shown(&self) -> bool {
        let served = matches!(self.state, State::Listed | State::Unpublished);
        !self.hidden && (served || (self.state == State::Unchecked && self.origin >= Origin::Starter))
    }

    /// Whether the operator wants it and the registry lacks it.
    pub fn is_missing(&self) -> bool {
        !self.hidden && self.state == State::NotFound && self.origin >= Origin::Starter
    }

    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// The reason for the verdict, or for having none.
    pub fn summary(&self) -> Cow<'_, str> {
        match (&self.digest, &self.parked, &self.fetch_error, self.state) {
            (Some(digest), ..) => digest.summary.as_str().into(),
            (_, Some(error), ..) => format!("It could not be probed: {}", text::one_line(error, 300)).into(),
            (_, _, Some(error), State::Unchecked) => {
                format!("It could not be fetched: {}", text::one_line(error, 300)).into()
            }
            (.., State::Unchecked) => "Waiting for the registry's answer.".into(),
            (.., State::Unpublished) => "It was unpublished before it was probed.".into(),
            _ => Verdict::Pending.meaning().into(),
        }
    }

    pub fn outcomes(&self) -> &[(UseCase, Outcome, String)] {
        self.digest.as_ref().map_or(&[], |digest| &digest.outcomes)
    }

    /// The main one first. They come from its report if that has any, and otherwise from the classifier.
    pub fn use_cases(&self) -> impl Iterator<Item = UseCase> {
        let guessed = if self.outcomes().is_empty() { self.use_cases.as_slice() } else { &[] };
        self.outcomes().iter().map(|(use_case, ..)| *use_case).chain(guessed.iter().copied())
    }

    pub fn outcome(&self, use_case: UseCase) -> Option<Outcome> {
        self.outcomes().iter().find(|(id, ..)| *id == use_case).map(|(_, outcome, _)| *outcome)
    }

    pub fn tools(&self) -> &[String] {
        self.digest.as_ref().map_or(&[], |digest| &digest.tools)
    }

    pub fn commands(&self) -> &[String] {
        self.digest.as_ref().map_or(&[], |digest| &digest.commands)
    }

    /// Tools and flags that stop Pi from starting when another package has them too.
    pub fn exclusive(&self) -> &[String] {
        self.digest.as_ref().map_or(&[], |digest| &digest.exclusive)
    }

    /// Whether the snapshot lists it among the `exclusive_owners` of this tool or flag.
    pub fn has_exclusive(&self, name: &str) -> bool {
        self.state == State::Listed && self.exclusive().iter().any(|exclusive| exclusive == name)
    }

    pub fn tokens(&self) -> Option<i64> {
        self.digest.as_ref().map(|digest| digest.tokens_added)
    }

    /// The token cost, if the package got as far as a model request. A package that cannot load has none, rather than 0.
    pub fn measured_tokens(&self) -> Option<i64> {
        self.tokens().filter(|&tokens| tokens != 0 || self.has_run())
    }

    /// False for a broken package that did not get as far as a model request.
    pub fn has_run(&self) -> bool {
        self.startup_ms().is_some() || self.verdict != Verdict::Broken
    }

    pub fn startup_ms(&self) -> Option<u64> {
        self.digest.as_ref()?.startup_ms
    }

    pub fn downloads(&self) -> Option<u64> {
        self.monthly_downloads.and_then(|downloads| downloads.try_into().ok())
    }

    /// Growth of monthly downloads over about a week: 0.1 is ten percent up.
    pub fn trend(&self) -> Option<f64> {
        let (now, before) = (self.downloads()? as f64, self.earlier_downloads?.max(0) as f64);
        Some((now - before) / (before + TREND_DAMPING))
    }

    pub fn verdict_on(&self, pi: &str) -> Option<Verdict> {
        self.matrix.iter().find(|(version, _)| version == pi).map(|(_, verdict)| *verdict)
    }

    pub fn candidate(&self, use_case: UseCase) -> Candidate {
        let result = self.outcomes().iter().find(|(id, ..)| *id == use_case);
        Candidate {
            name: self.name.clone(),
            verdict: self.verdict,
            outcome: result.map_or(Outcome::Untested, |(_, outcome, _)| *outcome),
            evidence: result.map(|(.., reason)| reason.clone()).unwrap_or_default(),
            warnings: self.digest.as_ref().map_or(0, |digest| digest.warnings.len()),
            tokens_added: self.tokens().unwrap_or(0),
            startup_ms: self.startup_ms(),
            monthly_downloads: self.downloads(),
            deprecated: self.deprecated.is_some(),
        }
    }

    /// What a text match is multiplied by: among equal matches, popular and working packages come first.
    pub fn rank_boost(&self) -> f32 {
        let works = match self.verdict {
            Verdict::Ready => 1.2,
            Verdict::Caveats => 1.12,
            Verdict::Unproven | Verdict::Pending | Verdict::NeedsSetup | Verdict::NeedsUi => 1.0,
            Verdict::NotApplicable => 0.9,
            Verdict::Broken | Verdict::Suspicious => 0.7,
        };
        let withdrawn = if self.deprecated.is_some() || self.state == State::Unpublished { 0.7 } else { 1.0 };
        works * withdrawn * (self.downloads().unwrap_or(0) as f32 + 200.0).powf(0.1)
    }
}
