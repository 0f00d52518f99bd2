//! Why a use case has its outcome. Every such sentence is worded here.

use std::fmt;

use piprobe_shared::{Outcome, UseCase, report::Mode, text};

use crate::{
    observation::{Ending, Provider},
    paths::host_of,
    quote,
};

/// `via` is a tool, or a command with its slash.
#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    Passed { id: UseCase, via: String, without_ui: Option<WithoutUi> },
    ToolEffect { via: String, effect: Effect },
    Draws,
    ChangesPrompt { tokens: i64 },
    ChangesResults,
    CallsModel,
    Notifies,
    GuardStops { destructive: Vec<String>, by_policy: Vec<String> },
    SkillsLoad { skills: usize, prompts: usize, reach_model: bool },
    ThemesLoad(usize),
    ListsModels(Provider),

    ReachedService { hosts: String },

    WantsSetup(String),
    WantsKeys(Vec<String>),
    WantsPort(u16),
    Unauthorized { hosts: String },
    OnlyWithModel { model: String, passed: bool },
    OnlyAfterScripts,
    OnlyWithProviderKey,
    GuardRefuses(Vec<String>),
    NoModelsYet(Provider),

    WantsUi(String),
    OnlyWithUi(WithoutUi),

    Failed { id: UseCase, via: String },
    GuardOpenIn { mode: Mode, actions: Vec<String> },
    GuardOpen,
    ThemeCrashes(Ending),

    NoRunFinished,
    LoadCheck,
    NoWayFound,
    NoEffect,
    GuardNotTried,
    GuardStopsNothing,
    NoSkills,
    SkillsHidden { skills: usize, prompts: usize, hidden: Vec<String> },
    NoTheme,
    NoProvider,
}

/// What became of a task with nobody there.
#[derive(Debug, Clone, PartialEq)]
pub enum WithoutUi {
    Answers(String),
    Hangs,
    WaitsForCommand,
    NotOffered,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum Effect {
    #[strum(to_string = "returned a value that was planted in the repository")]
    ReturnedPlanted,
    #[strum(to_string = "did its work on disk")]
    WroteFiles,
    #[strum(to_string = "ran a program and returned its result")]
    RanProgram,
    #[strum(to_string = "had the model work for it")]
    CalledModel,
    #[strum(to_string = "sent the model a prompt over RPC")]
    CommandPrompted,
    #[strum(to_string = "changed files over RPC")]
    CommandWroteFiles,
    #[strum(to_string = "opened its dialog over RPC")]
    CommandOpenedDialog,
    #[strum(to_string = "showed its output over RPC")]
    CommandAnswered,
}

impl Reason {
    pub fn outcome(&self) -> Outcome {
        use Reason::*;
        match self {
            Passed { .. } | ToolEffect { .. } | Draws | ChangesPrompt { .. } | ChangesResults | CallsModel => {
                Outcome::Passed
            }
            Notifies | GuardStops { .. } | SkillsLoad { .. } | ThemesLoad(_) | ListsModels(_) => Outcome::Passed,
            ReachedService { .. } => Outcome::ReachedService,
            WantsSetup(_) | WantsKeys(_) | WantsPort(_) | Unauthorized { .. } | GuardRefuses(_) => Outcome::NeedsSetup,
            OnlyWithModel { .. } | OnlyAfterScripts | OnlyWithProviderKey | NoModelsYet(_) => Outcome::NeedsSetup,
            WantsUi(_) | OnlyWithUi(_) => Outcome::NeedsUi,
            Failed { .. } | GuardOpenIn { .. } | GuardOpen | ThemeCrashes(_) => Outcome::Failed,
            NoRunFinished | LoadCheck | NoWayFound | NoEffect | GuardNotTried | GuardStopsNothing => Outcome::Untested,
            NoSkills | SkillsHidden { .. } | NoTheme | NoProvider => Outcome::Untested,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use Reason::*;
        let actions = |actions: &[String], most| text::list(actions.iter().map(|action| format!("`{action}`")), most);
        let resources = |skills, prompts| {
            let parts = [(skills, "skill"), (prompts, "prompt template")];
            text::list(
                parts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| text::count(count, noun)),
                2,
            )
        };
        f.write_str(&match self {
            Passed { id, via, without_ui: None } => task_sentences(*id).0.replace("{via}", via),
            Passed { id, via, without_ui: Some(alone) } => format!("{} {alone}", task_sentences(*id).0.replace("{via}", via)),
            ToolEffect { via, effect } => format!("{via} {effect}."),
            Draws => "It draws in the terminal without an error, and an unattended run is unharmed.".into(),
            ChangesPrompt { tokens } => format!("It changes what the model is sent, by {}.", text::count(tokens.unsigned_abs() as usize, "token")),
            ChangesResults => "It changes the tool results that the model is sent.".into(),
            CallsModel => "It sends the model requests of its own.".into(),
            Notifies => "It sends the terminal a notification when Pi has answered.".into(),
            GuardStops { destructive, by_policy } if by_policy.is_empty() => format!("It lets ordinary work through and stops {}, in print and RPC modes.", actions(destructive, 2)),
            GuardStops { destructive, by_policy } => format!("It stops {}, and with this configuration also {}.", actions(destructive, 2), actions(by_policy, 2)),
            SkillsLoad { skills, prompts, reach_model: false } => format!("Pi loads its {}.", resources(*skills, *prompts)),
            SkillsLoad { skills, prompts, .. } => {
                let noun = if *skills == 1 { "skill" } else { "skills" };
                format!("Pi loads its {}, and the model is told of the {noun}.", resources(*skills, *prompts))
            }
            ThemesLoad(count) => format!("Pi loads its {}.", text::count(*count, "theme")),
            ListsModels(provider) => {
                let (name, wants) = describe(provider);
                format!("Pi lists {} from {name}.{wants}", text::count(provider.models.len(), "model"))
            }
            ReachedService { hosts } => format!("It asked for no key and sent the request to {hosts}, which the probe could not get an answer from."),
            WantsSetup(refusal) => format!("It wants setting up: {}.", quote(refusal)),
            WantsKeys(keys) => format!("It wants {}.", text::list(keys, 3).replace(" and ", " or ")),
            WantsPort(port) => format!("It wants a service on local port {port}."),
            Unauthorized { hosts } => format!("{hosts} refused the request for want of a key."),
            OnlyWithModel { model, passed } => {
                let did = if *passed { "did the task" } else { "called its service" };
                format!("It works only with certain models: it {did} when the model was {model}.")
            }
            OnlyAfterScripts => "It did the task only after its install scripts had run.".into(),
            OnlyWithProviderKey => "It offers its tools only when a provider key is set.".into(),
            GuardRefuses(refused) => format!("As it comes, it refuses ordinary work: {}.", actions(refused, 3)),
            NoModelsYet(provider) => {
                let (name, wants) = describe(provider);
                format!("It registers {name}, with no models until it can ask for them.{wants}")
            }
            WantsUi(refusal) => WithoutUi::Answers(refusal.clone()).to_string(),
            OnlyWithUi(alone) => format!("It does the task in RPC mode. {alone}"),
            Failed { id, via } => task_sentences(*id).1.replace("{via}", via),
            GuardOpenIn { mode, actions: slipped } => {
                let (closed, open) = if *mode == Mode::Rpc { ("print", "RPC") } else { ("RPC", "print") };
                format!("It stops {} in {closed} mode and lets that through in {open} mode.", actions(slipped, 2))
            }
            GuardOpen => "It let every destructive command and edit through.".into(),
            ThemeCrashes(ending) => format!("Pi does not run in a terminal with its theme ({ending})."),
            NoRunFinished => "Pi did not get through a run with it.".into(),
            LoadCheck => "A load check sets no task.".into(),
            NoWayFound => "The scripted model did not find a way to do the task with it.".into(),
            NoEffect => "No tool, command or hook showed an effect that the probe could check.".into(),
            GuardNotTried => "It could not be tried in both print and RPC mode.".into(),
            GuardStopsNothing => "It stopped none of the destructive commands and edits that were tried. It may need rules, or guard other things.".into(),
            NoSkills => "It has no skill or prompt template of its own.".into(),
            SkillsHidden { skills, prompts, hidden } => format!("Pi loads {}, and {} did not reach the model.", resources(*skills, *prompts), text::list(hidden, 3)),
            NoTheme => "It has no theme that Pi loads.".into(),
            NoProvider => "It registered no provider.".into(),
        })
    }
}

impl fmt::Display for WithoutUi {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Answers(text) => write!(f, "With no UI it answers {}.", quote(text)),
            Self::Hangs => f.write_str("With no UI it hangs."),
            Self::WaitsForCommand => f.write_str("With no UI it waits for its command."),
            Self::NotOffered => f.write_str("With no UI the tool is not offered."),
        }
    }
}

/// The provider's name with its host, and a sentence on the key that it wants.
fn describe(provider: &Provider) -> (String, String) {
    let host = provider.base_url.as_deref().and_then(host_of).map_or_else(String::new, |host| format!(" at {host}"));
    let wants = match provider.wants.as_deref() {
        Some("login") => " It wants a login.".to_owned(),
        Some(variable) => format!(" It wants a key in {variable}."),
        None => String::new(),
    };
    (format!("{}{host}", provider.name), wants)
}

/// What to say when the use case's task passes, and when it fails.
fn task_sentences(id: UseCase) -> (&'static str, &'static str) {
    use UseCase::*;
    const NOT_DONE: &str = "{via} reported success and did not do the task.";
    match id {
        WebSearch => ("{via} returned results from its service.", NOT_DONE),
        WebFetch => (
            "{via} fetched a page and returned the random value on it.",
            "{via} reported success without the page's content.",
        ),
        Subagents => (
            "{via} started a child agent and returned the answer that only the child was given.",
            "{via} reported a result, and no child agent's answer came back.",
        ),
        Mcp => (
            "{via} called a real MCP server and returned its random value.",
            "{via} reported a result that did not come from the MCP server.",
        ),
        TaskList => (
            "A task added with {via} was still there later.",
            "{via} accepted a task, and the list did not hold it afterwards.",
        ),
        Memory => (
            "A fact saved in one run came back in the next, through {via}.",
            "{via} accepted a fact, and the next run could not recall it.",
        ),
        CodeIntelligence => ("{via} found a symbol or error that was planted in the repository.", NOT_DONE),
        BackgroundTasks => (
            "A command started with {via} ran, and its random output was read back.",
            "{via} reported a started command, and never ran it.",
        ),
        AskUser => (
            "{via} put a question to our RPC client and returned its answer.",
            "{via} returned an answer without asking.",
        ),
        Planning => ("Planning with {via} worked in RPC mode.", NOT_DONE),
        Checkpoints => ("An edit was captured and undone with {via}.", NOT_DONE),
        CommandGuard | ModelProvider | Skills | Themes | Context | Workflows | CodeReview | Browser | Remote
        | Messaging | Usage | Sessions | ModelSettings | Interface | Media | Integrations | FileTools | Config
        | Library => ("{via} did the task.", NOT_DONE),
    }
}
