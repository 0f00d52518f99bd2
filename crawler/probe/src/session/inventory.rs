//! What Pi loaded, with the packages' resources told from Pi's and the user's.

use piprobe_judge::observation::{Loaded, Provider, Skill};
use piprobe_shared::{
    report::{Command, Extension},
    text,
};
use serde::Deserialize;

use crate::probe_sandbox::ProbeSandbox;

/// Entries kept of each list. The largest packs have a few hundred skills.
const MAX_ENTRIES: usize = 1000;
/// A tool that is left off this list would pass for one of Pi's, so it is far above what any model accepts.
const MAX_TOOLS: usize = 50_000;

#[derive(Deserialize)]
pub struct Inventory {
    extensions: Vec<LoadedExtension>,
    providers: Vec<LoadedProvider>,
    skills: Vec<Resource>,
    prompts: Vec<Resource>,
    themes: Vec<Resource>,
    /// A path and a message.
    problems: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct LoadedExtension {
    path: String,
    tools: Vec<String>,
    tools_at_load: std::collections::HashSet<String>,
    /// A name and a description.
    commands: Vec<(String, String)>,
    flags: Vec<String>,
    shortcuts: Vec<String>,
    hooks: Vec<String>,
}

#[derive(Deserialize)]
struct LoadedProvider {
    name: String,
    path: String,
    base_url: Option<String>,
    key: Option<String>,
    models: Vec<String>,
}

#[derive(Deserialize)]
struct Resource {
    name: Option<String>,
    path: String,
    manual: bool,
}

impl Inventory {
    pub fn of_packages(self, sandbox: &ProbeSandbox) -> Loaded {
        let short = |text: &str| text::one_line(&sandbox.masks.apply(text), 300);
        let names = |names: &[String]| names.iter().take(MAX_ENTRIES).map(|name| short(name)).collect::<Vec<_>>();
        let tool_names = |names: &[String]| names.iter().take(MAX_TOOLS).map(|name| short(name)).collect::<Vec<_>>();
        let modules = sandbox.identity.package_folder("");
        // With several packages, the path starts with the package's name.
        let relative = |path: &str| {
            let path = path.strip_prefix(&modules)?;
            let own = (sandbox.packages.len() == 1)
                .then(|| path.strip_prefix(sandbox.packages[0].as_str())?.strip_prefix('/'))
                .flatten();
            Some(short(own.unwrap_or(path)))
        };
        // A package may also point Pi at resources that it wrote, or at another agent's.
        let theirs = |resources: Vec<Resource>| {
            let is_theirs = |path: &str| {
                !path.is_empty() && !path.starts_with(crate::toolchain::Pi::INSIDE) && !sandbox.is_planted_for_pi(path)
            };
            resources
                .into_iter()
                .filter(move |resource| is_theirs(&resource.path))
                .take(MAX_ENTRIES)
                .filter_map(|r| Some((short(&r.name?), r.manual)))
                .collect::<Vec<_>>()
        };

        let mut loaded = Loaded::default();
        for extension in self.extensions.into_iter().take(MAX_ENTRIES) {
            let Some(path) = relative(&extension.path) else {
                loaded.others.push(short(&extension.path));
                continue;
            };
            let (tools, late_tools): (Vec<_>, Vec<_>) =
                extension.tools.into_iter().partition(|tool| extension.tools_at_load.contains(tool));
            let commands = extension.commands.iter().take(MAX_ENTRIES.saturating_sub(loaded.commands.len()));
            let commands: Vec<_> = commands
                .map(|(name, description)| Command { name: short(name), description: short(description) })
                .collect();
            loaded.extensions.push(Extension {
                path,
                tools: tool_names(&tools),
                late_tools: tool_names(&late_tools),
                commands: commands.iter().map(|command| command.name.clone()).collect(),
                flags: names(&extension.flags),
                shortcuts: names(&extension.shortcuts),
                hooks: names(&extension.hooks),
                providers: self
                    .providers
                    .iter()
                    .filter(|p| p.path == extension.path)
                    .take(MAX_ENTRIES)
                    .map(|p| short(&p.name))
                    .collect(),
            });
            loaded.commands.extend(commands);
        }
        loaded.providers =
            (self.providers.iter().filter(|provider| relative(&provider.path).is_some()).take(MAX_ENTRIES))
                .map(|provider| Provider {
                    name: short(&provider.name),
                    base_url: provider.base_url.as_deref().map(short),
                    wants: provider.key.as_deref().and_then(wanted_key),
                    models: names(&provider.models),
                })
                .collect();
        loaded.skills = theirs(self.skills).into_iter().map(|(name, manual)| Skill { name, manual }).collect();
        loaded.prompts = theirs(self.prompts).into_iter().map(|(name, _)| name).collect();
        loaded.themes = theirs(self.themes).into_iter().map(|(name, _)| name).collect();
        loaded.problems = (self
            .problems
            .iter()
            .filter_map(|(path, message)| Some(format!("{}: {}", relative(path)?, short(message)))))
        .take(MAX_ENTRIES)
        .collect();
        loaded
    }
}

/// The variable in a setting such as `$ACME_API_KEY`. A literal key is not one, and is not repeated.
fn wanted_key(setting: &str) -> Option<String> {
    let name = setting.trim_matches(['$', '{', '}']);
    let is_variable = name.contains('_')
        && name.len() < 80
        && name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
    (is_variable || name == "login").then(|| name.to_owned())
}
