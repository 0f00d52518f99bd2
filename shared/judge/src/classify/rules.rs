//! Reading the rules file. `use-cases.toml` opens with a description of its format.

use std::collections::BTreeMap;

use piprobe_shared::UseCase;
use serde::Deserialize;

use super::phrases::Phrases;

pub const STRONG: f32 = 6.0;
const MEDIUM: f32 = 3.0;
const WEAK: f32 = 1.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    ignore: String,
    job: BTreeMap<UseCase, Job>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Job {
    strong: String,
    medium: String,
    weak: String,
    tools: String,
    needs: Vec<String>,
    signs: BTreeMap<String, f32>,
}

/// A phrase's job and weight. Phrases under `ignore` have none.
pub type Vote = Option<(UseCase, f32)>;

/// A rules file, ready to match.
#[derive(Debug, Default)]
pub struct Rules {
    pub(super) prose: Phrases<Vote>,
    pub(super) tool_names: Phrases<Vote>,
    pub(super) needs: BTreeMap<UseCase, Vec<String>>,
    pub(super) signs: Vec<(String, UseCase, f32)>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidRules {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("the phrase \"{0}\" {1}")]
    Phrase(String, &'static str),
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, InvalidRules> {
        let file: File = toml::from_str(text)?;
        let mut rules = Self::default();
        add_all(&mut rules.prose, &file.ignore, None)?;
        for (id, job) in file.job {
            for (list, weight) in [(&job.strong, STRONG), (&job.medium, MEDIUM), (&job.weak, WEAK)] {
                add_all(&mut rules.prose, list, Some((id, weight)))?;
            }
            add_all(&mut rules.tool_names, &job.tools, Some((id, STRONG)))?;
            rules.needs.insert(id, job.needs);
            rules.signs.extend(job.signs.into_iter().map(|(sign, weight)| (sign, id, weight)));
        }
        Ok(rules)
    }
}

fn add_all(phrases: &mut Phrases<Vote>, list: &str, vote: Vote) -> Result<(), InvalidRules> {
    (list.split([',', '\n']).map(str::trim).filter(|phrase| !phrase.is_empty()))
        .try_for_each(|phrase| phrases.add(phrase, vote).map_err(|why| InvalidRules::Phrase(phrase.to_owned(), why)))
}
