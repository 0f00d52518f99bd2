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
