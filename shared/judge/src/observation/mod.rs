//! What a probe saw, before anything is concluded from it.
//!
//! The catalog stores these, so that new rules can judge old probes. A field added here needs
//! `#[serde(default)]`, and none may change its meaning.

mod attempt;
mod effects;
mod loaded;
mod run;
mod step;

use std::collections::HashSet;

pub use attempt::*;
use chrono::{DateTime, Utc};
pub use effects::*;
pub use loaded::*;
use piprobe_shared::report::{Configuration, Depth, Install, Kind, Network, PackageId};
pub use run::*;
use serde::{Deserialize, Serialize};
pub use step::*;

/// Goes up when a probe records more than it did. Every earlier format still opens, and the catalog probes it again.
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observations {
    pub format: u32,
    /// One package, or several that were loaded together.
    pub packages: Vec<PackageContents>,
    /// The names of those that were loaded through a filter in the user's settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filtered: Vec<String>,
    pub pi_version: String,
    pub node_version: String,
    pub piprobe_version: String,
    pub probed_at: DateTime<Utc>,
    pub duration_ms: u64,
    pub depth: Depth,
    pub network: Network,
    pub live_model: Option<String>,
    pub configuration: Configuration,
    pub installation: Installation,
    /// Pi with no package, once for each purpose that needs its own.
    pub controls: Vec<Run>,
    /// In the order in which they ran.
    pub runs: Vec<Run>,
    /// The hosts that issue npm tokens. Filled in only when the planted token was sent somewhere.
    pub npm_hosts: Vec<String>,
    /// What the package added to its first start on another Pi, when this probe used the files compiled then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_startup_ms: Option<u64>,
}

impl Observations {
    /// The README in the package's tarball.
    pub fn readme(&self) -> Option<&str> {
        self.packages.first()?.readme.as_deref()
    }

    /// What the package looked for and did not find, but for what our own arguments named and files that it made itself.
    pub fn missing(&self) -> Vec<&Missing> {
        let runs = || self.runs.iter().filter(|run| run.conditions.planted.is_empty() && !run.conditions.provider_keys);
        let unattended = runs().filter(|run| !run.has_commands()).flat_map(Run::activities);
        let made: HashSet<_> = unattended.flat_map(|activity| &activity.files).map(|file| file.path.as_str()).collect();
        // A package that fails to load has only runs with keys.
        let runs: Vec<_> = if runs().next().is_some() { runs().collect() } else { self.runs.iter().collect() };
        let all = runs.into_iter().flat_map(Run::activities).flat_map(|activity| &activity.missing);
        crate::unique(
            all.filter(|missing| !crate::heuristics::has_random_word(missing.name()) && !made.contains(missing.name())),
        )
    }
}

/// What a package's tarball holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PackageContents {
    pub id: PackageId,
    pub description: String,
    pub keywords: Vec<String>,
    pub readme: Option<String>,
    /// Whether `package.json` has a `pi` key.
    pub has_manifest: bool,
    /// The manifest's entries, or without one the conventional folders that exist.
    pub declared: Vec<Declared>,
    /// Whether it was given as a loose file or folder, which Pi loads as one extension.
    pub loose: bool,
    pub pi_range: Option<String>,
    /// The `os` or `cpu` list, when that excludes this machine.
    pub other_platform: Option<Vec<String>>,
    /// Packages that Pi supplies and that it lists under `dependencies`.
    pub host_dependencies: Vec<String>,
    pub hints: Hints,
}

impl PackageContents {
    /// Whether it has nothing for Pi to load, and either does not say that it has or holds no code that Pi could.
    pub fn is_library(&self) -> bool {
        !self.loose
            && !self.has_manifest
            && self.declared.is_empty()
            && (self.hints.only_library_code || !self.keywords.iter().any(|k| k == "pi-package"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub kind: Kind,
    /// A path or glob relative to the package's folder.
    pub entry: String,
    /// How many files of the installed package it matches.
    pub matches: usize,
}

/// Words in the package's source. They decide which further runs are worth making, and prove nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hints {
    pub draws: bool,
    pub mentions_keys: bool,
    /// Some file has code, and none has a default export beside a call of Pi's extension API.
    #[serde(default)]
    pub only_library_code: bool,
    /// Names with which it compares the current provider.
    pub providers: Vec<String>,
    /// Text that it looks for in the current model's id.
    pub models: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub tree: Install,
    /// Dependencies on git repositories and URLs, as `name: spec`.
    pub remote_dependencies: Vec<String>,
    /// npm's message, when it could not install the package.
    pub failure: Option<String>,
}
