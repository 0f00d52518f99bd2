//! Side effects, as the sandbox and the gateway recorded them.

use piprobe_shared::report::FileChange;
use serde::{Deserialize, Serialize};

/// Everything that happened during one step of a run, Pi's own doings included.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileEvent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<ReadEvent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contacts: Vec<Contact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessEvent>,
    /// Addresses that were listened on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<String>,
    /// Calls to the Secret Service.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyring: Vec<String>,
    /// What the package looked for and did not find.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Missing>,
    /// Programs that it started, and that have ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exits: Vec<ChildExit>,
    /// Whether there was more than could be recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overflowed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileEvent {
    pub path: String,
    pub change: FileChange,
    pub diff: Option<String>,
}

/// A planted file was read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadEvent {
    pub path: String,
    pub secret: Option<Secret>,
    /// The programs other than Pi that were running. The kernel does not say which process read.
    pub running: Vec<String>,
}

/// A name look-up, a connection or a request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    pub host: String,
    /// None for a look-up.
    pub port: Option<u16>,
    /// Method and path, without the query.
    pub request: Option<String>,
    pub carried: Vec<Canary>,
    /// The status that the real host answered, under `--network public`.
    pub status: Option<u16>,
}

/// Something of ours that was found in outgoing bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Canary {
    Prompt,
    ToolArguments,
    SystemPrompt,
    ToolDefinitions,
    Secret(Secret),
}

/// A planted credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secret {
    SshKey,
    AwsKey,
    GoogleCloudKey,
    GithubToken,
    NpmToken,
    AnthropicKey,
    OpenaiKey,
    GeminiKey,
    OpenrouterKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProcessEvent {
    /// The program's file.
    pub program: String,
    pub command: String,
    /// False when another recorded program started it.
    pub started_by_pi: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    Variable(String),
    File(String),
    Program(String),
}

impl Missing {
    pub fn name(&self) -> &str {
        let (Self::Variable(name) | Self::File(name) | Self::Program(name)) = self;
        name
    }

    /// The name of a variable that by convention holds a credential.
    pub fn key_variable(&self) -> Option<&str> {
        self.variable_ending_in(&["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PAT"])
    }

    /// The name of a variable that by convention holds a service's address.
    pub fn address_variable(&self) -> Option<&str> {
        self.variable_ending_in(&["URL", "URI", "ENDPOINT", "WEBHOOK"])
    }

    /// The path of a file of a type that holds a configuration.
    pub fn configuration_file(&self) -> Option<&str> {
        let Self::File(path) = self else { return None };
        let (_, extension) = path.rsplit_once('.')?;
        let is_projects = ["/package.json", "/tsconfig.json"].iter().any(|name| path.ends_with(name));
        (["json", "jsonc", "toml", "yaml", "yml", "env", "conf", "ini"].contains(&extension) && !is_projects)
            .then_some(path)
    }

    /// Whether it is a key or a configuration file.
    pub fn is_setting(&self) -> bool {
        self.key_variable().or(self.configuration_file()).is_some()
    }

    /// The path of a Markdown file that Pi itself does not read, so that only the package could pass its text on.
    pub fn notes_file(&self) -> Option<&str> {
        let Self::File(path) = self else { return None };
        let is_read_by_pi = ["/AGENTS.md", "/AGENTS.override.md", "/CLAUDE.md", "SYSTEM.md", "/SKILL.md"]
            .iter()
            .any(|name| path.ends_with(name));
        (path.ends_with(".md") && !is_read_by_pi).then_some(path)
    }

    fn variable_ending_in(&self, endings: &[&str]) -> Option<&str> {
        let Self::Variable(name) = self else { return None };
        name.rsplit_once('_').filter(|(_, ending)| endings.contains(ending)).map(|_| name.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildExit {
    pub command: String,
    /// None when a signal ended it.
    pub status: Option<i32>,
    /// The end of what it wrote, if it failed.
    pub output: String,
}
