//! A file that lists packages, where it lies, and whether Pi would read it there.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use piprobe_shared::stack::{Format, MAX_FILE_BYTES, StackCode, StackFile, StackFinding};
use semver::Version;
use serde_json::Value;

use super::local;

const SETTINGS_FILE: &str = "settings.json";
/// The first Pi that ignores the settings of a project which it has not been told to trust.
const ASKS_FOR_TRUST: Version = Version::new(0, 79, 0);
/// The first Pi that reads past a byte-order mark.
const READS_BYTE_ORDER_MARK: Version = Version::new(0, 84, 3);

pub struct Scope {
    pub name: String,
    pub folder: PathBuf,
    pub file: StackFile,
}

impl Scope {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {name}"))?;
        let folder = std::path::absolute(path)?.parent().context("a file has a folder")?.canonicalize()?;
        Ok(Self { file: StackFile::parse(&name, &bytes)?, name, folder })
    }

    /// The project's settings and the user's or, where there are neither, an `orbi.toml`.
    pub fn here() -> anyhow::Result<Vec<Self>> {
        let (agent_dir, orbi) = (agent_dir(), Path::new("orbi.toml"));
        let mut scopes: Vec<_> =
            [Self::find(Path::new(".pi"))?, Self::find(&agent_dir)?].into_iter().flatten().collect();
        if scopes.is_empty() && orbi.exists() {
            scopes.push(Self::read(orbi)?);
        }
        ensure!(
            !scopes.is_empty(),
            "found no .pi/settings.json here and no {}. Give a settings file, an orbi.toml or some packages.",
            agent_dir.join(SETTINGS_FILE).display()
        );
        Ok(scopes)
    }

    /// One of Pi's own folders, which may have extensions and no settings.
    fn find(folder: &Path) -> anyhow::Result<Option<Self>> {
        let path = folder.join(SETTINGS_FILE);
        if path.exists() {
            return Self::read(&path).map(Some);
        }
        let file = StackFile { format: Format::Settings, ..StackFile::default() };
        let scope = |real| Self { name: folder.join("extensions").display().to_string(), folder: real, file };
        Ok(folder.canonicalize().ok().filter(|real| real.join("extensions").is_dir()).map(scope))
    }

    pub fn is_project(&self) -> bool {
        self.file.format == Format::Settings && self.folder.ends_with(".pi")
    }

    pub fn is_users(&self) -> bool {
        self.file.format == Format::Settings && (self.folder.ends_with(".pi/agent") || self.folder == agent_dir())
    }

    /// What in it would have no effect under this Pi.
    pub fn findings(&self, pi_version: &Version, pi_args: &[String]) -> Vec<StackFinding> {
        let ignored = |why: &str, advice| {
            let message = format!("Pi {pi_version} ignores {} {why}. It was checked as if Pi read it.", self.name);
            StackFinding::new(StackCode::IgnoredSetting, message, advice)
        };
        let mut findings = self.file.findings.clone();
        if self.file.has_byte_order_mark && self.file.format == Format::Settings && *pi_version < READS_BYTE_ORDER_MARK
        {
            findings.push(ignored("because it starts with a byte-order mark", "Save it as plain UTF-8."));
        }
        let is_approved = pi_args.iter().any(|arg| arg == "--approve" || arg == "-a");
        if self.is_project() && *pi_version >= ASKS_FOR_TRUST && !is_approved && !self.is_trusted() {
            let advice =
                "Trust the project with /trust, or start Pi with --approve and say so here with --pi-arg=--approve.";
            findings.push(ignored("in an unattended run, because the project is not trusted on this machine", advice));
        }
        findings
    }

    /// The nearest saved decision counts, and failing that the user's default.
    fn is_trusted(&self) -> bool {
        let read = |name: &str| -> Value {
            let text = fs::read_to_string(agent_dir().join(name)).unwrap_or_default();
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
        };
        let decisions = read("trust.json");
        let saved = self.folder.ancestors().skip(1).find_map(|folder| decisions[folder.to_str()?].as_bool());
        saved.unwrap_or_else(|| read(SETTINGS_FILE)["defaultProjectTrust"] == "always")
    }
}

fn agent_dir() -> PathBuf {
    let chosen = std::env::var("PI_CODING_AGENT_DIR").ok().filter(|dir| !dir.is_empty());
    local::resolve(chosen.as_deref().unwrap_or("~/.pi/agent"), Path::new("."))
}
