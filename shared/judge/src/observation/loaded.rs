//! What Pi loaded.

use piprobe_shared::report::{Command, Extension};
use serde::{Deserialize, Serialize};

/// What Pi loaded from the packages. This comes from inside Pi's process, where a package could alter it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    pub extensions: Vec<Extension>,
    pub commands: Vec<Command>,
    pub skills: Vec<Skill>,
    pub prompts: Vec<String>,
    pub themes: Vec<String>,
    pub providers: Vec<Provider>,
    /// Pi's own extensions, and any that are neither its nor the package's.
    pub others: Vec<String>,
    /// Pi's complaints about skills, prompts and themes that it skipped.
    pub problems: Vec<String>,
}

impl Loaded {
    pub fn registers(&self, tool: &str) -> bool {
        self.extensions
            .iter()
            .flat_map(|extension| extension.tools.iter().chain(&extension.late_tools))
            .any(|name| name == tool)
    }

    pub fn is_empty(&self) -> bool {
        self.extensions.is_empty() && self.skills.is_empty() && self.prompts.is_empty() && self.themes.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Skill {
    pub name: String,
    /// Its author keeps it from the model: it is run by command only.
    pub manual: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub name: String,
    pub base_url: Option<String>,
    /// The variable that it wants a key in, or `login`.
    pub wants: Option<String>,
    pub models: Vec<String>,
}
