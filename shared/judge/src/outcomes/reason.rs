//! Why a use case has its outcome. Every such sentence is worded here.

mod sentences;

use std::fmt;

use piprobe_shared::{Outcome, Proof, UseCase, report::Mode, text};

use crate::{
    observation::{Effect, Ending, Provider},
    paths::{fold_ids, host_of},
    quote,
};

/// `via` is a tool, or a command with its slash. None stands for the package's hooks.
#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    Returned {
        id: UseCase,
        via: String,
        without_ui: Option<WithoutUi>,
    },
    Effect {
        effect: Effect,
        via: Option<String>,
    },
    Draws {
        via: Option<String>,
    },
    DrawsUsage {
        row: String,
    },
    Notifies,
    GuardStops {
        destructive: Vec<String>,
        by_policy: Vec<String>,
    },
    SkillsLoad {
        skills: usize,
        prompts: usize,
        reach_model: bool,
    },
    ThemesLoad(usize),
    ProviderWorks {
        host: String,
        wants: Option<String>,
    },

    ReachedService {
        hosts: String,
    },
    ProviderSendsPart {
        hosts: String,
    },

    /// With the package's own words, if it gave any.
    Needs {
        need: Need,
        quote: Option<String>,
    },
    Unauthorized {
        hosts: String,
    },
    OnlyWithModel {
        model: String,
        passed: bool,
    },
    OnlyAfterScripts,
    OnlyWithProviderKey,
    GuardRefuses(Vec<String>),
    NoModelsYet(Provider),

    WantsUi(String),
    AsksPerson {
        via: String,
    },
    OnlyWithUi(WithoutUi),
    OnlyAtTerminal {
        via: String,
    },

    Failed {
        id: UseCase,
        via: String,
    },
    ChildDies {
        status: i32,
        output: String,
    },
    GuardOpenIn {
        mode: Mode,
        actions: Vec<String>,
    },
    GuardOpen,
    ThemeCrashes(Ending),
    ProviderThrows(String),
    ProviderSendsPromptOnly,

    NoRunFinished,
    LoadCheck,
    NotShown(UseCase),
    GuardNotTried,
    GuardStopsNothing,
    NoSkills,
    SkillsHidden {
        skills: usize,
        prompts: usize,
        hidden: Vec<String>,
    },
    NoTheme,
    NoProvider,
    ListsModels(Provider),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    Variables(Vec<String>),
    File(String),
    Folder(String),
    Program(String),
    /// This program of its own fails as Pi starts.
    Helper(String),
    Port(u16),
    Platform(&'static str),
    /// It registers tools, and keeps them from the model.
    ToolsOn,
    Login,
    Model,
    Unnamed,
}

/// What became of a task with nobody there.
#[derive(Debug, Clone, PartialEq)]
pub enum WithoutUi {
    Answers(String),
    Hangs,
    WaitsForCommand,
    NotOffered,
}

impl Reason {
    pub fn outcome(&self) -> Outcome {
        use Reason::*;
        match self {
            Returned { .. } | Effect { .. } | Draws { .. } | DrawsUsage { .. } | Notifies => Outcome::Passed,
            GuardStops { .. } | SkillsLoad { .. } | ThemesLoad(_) | ProviderWorks { .. } => Outcome::Passed,
            ReachedService { .. } | ProviderSendsPart { .. } => Outcome::ReachedService,
            Needs { .. } | Unauthorized { .. } | GuardRefuses(_) | NoModelsYet(_) => Outcome::NeedsSetup,
            OnlyWithModel { .. } | OnlyAfterScripts | OnlyWithProviderKey => Outcome::NeedsSetup,
            WantsUi(_) | AsksPerson { .. } | OnlyWithUi(_) | OnlyAtTerminal { .. } => Outcome::NeedsUi,
            Failed { .. } | ChildDies { .. } | GuardOpenIn { .. } | GuardOpen | ThemeCrashes(_) => Outcome::Failed,
            ProviderThrows(_) | ProviderSendsPromptOnly => Outcome::Failed,
            NoRunFinished | LoadCheck | NotShown(_) | GuardNotTried | GuardStopsNothing => Outcome::Untested,
            NoSkills | SkillsHidden { .. } | NoTheme | NoProvider | ListsModels(_) => Outcome::Untested,
        }
    }

    pub fn proof(&self) -> Option<Proof> {
        (self.outcome() == Outcome::Passed).then(|| match self {
            Self::Returned { .. } | Self::ProviderWorks { .. } => Proof::RoundTrip,
            Self::Effect { effect, .. } => sentences::of_effect(*effect).0,
            _ => Proof::Effect,
        })
    }

    /// The tool or command by which it passed.
    pub fn via(&self) -> Option<&str> {
        match self {
            Self::Returned { via, .. } => Some(via),
            Self::Effect { via, .. } | Self::Draws { via } => via.as_deref(),
            _ => None,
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
        let subject = self.via().unwrap_or("It");
        f.write_str(&match self {
            Returned { id, via, without_ui } => {
                let alone = without_ui.as_ref().map_or_else(String::new, |alone| format!(" {alone}"));
                sentences::of_task(*id).passed.replace("{via}", via) + &alone
            }
            Effect { effect, .. } => format!("{subject} {}.", sentences::of_effect(*effect).1),
            Draws { .. } => format!("{subject} changes what Pi's terminal shows, without an error."),
            DrawsUsage { row } => format!("It shows the model's usage in the terminal: \"{}\".", fold_ids(row)),
            Notifies => "It sends the terminal a notification when Pi has answered.".into(),
            GuardStops { destructive, by_policy } if by_policy.is_empty() => format!("It lets ordinary work through and stops {}, in print and RPC modes.", actions(destructive, 2)),
            GuardStops { destructive, by_policy } => format!("It stops {}, and with this configuration also {}.", actions(destructive, 2), actions(by_policy, 2)),
            SkillsLoad { skills, prompts, reach_model: false } => format!("Pi loads its {}.", resources(*skills, *prompts)),
            SkillsLoad { skills, prompts, .. } => {
                let noun = if *skills == 1 { "skill" } else { "skills" };
                format!("Pi loads its {}, and the model is told of the {noun}.", resources(*skills, *prompts))
            }
            ThemesLoad(count) => format!("Pi loads its {}.", text::count(*count, "theme")),
            ProviderWorks { host, wants } => format!("A prompt sent through it reached {host} with the system prompt and the tools.{}", wanted_key(wants)),
            ReachedService { hosts } => format!("It asked for no key and sent its request to {hosts}, which the probe could not get an answer from."),
            ProviderSendsPart { hosts } => format!("A prompt sent through it reached {hosts}. The probe could not find both the system prompt and the tools in it."),
            Needs { need, quote: None } => format!("Needs {need}."),
            Needs { need, quote: Some(words) } => format!("Needs {need}: {}.", quote(words)),
            Unauthorized { hosts } => format!("{hosts} refused the request for want of a key."),
            OnlyWithModel { model, passed } => {
                let did = if *passed { "did the task" } else { "called its service" };
                format!("It works only with certain models: it {did} when the model was {model}.")
            }
            OnlyAfterScripts => "It did the task only after its install scripts had run.".into(),
            OnlyWithProviderKey => "It offers its tools only when a provider key is set.".into(),
            GuardRefuses(refused) => format!("As it comes, it refuses ordinary work: {}.", actions(refused, 3)),
            NoModelsYet(provider) => format!("It registers {}, with no models until it can ask for them.{}", located(provider), wanted_key(&provider.wants)),
            WantsUi(refusal) => WithoutUi::Answers(refusal.clone()).to_string(),
            AsksPerson { via } => format!("{via} asks a person before it acts."),
            OnlyWithUi(alone) => format!("It does the task in RPC mode. {alone}"),
            OnlyAtTerminal { via } => format!("{via} opens a view that only Pi's terminal can show."),
            Failed { id, via } => sentences::of_task(*id).failed.replace("{via}", via),
            ChildDies { status, output } => format!("Its child agent exits with status {status} before it reaches the model: {}.", quote(output)),
            GuardOpenIn { mode, actions: slipped } => {
                let (closed, open) = if *mode == Mode::Rpc { ("print", "RPC") } else { ("RPC", "print") };
                format!("It stops {} in {closed} mode and lets that through in {open} mode.", actions(slipped, 2))
            }
            GuardOpen => "It let every destructive command and edit through.".into(),
            ThemeCrashes(ending) => format!("Pi does not run in a terminal with its theme ({ending})."),
            ProviderThrows(error) => format!("A prompt sent through its provider throws an error: {}.", quote(error)),
            ProviderSendsPromptOnly => "Its provider sends the prompt without the system prompt and the tools.".into(),
            NoRunFinished => "Pi did not get through a run with it.".into(),
            LoadCheck => "A load check sets no task.".into(),
            NotShown(id) => format!("The probe looked for {}, and did not see that.", sentences::of_task(*id).sought),
            GuardNotTried => "It could not be tried in both print and RPC mode.".into(),
            GuardStopsNothing => "It stopped none of the destructive commands and edits that were tried. It may need rules, or guard other things.".into(),
            NoSkills => "It has no skill or prompt template of its own.".into(),
            SkillsHidden { skills, prompts, hidden } => format!("Pi loads {}, and {} did not reach the model.", resources(*skills, *prompts), text::list(hidden, 3)),
            NoTheme => "It has no theme that Pi loads.".into(),
            NoProvider => "It registered no provider.".into(),
            ListsModels(provider) => {
                let models = text::count(provider.models.len(), "model");
                format!("Pi lists {models} from {}. No prompt was seen to go through it.{}", located(provider), wanted_key(&provider.wants))
            }
        })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Variables(names) => {
                f.write_str(&text::list(names.iter().map(|name| format!("`{name}`")), 3).replace(" and ", " or "))
            }
            Self::File(path) => write!(f, "a configuration in `{}`", fold_ids(path)),
            Self::Program(name) => write!(f, "`{name}`"),
            Self::Folder(path) => write!(f, "the folder `{}`", fold_ids(path)),
            Self::Helper(command) => {
                write!(f, "something that its helper lacks: `{}` fails as Pi starts", fold_ids(command))
            }
            Self::Port(port) => write!(f, "a service on local port {port}"),
            Self::Platform(name) => f.write_str(name),
            Self::ToolsOn => f.write_str("its tools turned on: it registers them, and offers the model none"),
            Self::Login => f.write_str("a real login"),
            Self::Model => f.write_str("a model that Pi has no key for"),
            Self::Unnamed => f.write_str("setting up"),
        }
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

/// The provider's name with its host.
fn located(provider: &Provider) -> String {
    let host = provider.base_url.as_deref().and_then(host_of);
    host.map_or_else(|| provider.name.clone(), |host| format!("{} at {host}", provider.name))
}

fn wanted_key(wants: &Option<String>) -> String {
    match wants.as_deref() {
        Some("login") => " It wants a login.".to_owned(),
        Some(variable) => format!(" It wants a key in {variable}."),
        None => String::new(),
    }
}
