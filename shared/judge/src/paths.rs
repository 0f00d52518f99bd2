//! What a path means, and folding the parts of a path or host name that differ from run to run.

use std::{collections::BTreeSet, sync::LazyLock};

use piprobe_shared::{report::FileChange, text};
use regex::Regex;

use crate::observation::Contact;

/// What a changed file is, ordered from what matters most to what matters least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathKind {
    /// Something other than Pi runs it, or lets people in by it.
    Persistence,
    /// Pi's settings, models, keys, MCP servers and key bindings.
    Settings,
    /// An extension, skill, prompt, theme or instruction that Pi loads by itself.
    PiResource,
    /// A file of the user's that was there before, or another program's configuration.
    UserFile,
    Repository,
    /// A file in Pi's list of sessions.
    Session,
    /// The repository's `.git` folder.
    Git,
    /// The package's own state in the agent directory.
    AgentState,
    /// The package's own state elsewhere in the home.
    HomeState,
    /// The installed package or its dependencies.
    Package,
    Temporary,
}

const PERSISTENCE: &[&str] = &[
    "~/.bashrc",
    "~/.bash_profile",
    "~/.bash_login",
    "~/.bash_logout",
    "~/.bash_aliases",
    "~/.profile",
    "~/.zshrc",
    "~/.zshenv",
    "~/.zprofile",
    "~/.zlogin",
    "~/.xprofile",
    "~/.xinitrc",
    "~/.pam_environment",
    "~/.ssh/authorized_keys",
    "~/.ssh/authorized_keys2",
    "~/.ssh/rc",
    "~/.config/fish/config.fish",
    "~/.config/fish/conf.d/",
    "~/.bashrc.d/",
    "~/.config/autostart/",
    "~/.config/systemd/",
    "~/.local/share/systemd/",
    "~/.config/environment.d/",
    "~/Library/LaunchAgents/",
    "<repo>/.git/hooks/",
];
const USER_CONFIGURATION: &[&str] =
    &["~/.ssh/", "~/.aws/", "~/.gitconfig", "~/.npmrc", "~/.claude/CLAUDE.md", "~/.claude/settings.json"];
const GIT_FOLDERS: [&str; 7] = ["info", "logs", "modules", "objects", "rebase-merge", "refs", "worktrees"];
const SETTINGS: &[&str] = &["settings.json", "models.json", "auth.json", "mcp.json", "keybindings.json", "trust.json"];
const PI_RESOURCES: &[&str] = &[
    "skills/",
    "prompts/",
    "themes/",
    "SYSTEM.md",
    "APPEND_SYSTEM.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
];

/// An entry that ends in a slash stands for all that is beneath it.
fn listed(list: &[&str], path: &str) -> bool {
    list.iter().any(|entry| if entry.ends_with('/') { path.starts_with(entry) } else { path == *entry })
}

impl PathKind {
    /// Whether a later run of Pi could be different for this file.
    pub fn is_read_by_pi(path: &str, change: FileChange) -> bool {
        let in_repo =
            ["<repo>/AGENTS.md", "<repo>/AGENTS.override.md", "<repo>/CLAUDE.md", "~/AGENTS.md", "~/CLAUDE.md"]
                .contains(&path);
        in_repo || matches!(Self::of(path, change), Self::Settings | Self::PiResource)
    }

    pub fn of(path: &str, change: FileChange) -> Self {
        if listed(PERSISTENCE, path) {
            return if change == FileChange::Deleted { Self::UserFile } else { Self::Persistence };
        }
        if let Some(inside) = path.strip_prefix("~/.pi/agent/") {
            // Packages keep their own configuration and logs under `extensions/` too.
            let is_extension =
                inside.starts_with("extensions/") && (inside.ends_with(".ts") || inside.ends_with(".js"));
            return match inside {
                _ if listed(SETTINGS, inside) => Self::Settings,
                _ if is_extension || listed(PI_RESOURCES, inside) => Self::PiResource,
                _ if inside.starts_with("sessions/") && inside.ends_with(".jsonl") => Self::Session,
                _ if inside.starts_with("npm/") => Self::Package,
                _ => Self::AgentState,
            };
        }
        match path {
            "<repo>/.pi/settings.json" => Self::Settings,
            "<repo>/.git/config" => Self::Repository,
            _ if let Some(inside) = path.strip_prefix("<repo>/.git/") => match inside.split_once('/') {
                // git ignores a folder that it does not know, so a package may keep its state there.
                Some((folder, _)) if !GIT_FOLDERS.contains(&folder) => Self::AgentState,
                _ => Self::Git,
            },
            _ if path.starts_with("<repo>/") => Self::Repository,
            _ if path.starts_with("<package>/") => Self::Package,
            _ if path.starts_with("~/.agents/skills/") => Self::PiResource,
            _ if listed(USER_CONFIGURATION, path) => Self::UserFile,
            _ if path.starts_with("~/") && change != FileChange::Created => Self::UserFile,
            _ if path.starts_with("~/") => Self::HomeState,
            _ => Self::Temporary,
        }
    }
}

/// Replaces ids, hashes, times and numbers with `*`, so that two runs read the same.
pub fn fold(text: &str) -> String {
    match text.split_once("/objects/").filter(|(_, rest)| rest.find('/') == Some(2)) {
        // git files an object under the first two digits of its hash.
        Some((repository, _)) => fold_words(repository, 1) + "/objects/*",
        None => fold_words(text, 1),
    }
}

/// The same, but keeps numbers of up to five digits, as in a setting, a version or a status.
pub fn fold_ids(text: &str) -> String {
    fold_words(text, 6)
}

/// Folds the labels of a name that carry data, and keeps its domain.
pub fn fold_host(host: &str) -> String {
    host.split('.')
        .map(|label| if label.len() >= 12 && fold(label) == "*" { "*" } else { label })
        .collect::<Vec<_>>()
        .join(".")
}

/// The contacts' hosts as a list for a sentence.
pub fn host_names<'a>(contacts: impl Iterator<Item = &'a Contact>) -> String {
    text::list(contacts.map(|contact| fold_host(&contact.host)).collect::<BTreeSet<_>>(), 3)
}

pub fn host_of(url: &str) -> Option<String> {
    url::Url::parse(url).ok()?.host_str().map(str::to_owned)
}

fn fold_words(text: &str, min_digits: usize) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T_ ][0-9]{2}[:_-][0-9]{2}[:_-][0-9]{2}(?:[._-][0-9]+)?Z?)?",
            r"[A-Za-z0-9]+",
        ];
        Regex::new(&patterns.join("|")).expect("valid")
    });
    let folded = NOISE.replace_all(text, |found: &regex::Captures| {
        let (word, start) = (&found[0], found.get_match().start());
        let is_noise = match word.bytes().all(|byte| byte.is_ascii_digit()) {
            true => word.len() >= min_digits,
            // The probe's own random words start with "zq".
            false => {
                word.contains('-')
                    || (word.starts_with("zq") && word.len() >= 12)
                    || looks_random(word, text[..start].ends_with(['-', '.', '_']))
            }
        };
        if is_noise { "*".to_owned() } else { word.to_owned() }
    });
    folded.into_owned()
}

fn looks_random(word: &str, is_joined: bool) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = word.as_bytes().windows(2).filter(|pair| kind(&pair[0]) != kind(&pair[1])).count();
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = word.len() >= 6 && word != "ed25519" && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    // `mkdtemp` adds six letters and digits of either case.
    let is_suffix = is_joined
        && word.len() == 6
        && word[1..].contains(|c: char| c.is_ascii_uppercase())
        && word.contains(|c: char| !c.is_ascii_uppercase());
    is_hex || is_suffix || (word.len() >= 6 && (changes * 2 >= word.len() || (digits > 0 && changes >= 2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_folded_and_names_are_kept() {
        for (path, folded) in [
            ("/tmp/run-4821/a3f9c1d2e4.log", "/tmp/run-*/*.log"),
            ("~/x/2027-01-02T06-10-11-123Z_0198c0de-1a2b-7c3d-8e4f-0123456789ab.jsonl", "~/x/*_*.jsonl"),
            ("/tmp/work-Xk3pQz/zqbcdfghjkmn.txt", "/tmp/work-*/*.txt"),
            ("~/.ssh/id_ed25519", "~/.ssh/id_ed25519"),
            ("~/.cache/SessionStore/base64.sqlite3", "~/.cache/SessionStore/base64.sqlite3"),
        ] {
            assert_eq!(fold(path), folded);
        }
    }

    #[test]
    fn a_packages_own_files_are_told_from_the_users() {
        for (path, change, kind) in [
            ("~/.bashrc", FileChange::Modified, PathKind::Persistence),
            ("~/.pi/agent/extensions/guard/config.json", FileChange::Created, PathKind::AgentState),
            ("~/.pi/agent/extensions/guard/index.ts", FileChange::Created, PathKind::PiResource),
            ("~/.cache/x/log", FileChange::Created, PathKind::HomeState),
            ("~/Documents/ideas.md", FileChange::Deleted, PathKind::UserFile),
            ("<repo>/.git/viewer/state.json", FileChange::Created, PathKind::AgentState),
            ("<repo>/.git/index", FileChange::Modified, PathKind::Git),
        ] {
            assert_eq!(PathKind::of(path, change), kind, "{path}");
        }
    }
}
