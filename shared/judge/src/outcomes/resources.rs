//! Use cases that Pi's own loading proves: skills and themes.

use super::reason::Reason;
use crate::{
    context::Context,
    observation::{Loaded, Purpose},
};

pub fn skills(cx: &Context, loaded: &Loaded) -> Reason {
    let prompt = cx.plain_request().map_or("", |request| &request.prompt);
    let for_model = || loaded.skills.iter().filter(|skill| !skill.manual).map(|skill| skill.name.clone());
    let hidden: Vec<_> = for_model().filter(|name| !prompt.contains(name)).collect();
    let (skills, prompts) = (loaded.skills.len(), loaded.prompts.len());
    match () {
        () if skills + prompts == 0 => Reason::NoSkills,
        // An extension may keep skills back on purpose, and a very long prompt is stored cut.
        () if !hidden.is_empty() && !prompt.ends_with('…') => Reason::SkillsHidden { skills, prompts, hidden },
        () => Reason::SkillsLoad { skills, prompts, reach_model: for_model().next().is_some() },
    }
}

pub fn themes(cx: &Context, loaded: &Loaded) -> Reason {
    match (loaded.themes.len(), cx.runs(Purpose::Terminal).rfind(|run| run.conditions.task.is_none())) {
        (0, _) => Reason::NoTheme,
        (_, Some(run)) if !run.succeeded() => Reason::ThemeCrashes(run.ending),
        (count, _) => Reason::ThemesLoad(count),
    }
}
