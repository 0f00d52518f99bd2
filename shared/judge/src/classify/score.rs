//! Weighing the evidence for each job.
//!
//! The best-supported job is the main one. Another is listed only on firm evidence, because the probe sets
//! a task for each listed job and a package that fails one gets a warning.

use std::collections::BTreeMap;

use piprobe_shared::{UseCase, report::Kind};

use super::{
    Evidence, Rules, UseCases,
    phrases::Phrases,
    rules::{STRONG, Vote},
    words,
};

const MAX_JOBS: usize = 5;
/// Past its best phrase, each further phrase for a job in one source counts this much of the one before.
const REPEAT_SHARE: f32 = 0.5;
/// What is left of a job's score when the package lacks the means to do it.
const UNABLE_SHARE: f32 = 0.25;
/// A secondary job that only words speak for needs this share of the main job's score.
const SECONDARY_SHARE: f32 = 0.5;
/// Before a probe, a lower score is a guess, and no use case is better than a wrong one.
const LEAST_UNPROBED_SCORE: f32 = 2.0;
/// After a probe, a job's task is set and its outcome counts, so the bar is higher.
const LEAST_PROBED_SCORE: f32 = 3.5;
/// A job that falls short, with this share of the best score, is still worth a try.
const PLAUSIBLE_SHARE: f32 = 0.4;
const MAX_PLAUSIBLE: usize = 3;
/// What follows one of these is what the package does not do.
const NEGATIONS: [&str; 4] = ["no", "not", "without", "zero"];
/// Bounds the work on a package with thousands of tools, commands or keywords.
const MAX_TEXTS: usize = 200;

/// How much one kind of text is trusted.
struct Source {
    weight: f32,
    /// Authors put the main job first. A phrase this many words in counts half.
    half_at_word: f32,
    max_words: usize,
}

const NAME: Source = Source { weight: 1.25, half_at_word: f32::INFINITY, max_words: 16 };
const DESCRIPTION: Source = Source { weight: 1.3, half_at_word: 14.0, max_words: 120 };
const KEYWORDS: Source = Source { weight: 0.35, half_at_word: f32::INFINITY, max_words: 6 };
const README: Source = Source { weight: 0.3, half_at_word: 60.0, max_words: 250 };
const TOOL_NAMES: Source = Source { weight: 1.5, half_at_word: f32::INFINITY, max_words: 8 };
const TOOL_DESCRIPTIONS: Source = Source { weight: 0.6, half_at_word: 14.0, max_words: 30 };
const COMMANDS: Source = Source { weight: 0.4, half_at_word: 14.0, max_words: 16 };

type Scores = BTreeMap<UseCase, f32>;

impl Source {
    fn score<S: AsRef<str>>(&self, phrases: &Phrases<Vote>, texts: impl IntoIterator<Item = S>) -> Scores {
        let mut votes = Vec::new();
        for text in texts.into_iter().take(MAX_TEXTS) {
            let words = words::split(text.as_ref(), self.max_words);
            for found in phrases.find(&words) {
                if words[..found.position].last().is_some_and(|before| NEGATIONS.contains(&before.as_str())) {
                    continue;
                }
                let nearness = 1.0 / (1.0 + found.position as f32 / self.half_at_word);
                votes.extend(found.meaning.map(|(job, weight)| (job, weight * nearness, found.phrase)));
            }
        }
        votes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut counted: BTreeMap<UseCase, Vec<usize>> = BTreeMap::new();
        let mut scores = Scores::new();
        for (job, weight, phrase) in votes {
            let counted = counted.entry(job).or_default();
            if !counted.contains(&phrase) {
                *scores.entry(job).or_default() += self.weight * weight * REPEAT_SHARE.powi(counted.len() as i32);
                counted.push(phrase);
            }
        }
        scores
    }
}

/// The facts that a rule's `needs` and `signs` can name.
fn facts(evidence: &Evidence) -> Vec<String> {
    let mut facts: Vec<String> = evidence.hooks.iter().map(|hook| format!("hook:{hook}")).collect();
    facts.extend(evidence.tools.iter().map(|(name, _)| format!("tool:{name}")));
    let present = [
        ("tool", !evidence.tools.is_empty()),
        ("command", !evidence.commands.is_empty()),
        ("hook", !evidence.hooks.is_empty()),
        ("provider", !evidence.providers.is_empty()),
    ];
    facts.extend(present.into_iter().filter(|(_, is_present)| *is_present).map(|(fact, _)| fact.to_owned()));
    let has_code = evidence.kinds.contains(&Kind::Extension);
    if has_code && facts.is_empty() {
        // It may have failed to load, which says nothing about what it is for.
        return facts;
    }
    for kind in &evidence.kinds {
        facts.push(format!("kind:{kind}"));
        facts.extend((!has_code).then(|| format!("only:{kind}")));
    }
    facts
}

pub fn jobs(rules: &Rules, evidence: &Evidence) -> UseCases {
    let facts = facts(evidence);
    // A scope names the publisher, and nearly every name starts with Pi's.
    let bare_name = evidence.name.rsplit('/').next().map(|name| name.trim_start_matches("pi-"));
    let claimed = [NAME.score(&rules.prose, bare_name), DESCRIPTION.score(&rules.prose, [evidence.description])];
    let mut signs = Scores::new();
    for (_, job, weight) in rules.signs.iter().filter(|(sign, ..)| facts.contains(sign)) {
        *signs.entry(*job).or_default() += weight;
    }
    let seen = [TOOL_NAMES.score(&rules.tool_names, evidence.tools.iter().map(|(name, _)| name)), signs];
    let hinted = [
        KEYWORDS.score(&rules.prose, &evidence.keywords),
        README.score(&rules.prose, [evidence.readme]),
        TOOL_DESCRIPTIONS.score(&rules.prose, evidence.tools.iter().map(|(_, description)| description)),
        COMMANDS.score(&rules.prose, evidence.commands.iter().map(|(name, about)| format!("{name}: {about}"))),
    ];

    let sum = |sources: &[Scores], job| sources.iter().filter_map(|scores| scores.get(&job)).sum::<f32>();
    let mut ranked = Vec::new();
    for (&job, needs) in &rules.needs {
        let is_able = facts.is_empty() || needs.is_empty() || needs.iter().any(|need| facts.contains(need));
        let total = sum(&claimed, job) + sum(&seen, job) + sum(&hinted, job);
        let may_claim = total > if facts.is_empty() { LEAST_UNPROBED_SCORE } else { LEAST_PROBED_SCORE };
        if total > 1.0 {
            ranked.push((job, if is_able { total } else { total * UNABLE_SHARE }, is_able, may_claim));
        }
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

    let best = ranked.iter().find(|(.., may_claim)| *may_claim).or(ranked.first()).map_or(0.0, |(_, score, ..)| *score);
    let mut jobs = UseCases::default();
    for (job, score, is_able, may_claim) in ranked {
        // Once a probe has looked, a claim to a second job also needs something seen that backs it.
        let is_backed = facts.is_empty() || sum(&seen, job) > 0.0;
        let is_firm =
            sum(&seen, job) >= STRONG || (sum(&claimed, job) >= STRONG && score >= best * SECONDARY_SHARE && is_backed);
        if may_claim && jobs.claimed.len() < MAX_JOBS && (jobs.claimed.is_empty() || (is_able && is_firm)) {
            jobs.claimed.push(job);
        } else if is_able && score >= best * PLAUSIBLE_SHARE && jobs.plausible.len() < MAX_PLAUSIBLE {
            jobs.plausible.push(job);
        }
    }
    // Whatever its subject, a package that sees each prompt and has no tools may be shaping the context.
    let is_listed = jobs.claimed.iter().chain(&jobs.plausible).any(|job| *job == UseCase::Context);
    if evidence.hooks.contains(&"input") && evidence.tools.is_empty() && !is_listed {
        jobs.plausible.push(UseCase::Context);
    }
    jobs
}
