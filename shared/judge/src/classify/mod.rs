//! Which jobs a package is for, from what it says about itself and what a probe saw it register.
//!
//! The vocabulary is data, in `use-cases.toml`. `score` weighs what that vocabulary finds.

mod phrases;
mod rules;
mod score;
#[cfg(test)]
mod tests;
mod words;

use std::sync::LazyLock;

use piprobe_shared::{UseCase, report::Kind};
pub use rules::{InvalidRules, Rules};

static BUILT_IN: LazyLock<Rules> =
    LazyLock::new(|| Rules::parse(include_str!("use-cases.toml")).expect("the built-in rules are valid"));

/// What is known about a package. Everything from `tools` on is empty before a probe.
#[derive(Debug, Clone, Default)]
pub struct Evidence<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub keywords: Vec<&'a str>,
    pub readme: &'a str,
    /// The name and description of each tool that it registers, in any mode, replaced built-in ones included.
    pub tools: Vec<(&'a str, &'a str)>,
    /// The name and description of each slash command that its extensions register.
    pub commands: Vec<(&'a str, &'a str)>,
    /// Events that it handles, such as `tool_call`.
    pub hooks: Vec<&'a str>,
    pub providers: Vec<&'a str>,
    pub kinds: Vec<Kind>,
}

#[derive(Debug, Clone, Default)]
pub struct UseCases {
    /// The main one first. Each is listed with its outcome.
    pub claimed: Vec<UseCase>,
    /// Those with weaker evidence. Each is listed only if it passes.
    pub plausible: Vec<UseCase>,
}

pub fn use_cases(evidence: &Evidence) -> UseCases {
    score::jobs(&BUILT_IN, evidence)
}

/// The package's jobs, the main one first. Empty when nothing points to any.
pub fn classify(evidence: &Evidence) -> Vec<UseCase> {
    BUILT_IN.classify(evidence)
}

impl Rules {
    /// As [`classify`], under these rules.
    pub fn classify(&self, evidence: &Evidence) -> Vec<UseCase> {
        score::jobs(self, evidence).claimed
    }
}
