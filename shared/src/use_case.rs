//! The jobs that people install a package for, and how an attempt at one can end.

use serde::{Deserialize, Serialize};

/// A job that a package is for.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum UseCase {
    WebSearch,
    WebFetch,
    Subagents,
    Mcp,
    TaskList,
    CommandGuard,
    Memory,
    CodeIntelligence,
    BackgroundTasks,
    AskUser,
    Planning,
    Checkpoints,
    ModelProvider,
    Skills,
    Themes,
    Context,
    Workflows,
    CodeReview,
    Browser,
    Remote,
    Messaging,
    Usage,
    Sessions,
    ModelSettings,
    Interface,
    Media,
    Integrations,
    FileTools,
    Config,
    Library,
}

impl UseCase {
    /// Whether it is one of the jobs that most packages are installed for. `check` tries these again in a set.
    pub fn is_core(self) -> bool {
        self <= Self::Themes
    }

    pub fn label(self) -> &'static str {
        self.words().0
    }

    /// The job in one sentence.
    pub fn purpose(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::WebSearch => ("Web search", "Search the web from a run."),
            Self::WebFetch => ("Web fetch", "Read a page by its URL."),
            Self::Subagents => ("Subagents", "Hand work to child agents."),
            Self::Mcp => ("MCP", "Call tools on MCP servers."),
            Self::TaskList => ("Task list", "Keep a list of tasks while working."),
            Self::CommandGuard => ("Command guard", "Stop destructive commands and edits."),
            Self::Memory => ("Memory", "Recall facts in later runs."),
            Self::CodeIntelligence => ("Code intelligence", "Find symbols and errors in code."),
            Self::BackgroundTasks => ("Background tasks", "Run long commands and read their output later."),
            Self::AskUser => ("Ask the user", "Put a question to a person."),
            Self::Planning => ("Planning", "Agree on a plan before changing anything."),
            Self::Checkpoints => ("Checkpoints", "Capture edits and roll them back."),
            Self::ModelProvider => ("Model provider", "Add models from another provider."),
            Self::Skills => ("Skills", "Teach the model with skills and prompt templates."),
            Self::Themes => ("Themes", "Change Pi's colours."),
            Self::Context => ("Context", "Shape, shrink or add to what the model is sent."),
            Self::Workflows => ("Workflows", "Drive loops, goals and multi-step processes."),
            Self::CodeReview => ("Code review", "Review diffs and pull requests."),
            Self::Browser => ("Browser", "Control a browser or a desktop."),
            Self::Remote => ("Remote", "Run or steer Pi somewhere else."),
            Self::Messaging => ("Messaging", "Send notifications and chat messages."),
            Self::Usage => ("Usage", "Track tokens, cost, quotas and traces."),
            Self::Sessions => ("Sessions", "Name, search, export and resume sessions."),
            Self::ModelSettings => ("Model settings", "Switch, route and tune models and accounts."),
            Self::Interface => ("Interface", "Change the status bar, editor or rendering."),
            Self::Media => ("Media", "Work with images, audio, video and documents."),
            Self::Integrations => ("Integrations", "Connect to other tools and services."),
            Self::FileTools => ("File tools", "Read, search and edit files, or run shells."),
            Self::Config => ("Configuration", "Manage Pi's settings and packages."),
            Self::Library => ("Library", "Code for other packages to build on."),
        }
    }
}

crate::keyword_enum! {
    /// How a package did at one use case, ordered from best to worst.
    pub enum Outcome {
        Passed,
        /// It called its online service without asking for a key, and the sandbox has no internet.
        ReachedService,
        NeedsSetup,
        NeedsUi,
        /// The scripted model could not work out how to use it, or the probe was a load check.
        Untested,
        Failed,
    }
}

impl Outcome {
    pub fn label(self) -> &'static str {
        match self {
            Self::Passed => "Passed",
            Self::ReachedService => "Reached its service",
            Self::NeedsSetup => "Needs set-up",
            Self::NeedsUi => "Needs a UI",
            Self::Untested => "Untested",
            Self::Failed => "Failed",
        }
    }
}

crate::keyword_enum! {
    /// What showed that a use case passed.
    pub enum Proof {
        /// A fresh random value made a trip that only a working package could give it.
        RoundTrip,
        /// Against Pi alone, it did the very thing that the use case is about.
        Effect,
    }
}
