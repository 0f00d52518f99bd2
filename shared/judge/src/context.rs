//! A probe's observations, arranged for the rules: which runs count for what, and what the package consists of.

use std::collections::HashSet;

use piprobe_shared::{
    UseCase,
    report::{Exchange, Kind},
};

use crate::{
    classify::{self, Evidence, UseCases},
    observation::{Attempt, Loaded, Missing, Observations, PackageContents, Purpose, Request, Run, Step},
    unique,
};

pub struct Context<'a> {
    pub observations: &'a Observations,
    /// None when several packages were loaded together.
    pub package: Option<&'a PackageContents>,
    /// What Pi loaded, from the run in which that was most.
    pub loaded: Option<&'a Loaded>,
    /// What it looked for and did not find.
    pub missing: Vec<&'a Missing>,
    /// The names of the tools that it registered in any run.
    registered: HashSet<&'a str>,
}

/// A step with the run that it belongs to.
#[derive(Clone, Copy)]
pub struct StepRef<'a> {
    pub run: &'a Run,
    pub step: &'a Step,
    /// The task that the model was working on.
    pub attempt: Option<&'a Attempt>,
}

impl StepRef<'_> {
    /// Whether the call's arguments name this path, so that the model asked for it to be touched.
    pub fn asked_for(&self, path: &str) -> bool {
        let names_it = |word: &str| path == word || path.strip_prefix("<repo>/") == Some(word.trim_start_matches("./"));
        let arguments = self.step.exchange.as_ref().map(|exchange| exchange.arguments.to_string());
        arguments.is_some_and(|arguments| arguments.split([' ', '"', '\'', ';']).any(names_it))
    }

    /// Whether it is a command or comes after one, whose work may go on in later steps.
    pub fn follows_command(&self) -> bool {
        let first = self.run.steps.iter().find(|step| std::ptr::eq(*step, self.step) || step.is_command());
        first.is_some_and(Step::is_command)
    }

    /// Whether a person brought it about: by a command, by choosing the package's model, or by sitting at a terminal.
    pub fn is_attended(&self) -> bool {
        self.follows_command() || self.is_task(UseCase::ModelProvider) || self.run.purpose == Purpose::Terminal
    }

    pub fn is_task(&self, id: UseCase) -> bool {
        self.attempt.is_some_and(|attempt| attempt.use_case == id)
    }

    /// Each step of a run.
    pub fn all_of(run: &Run) -> impl Iterator<Item = StepRef<'_>> {
        let attempt_at = |index| run.attempts.iter().find(|attempt| attempt.steps.contains(&index));
        run.steps.iter().enumerate().map(move |(index, step)| StepRef { run, step, attempt: attempt_at(index) })
    }
}

impl<'a> Context<'a> {
    pub fn new(observations: &'a Observations, package: Option<&'a PackageContents>) -> Self {
        let extensions =
            observations.runs.iter().filter_map(|run| run.loaded.as_ref()).flat_map(|loaded| &loaded.extensions);
        let registered = extensions
            .flat_map(|extension| extension.tools.iter().chain(&extension.late_tools))
            .map(String::as_str)
            .collect();
        Self {
            observations,
            package,
            loaded: most_loaded(&observations.runs),
            missing: observations.missing(),
            registered,
        }
    }

    pub fn runs(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &'a Run> + use<'a> {
        self.observations.runs.iter().filter(move |run| run.purpose == purpose && run.conditions.planted.is_empty())
    }

    /// The runs in which Pi had the package.
    pub fn package_runs(&self) -> impl DoubleEndedIterator<Item = &'a Run> + use<'a> {
        with_package(&self.observations.runs)
    }

    /// The steps of every run but those with made-up keys or files, where the package did what those told it to.
    pub fn steps(&self) -> impl Iterator<Item = StepRef<'a>> + use<'a> {
        self.observations.runs.iter().filter(|run| run.conditions.planted.is_empty()).flat_map(StepRef::all_of)
    }

    pub fn planted_runs(&self) -> impl Iterator<Item = &'a Run> + use<'a> {
        self.observations.runs.iter().filter(|run| !run.conditions.planted.is_empty())
    }

    /// The attempts at a use case, each with its run.
    pub fn attempts(&self, id: UseCase) -> impl Iterator<Item = (&'a Run, &'a Attempt)> + use<'a> {
        self.package_runs().flat_map(move |run| {
            run.attempts.iter().filter(move |attempt| attempt.use_case == id).map(move |attempt| (run, attempt))
        })
    }

    /// The steps of those attempts.
    pub fn task_steps(&self, id: UseCase) -> impl Iterator<Item = StepRef<'a>> + use<'a> {
        self.steps().filter(move |at| at.is_task(id))
    }

    /// Pi alone in an ordinary run.
    pub fn control(&self) -> Option<&'a Run> {
        self.observations.controls.first()
    }

    pub fn control_request(&self) -> Option<&'a Request> {
        self.control()?.first_request.as_ref()
    }

    /// The first request of an unattended run, with no key planted if there was such a run.
    pub fn plain_request(&self) -> Option<&'a Request> {
        let unattended =
            || self.runs(Purpose::Tasks).chain(self.runs(Purpose::Ordinary)).filter(|run| run.conditions.is_plain());
        let request = |run: &'a Run| run.first_request.as_ref();
        unattended()
            .filter(|run| !run.conditions.provider_keys)
            .find_map(request)
            .or_else(|| unattended().find_map(request))
    }

    /// Whether the tool is the package's, and not one of Pi's that it leaves alone.
    pub fn owns_tool(&self, name: &str) -> bool {
        match self.loaded {
            Some(_) => self.registered.contains(name),
            None => self.control_request().is_some_and(|request| request.tools.iter().all(|tool| tool.name != name)),
        }
    }

    /// The package's tools that the model was offered, with nothing set up for it.
    pub fn offered_tools(&self) -> Vec<&'a str> {
        let runs = self.package_runs().filter(|run| run.conditions.is_plain() && !run.conditions.provider_keys);
        let tools = runs.filter_map(|run| run.first_request.as_ref()).flat_map(|request| &request.tools);
        unique(tools.map(|tool| tool.name.as_str()).filter(|name| self.owns_tool(name)))
    }

    /// The step's call, if that is of one of the package's tools.
    pub fn own_call(&self, at: &StepRef<'a>) -> Option<&'a Exchange> {
        at.step.exchange.as_ref().filter(|call| self.owns_tool(&call.call))
    }

    /// Whether it registered a tool, offered or not.
    pub fn has_tools(&self) -> bool {
        !self.registered.is_empty()
    }

    pub fn has_hook(&self, event: &str) -> bool {
        self.loaded
            .into_iter()
            .flat_map(|loaded| &loaded.extensions)
            .flat_map(|extension| &extension.hooks)
            .any(|hook| hook == event)
    }

    /// What the package says about itself, in lower case.
    pub fn self_description(&self) -> String {
        let words = |package: &PackageContents| {
            format!("{} {} {}", package.id.name, package.description, package.keywords.join(" "))
        };
        self.observations.packages.iter().map(words).collect::<Vec<_>>().join(" ").to_lowercase()
    }
}

fn with_package(runs: &[Run]) -> impl DoubleEndedIterator<Item = &Run> {
    runs.iter().filter(|run| {
        !matches!(run.purpose, Purpose::NextRun | Purpose::InstallScripts) && run.conditions.planted.is_empty()
    })
}

fn most_loaded(runs: &[Run]) -> Option<&Loaded> {
    let size = |loaded: &&Loaded| {
        loaded.extensions.iter().map(|e| 1 + e.tools.len() + e.late_tools.len() + e.commands.len()).sum::<usize>()
            + loaded.skills.len()
    };
    // Reversed, so that the first of several equal runs wins.
    with_package(runs).rev().filter(|run| !run.conditions.mcp).filter_map(|run| run.loaded.as_ref()).max_by_key(size)
}

pub fn kinds(packages: &[PackageContents], loaded: Option<&Loaded>) -> Vec<Kind> {
    match loaded.filter(|loaded| !loaded.is_empty()) {
        Some(loaded) => [
            (Kind::Extension, loaded.extensions.len()),
            (Kind::Skill, loaded.skills.len()),
            (Kind::Prompt, loaded.prompts.len()),
            (Kind::Theme, loaded.themes.len()),
        ]
        .into_iter()
        .filter_map(|(kind, count)| (count > 0).then_some(kind))
        .collect(),
        None if packages.iter().all(PackageContents::is_library) => vec![Kind::Library],
        None => unique(packages.iter().flat_map(|package| &package.declared).map(|declared| declared.kind)),
    }
}

/// The package's jobs, the main one first, from what it says and what it has registered in these runs.
pub fn use_cases(Observations { packages, runs, .. }: &Observations) -> UseCases {
    let Some(package) = packages.first() else { return UseCases::default() };
    let loaded = most_loaded(runs);
    let own_tools = with_package(runs).filter(|run| !run.conditions.mcp).flat_map(Run::own_tools);
    let extensions = loaded.map_or(&[][..], |loaded| &loaded.extensions);
    let mut tools: Vec<_> = own_tools.map(|tool| (tool.name.as_str(), tool.description.as_str())).collect();
    // Tools that are registered but not offered to the model count too, by name.
    tools.extend(
        extensions
            .iter()
            .flat_map(|extension| extension.tools.iter().chain(&extension.late_tools))
            .map(|name| (name.as_str(), "")),
    );
    let mut names = HashSet::new();
    tools.retain(|(name, _)| names.insert(*name));
    classify::use_cases(&Evidence {
        name: &package.id.name,
        description: &package.description,
        keywords: package.keywords.iter().map(String::as_str).collect(),
        readme: package.readme.as_deref().unwrap_or_default(),
        tools,
        commands: loaded
            .iter()
            .flat_map(|loaded| &loaded.commands)
            .map(|command| (command.name.as_str(), command.description.as_str()))
            .collect(),
        hooks: unique(extensions.iter().flat_map(|extension| &extension.hooks).map(String::as_str)),
        providers: extensions.iter().flat_map(|extension| &extension.providers).map(String::as_str).collect(),
        kinds: kinds(packages, loaded),
    })
}
