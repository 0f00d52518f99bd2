//! What the user supplies with `--file`, `--env` and `--pi-arg`.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Component, Path},
};

use anyhow::{Context, ensure};
use piprobe_shared::report::Configuration;

/// Far above any configuration file.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Shorter values are flags such as `1` or `debug`, and hiding them would garble a report.
const MIN_HIDDEN_BYTES: usize = 12;
/// piprobe adds its model to these, so they must parse.
const MERGED: [&str; 2] = ["~/.pi/agent/settings.json", "~/.pi/agent/models.json"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct UserConfiguration {
    files: BTreeMap<String, Vec<u8>>,
    env: BTreeMap<String, String>,
    pi_args: Vec<String>,
}

pub(super) fn parse_json(bytes: &[u8]) -> serde_json::Result<serde_json::Value> {
    serde_json::from_str(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'))
}

impl UserConfiguration {
    /// Takes `SRC:DEST` and `NAME=VALUE` pairs, and reads the files.
    pub fn new(files: &[String], env: &[String], pi_args: &[String]) -> anyhow::Result<Self> {
        let mut configuration = Self { pi_args: pi_args.to_vec(), ..Self::default() };
        for pair in files {
            let (source, destination) =
                pair.rsplit_once(':').with_context(|| format!("--file {pair} is not SRC:DEST"))?;
            let mut bytes = Vec::new();
            let read =
                std::fs::File::open(source).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
            read.with_context(|| format!("cannot read {source}"))?;
            ensure!(
                bytes.len() as u64 <= MAX_FILE_BYTES,
                "{source} is over the limit of {} MB for --file",
                MAX_FILE_BYTES >> 20
            );
            let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
            let destination = place(&if destination.ends_with('/') {
                format!("{destination}{name}")
            } else {
                destination.to_owned()
            })?;
            if MERGED.contains(&destination.as_str()) {
                parse_json(&bytes).with_context(|| format!("{source} is not valid JSON, so Pi would ignore it"))?;
            }
            configuration.files.insert(destination, bytes);
        }
        for pair in env {
            let variable = pair.split_once('=').filter(|(name, _)| !name.is_empty());
            // The text may be a bare secret, so it is not repeated.
            let (name, value) = variable.context("--env takes NAME=VALUE")?;
            configuration.env.insert(name.to_owned(), value.to_owned());
        }
        Ok(configuration)
    }

    /// Adds to the agent directory's `settings.json`, beneath what the user's own file says.
    pub fn add_settings(&mut self, mut settings: serde_json::Map<String, serde_json::Value>) {
        let file = self.files.entry(MERGED[0].to_owned()).or_default();
        settings.extend(parse_json(file).ok().and_then(|own| own.as_object().cloned()).unwrap_or_default());
        *file = serde_json::Value::from(settings).to_string().into();
    }

    /// For the control: an argument may be a flag that only the package knows.
    pub(crate) fn without_pi_args(&self) -> Self {
        Self { pi_args: Vec::new(), ..self.clone() }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    pub(crate) fn env(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    pub(crate) fn pi_args(&self) -> &[String] {
        &self.pi_args
    }

    /// Values that may be the user's keys, and must not show in a report.
    pub(crate) fn hidden_values(&self) -> impl Iterator<Item = &str> {
        self.env.values().map(String::as_str).filter(|value| value.len() >= MIN_HIDDEN_BYTES)
    }

    pub(crate) fn summary(&self) -> Configuration {
        Configuration {
            files: self.files.keys().cloned().collect(),
            env: self.env.keys().cloned().collect(),
            pi_args: self.pi_args.clone(),
        }
    }
}

/// A destination as `~/…`, `<repo>/…` or `/tmp/…`. A relative one is in the repository.
fn place(destination: &str) -> anyhow::Result<String> {
    let path = Path::new(destination);
    // The shell may have expanded `~` to the real home.
    let home = std::env::home_dir().filter(|home| home.parent().is_some()).unwrap_or_else(|| "~".into());
    let roots = [
        (home.as_path(), "~"),
        (Path::new("~"), "~"),
        (Path::new("$HOME"), "~"),
        (Path::new("<repo>"), "<repo>"),
        (Path::new("/tmp"), "/tmp"),
    ];
    let (rest, root) = roots
        .into_iter()
        .find_map(|(prefix, root)| Some((path.strip_prefix(prefix).ok()?, root)))
        .unwrap_or((path, "<repo>"));
    let parts: Vec<_> = rest.components().filter(|part| *part != Component::CurDir).collect();
    ensure!(
        !parts.is_empty() && parts.iter().all(|part| matches!(part, Component::Normal(_))),
        "the destination {destination} must be a file under ~/, <repo>/ or /tmp/"
    );
    Ok(format!("{root}/{}", parts.iter().collect::<std::path::PathBuf>().display()))
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn destinations_stay_in_the_writable_folders() {
        assert_eq!(place("~/.pi/agent/x.json").unwrap(), "~/.pi/agent/x.json");
        assert_eq!(place("./.pi//x.json").unwrap(), "<repo>/.pi/x.json");
        for outside in ["/etc/passwd", "~/../x", "~", ""] {
            assert!(place(outside).is_err(), "{outside}");
        }
    }
}
