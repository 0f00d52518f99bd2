//! From the arguments, or the settings that apply here, to the sources that Pi would load, in its order.
//!
//! Only lists of packages, paths and built-in tools are taken from a settings file. The rest may hold keys.

use std::path::Path;

use anyhow::bail;
use piprobe_probe::Source;
use piprobe_shared::{
    stack::{self, Entry, StackCode, StackFile, StackFinding},
    text,
};
use semver::Version;
use serde_json::{Map, Value, json};

use super::{local, scope::Scope};

pub struct Planned {
    /// As the user wrote it.
    pub entry: Entry,
    pub source: Source,
    /// Equal for two that Pi takes to be one package.
    identity: String,
}

impl Planned {
    fn new(entry: Entry, source: Source) -> Self {
        let identity = match &source {
            Source::Path(path) | Source::InPlace(path) => {
                path.canonicalize().as_ref().unwrap_or(path).display().to_string()
            }
            Source::Npm(_) | Source::Git(_) => entry.source.identity(),
        };
        Self { entry, source, identity }
    }

    fn in_file(entry: &Entry, base: &Path) -> Self {
        let source = match &entry.source {
            stack::Source::Npm(spec) => Source::Npm(spec.clone()),
            stack::Source::Git(url) => Source::Git(url.clone()),
            stack::Source::Local(path) => Source::InPlace(local::resolve(path, base)),
        };
        let mut entry = entry.clone();
        if matches!(&source, Source::InPlace(path) if path.is_file()) {
            // Pi loads a single file whatever its filter says.
            entry.filter = stack::Filter::default();
        }
        Self::new(entry, source)
    }

    fn from_argument(given: &str) -> anyhow::Result<Self> {
        let source: Source = given.parse()?;
        let written = match &source {
            Source::Npm(spec) => stack::Source::Npm(spec.clone()),
            Source::Git(url) => stack::Source::git(url),
            Source::Path(_) | Source::InPlace(_) => stack::Source::Local(given.to_owned()),
        };
        Ok(Self::new(written.into(), source))
    }
}

#[derive(Default)]
pub struct Plan {
    pub members: Vec<Planned>,
    /// For the sandbox's own `settings.json`.
    pub settings: Map<String, Value>,
    scopes: Vec<Scope>,
    findings: Vec<StackFinding>,
}

impl Plan {
    pub fn read(inputs: &[String]) -> anyhow::Result<Self> {
        let (files, sources): (Vec<_>, Vec<_>) = inputs.iter().partition(|input| is_stack_file(input));
        if let Some(manifest) = files.iter().find(|file| Path::new(file).ends_with("package.json")) {
            bail!("{manifest} describes one package: give its folder instead");
        }
        let mut scopes = files.iter().map(|file| Scope::read(Path::new(file))).collect::<anyhow::Result<Vec<_>>>()?;
        if inputs.is_empty() {
            scopes = Scope::here()?;
            eprintln!("Checking {}.", text::list(scopes.iter().map(|scope| &scope.name), usize::MAX));
        }
        scopes.sort_by_key(|scope| !scope.is_project());

        let mut plan = Self::default();
        scopes.iter().for_each(|scope| plan.add_extensions(scope));
        scopes.iter().for_each(|scope| plan.add_packages(scope));
        scopes.iter().rev().for_each(|scope| plan.add_settings(&scope.file));
        sources
            .iter()
            .try_for_each(|source| Planned::from_argument(source).map(|planned| plan.add_argument(planned)))?;
        Ok(Self { scopes, ..plan })
    }

    /// What would have no effect under this Pi.
    pub fn findings(&self, pi_version: &Version, pi_args: &[String]) -> Vec<StackFinding> {
        self.scopes.iter().flat_map(|scope| scope.findings(pi_version, pi_args)).chain(self.findings.clone()).collect()
    }

    fn find(&mut self, planned: &Planned) -> Option<&mut Planned> {
        self.members.iter_mut().find(|member| member.identity == planned.identity)
    }

    /// Pi loads these before any package: first those listed, then those in the folder beside the settings.
    fn add_extensions(&mut self, scope: &Scope) {
        let patterns = &scope.file.extension_patterns;
        for entry in &scope.file.extensions {
            let found = local::extensions(&local::resolve(entry.source.name(), &scope.folder));
            if found.is_empty() {
                let message = format!("There is no extension at {}, and Pi would not say so.", entry.source);
                let advice = format!("Correct the path, which starts from {}.", scope.folder.display());
                self.findings
                    .push(StackFinding::new(StackCode::IgnoredSetting, message, advice).seen(entry.place.clone()));
            }
            self.add_found(found, patterns, &scope.folder);
        }
        if scope.is_project() || scope.is_users() {
            let overrides: Vec<_> =
                patterns.iter().filter(|pattern| pattern.starts_with(['!', '+', '-'])).cloned().collect();
            self.add_found(local::extensions(&scope.folder.join("extensions")), &overrides, &scope.folder);
        }
    }

    fn add_found(&mut self, found: Vec<local::Extension>, patterns: &[String], base: &Path) {
        // A pattern may name a file by its whole path too.
        let prefix = format!("{}/", base.display());
        let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.replacen(&prefix, "", 1)).collect();
        for local::Extension { source, entry_point } in found {
            let known_as = entry_point.strip_prefix(base).unwrap_or(&entry_point).to_string_lossy();
            let planned = Planned::new(stack::Source::Local(local::shown(&source)).into(), Source::InPlace(source));
            if stack::admits(&patterns, &known_as) && self.find(&planned).is_none() {
                self.members.push(planned);
            }
        }
    }

    /// A project's entry replaces the user's, unless `autoload: false` makes it a change to the user's.
    fn add_packages(&mut self, scope: &Scope) {
        for entry in &scope.file.packages {
            let mut planned = Planned::in_file(entry, &scope.folder);
            match self.find(&planned) {
                Some(delta) if delta.entry.filter.autoload == Some(false) => {
                    planned.entry.filter = planned.entry.filter.adjusted_by(&delta.entry.filter);
                    *delta = planned;
                }
                Some(_) => {}
                None => self.members.push(planned),
            }
        }
    }

    fn add_settings(&mut self, file: &StackFile) {
        for pattern in file.extension_patterns.iter().filter(|pattern| pattern.contains("builtin:")) {
            if let Value::Array(patterns) = self.settings.entry("extensions").or_insert(json!([])) {
                patterns.retain(|earlier| earlier.as_str().and_then(|earlier| earlier.get(1..)) != pattern.get(1..));
                patterns.push(json!(pattern));
            }
        }
        self.settings.extend(file.default_tools.as_ref().map(|tools| ("defaultTools".to_owned(), json!(tools))));
    }

    /// A source that a file lists too takes that entry's place, so that another version can be tried.
    fn add_argument(&mut self, mut planned: Planned) {
        match self.find(&planned) {
            Some(listed) if listed.entry.place.is_some() => {
                planned.entry.filter = std::mem::take(&mut listed.entry.filter);
                *listed = planned;
            }
            Some(first) => {
                let finding = StackFinding::repeated(&first.entry, &planned.entry);
                self.findings.push(finding);
            }
            None => self.members.push(planned),
        }
    }
}

/// Any file that is not code or a tarball, and any name that ends like one.
fn is_stack_file(input: &str) -> bool {
    let path = Path::new(input);
    match path.extension().and_then(|ending| ending.to_str()) {
        _ if input.starts_with("npm:") || input.starts_with('@') || path.is_dir() => false,
        Some("json" | "toml") => true,
        Some("ts" | "js" | "mts" | "mjs" | "cts" | "cjs" | "tgz" | "gz") => false,
        _ => path.exists(),
    }
}
