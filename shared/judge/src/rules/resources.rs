//! Use cases that Pi's own loading proves: skills, themes and model providers.

use piprobe_shared::{Outcome, report::Phase, text};

use super::{
    network,
    outcomes::{Judged, obstacle},
};
use crate::{
    case::Case,
    observation::{Loaded, Purpose},
};

/// Pi's complaints about resources that it then did not load. It also complains about some that it loads.
pub fn skipped_resources(loaded: &Loaded) -> impl Iterator<Item = &str> {
    let tolerated = ["does not match", "exceeds", "invalid characters", "must not", "collision"];
    loaded
        .problems
        .iter()
        .map(String::as_str)
        .filter(move |problem| !tolerated.iter().any(|words| problem.contains(words)))
}

pub fn skills(case: &Case, loaded: &Loaded) -> Judged {
    let prompt = case.plain_request().map_or("", |request| &request.prompt);
    let hidden: Vec<_> = loaded
        .skills
        .iter()
        .filter(|skill| !skill.manual && !prompt.contains(&skill.name))
        .map(|skill| &skill.name)
        .collect();
    let parts = [(loaded.skills.len(), "skill"), (loaded.prompts.len(), "prompt template")];
    let parts =
        text::list(parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| text::count(count, noun)), 2);
    match () {
        () if parts.is_empty() => (Outcome::Untested, "It has no skill or prompt template of its own.".to_owned()),
        // An extension may keep skills back on purpose, and a very long prompt is stored cut.
        () if !hidden.is_empty() && !prompt.ends_with('…') => {
            (Outcome::Untested, format!("Pi loads {parts}, and {} did not reach the model.", text::list(hidden, 3)))
        }
        () if loaded.skills.iter().all(|skill| skill.manual) => (Outcome::Passed, format!("Pi loads its {parts}.")),
        () => (
            Outcome::Passed,
            format!(
                "Pi loads its {parts}, and the model is told of {}.",
                if loaded.skills.len() == 1 { "the skill" } else { "the skills" }
            ),
        ),
    }
}

pub fn themes(case: &Case, loaded: &Loaded) -> Judged {
    match (loaded.themes.len(), case.runs(Purpose::Terminal).next_back()) {
        (0, _) => (Outcome::Untested, "It has no theme that Pi loads.".to_owned()),
        (_, Some(run)) if !run.succeeded() => {
            (Outcome::Failed, format!("Pi does not run in a terminal with its theme ({}).", run.ending))
        }
        (count, _) => (Outcome::Passed, format!("Pi loads its {}.", text::count(count, "theme"))),
    }
}

pub fn provider(case: &Case, loaded: &Loaded) -> Judged {
    let Some(provider) = loaded.providers.iter().max_by_key(|provider| provider.models.len()) else {
        let at_load: Vec<_> =
            case.moments().filter(|moment| moment.step.phase == Phase::Load || moment.step.is_command()).collect();
        return obstacle(&at_load).unwrap_or_else(|| (Outcome::Untested, "It registered no provider.".to_owned()));
    };
    let host =
        provider.base_url.as_deref().and_then(network::host_of).map_or_else(String::new, |host| format!(" at {host}"));
    let wants = match provider.wants.as_deref() {
        Some("login") => " It wants a login.".to_owned(),
        Some(variable) => format!(" It wants a key in {variable}."),
        None => String::new(),
    };
    match provider.models.len() {
        0 => (
            Outcome::NeedsSetup,
            format!("It registers {}{host}, with no models until it can ask for them.{wants}", provider.name),
        ),
        count => {
            (Outcome::Passed, format!("Pi lists {} from {}{host}.{wants}", text::count(count, "model"), provider.name))
        }
    }
}
