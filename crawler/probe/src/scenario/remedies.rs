//! Giving a package whose main job is unproven each thing that it may have missed.

use piprobe_judge::{
    heuristics,
    observation::{Conditions, Missing, Run},
};
use piprobe_shared::Outcome;

use super::Scenario;
use crate::{ProbeError, agent, random, world::Extras};

/// Model ids that go with the providers that packages most often require.
const MODELS: [(&str, &str); 5] = [
    ("anthropic", "claude-sonnet-4-5"),
    ("openai", "gpt-5"),
    ("openai-codex", "gpt-5-codex"),
    ("google", "gemini-2.5-pro"),
    ("xai", "grok-4"),
];

/// Words in the names of variables that tune a package, or turn it off.
const OPTIONS: &str = "dir home file config debug log verbose disable off no ms timeout interval max limit model node";
/// Of each kind, in one run.
const MAX_PLANTED: usize = 8;

impl Scenario<'_> {
    pub(super) async fn try_remedies(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        for conditions in self.other_conditions(base) {
            if self.has_shown_its_job() {
                break;
            }
            self.inputs.progress.stage("Trying what it may have missed");
            if conditions.scripts {
                self.run_install_scripts(true).await?;
            }
            self.repeat_main_task(&conditions, Extras::default()).await?;
        }
        // A stand-in for a key or a configuration settles whether that is what a silent package waits for.
        for (planted, extras) in [self.stand_in_variables(), self.stand_in_configuration()] {
            let outcomes = piprobe_judge::outcomes(&self.seen);
            if !planted.is_empty() && outcomes.first().is_none_or(|(_, outcome)| *outcome == Outcome::Untested) {
                self.repeat_main_task(&Conditions { planted, ..base.clone() }, extras).await?;
            }
        }
        Ok(())
    }

    /// A session, its install scripts or another model, where its errors or its source point to them.
    fn other_conditions(&self, base: &Conditions) -> Vec<Conditions> {
        let said: Vec<_> = self.seen.runs.iter().flat_map(Run::complaints).collect();
        let hints = &self.seen.packages[0].hints;
        let asked_for = MODELS
            .iter()
            .filter(|(provider, model)| said.iter().any(|text| heuristics::wants_model(text, provider, model)));
        let compared = hints.providers.iter().map(|name| {
            (name.as_str(), MODELS.iter().find(|(known, _)| known == name).map_or("default", |(_, model)| model))
        });
        let by_id = (hints.models.iter())
            .map(|id| MODELS.iter().copied().find(|(_, model)| model.contains(id)).unwrap_or(("local", id)));
        let is_its_own = |name: &str| {
            let mut providers =
                self.seen.runs.iter().filter_map(|run| run.loaded.as_ref()).flat_map(|loaded| &loaded.providers);
            providers.any(|provider| provider.name == name)
        };
        let model = asked_for.copied().chain(compared).chain(by_id).find(|(provider, _)| !is_its_own(provider));
        let session = !base.session && said.iter().any(|text| heuristics::wants_session(text));
        let scripts = !base.scripts && self.has_scripts() && said.iter().any(|text| heuristics::wants_build(text));
        let remedies = [
            session.then(|| Conditions { session, ..base.clone() }),
            scripts.then(|| Conditions { scripts, ..base.clone() }),
            model.map(|(provider, model)| Conditions { model: Some(format!("{provider}/{model}")), ..base.clone() }),
        ];
        remedies.into_iter().flatten().collect()
    }

    /// Made-up values for the keys and addresses that it looked for. A package that offers nothing may also be waiting
    /// for a variable by which another program says that Pi runs inside it.
    fn stand_in_variables(&self) -> (Vec<Missing>, Extras) {
        let offers_nothing = self.seen.runs.iter().all(|run| run.own_tools().next().is_none());
        let variables = self.seen.missing().into_iter().filter_map(|missing| {
            let Missing::Variable(name) = missing else { return None };
            let value = match () {
                () if missing.key_variable().is_some() => random::hex(32),
                () if missing.address_variable().is_some() => format!("https://{}.example.org", random::word()),
                () if offers_nothing && self.sandbox.readme().contains(name) && !agent::has_word(name, OPTIONS) => {
                    "1".to_owned()
                }
                () => return None,
            };
            Some((missing.clone(), (name.clone(), value)))
        });
        let (planted, env) = variables.take(MAX_PLANTED).unzip();
        (planted, Extras { env, ..Extras::default() })
    }

    /// The README's first example of a configuration, in the files where it looked for one.
    fn stand_in_configuration(&self) -> (Vec<Missing>, Extras) {
        let examples = agent::json_examples(self.sandbox.readme()).into_iter();
        let is_about_installing = |example: &serde_json::Map<_, _>| {
            ["packages", "extensions", "pi"].iter().any(|key| example.contains_key(*key))
        };
        let Some(example) = examples.into_iter().find(|example| !is_about_installing(example)) else {
            return Default::default();
        };
        let files = self.seen.missing().into_iter().filter_map(|missing| missing.configuration_file());
        let files: Vec<_> = files.filter(|path| path.ends_with(".json")).take(MAX_PLANTED).collect();
        let extras = files.iter().fold(Extras::default(), |extras, path| match *path {
            // Pi would ask whether to trust a project that has settings.
            "<repo>/.pi/settings.json" => extras.settings(example.clone().into()),
            path => extras.json(path, example.clone().into()),
        });
        (files.into_iter().map(|path| Missing::File(path.to_owned())).collect(), extras)
    }
}
