//! Reports of earlier checks, filed under a hash of everything that went into them.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use piprobe_probe::{ProbeRequest, Source};
use piprobe_shared::{
    Report,
    report::{Configuration, Network},
    stack::JointRun,
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::settings::ProbeSettings;

/// A package that has not changed can still break when one of its dependencies moves.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// A source as it is run.
pub struct Keyed {
    pub source: Source,
    pub filter: Option<serde_json::Value>,
    /// Changes when the source's bytes do.
    pub content: String,
}

pub trait Cached: Serialize + DeserializeOwned {
    /// A flaky result is not kept.
    fn is_flaky(&self) -> bool;
}

impl Cached for Report {
    fn is_flaky(&self) -> bool {
        self.probe.flaky
    }
}

impl Cached for JointRun {
    fn is_flaky(&self) -> bool {
        self.flaky
    }
}

pub struct Cache {
    folder: PathBuf,
    /// The build and the settings, which shape every report.
    conditions: String,
    may_read: bool,
    /// False when the internet or a live model takes part, since their answers are not ours to hash.
    is_repeatable: bool,
}

impl Cache {
    /// Removes what has expired.
    pub fn open(settings: &ProbeSettings, may_read: bool) -> anyhow::Result<Self> {
        let folder = settings.cache_dir()?.join("checks");
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        // Two builds of one version rarely have the same size, and a reinstall of one build does.
        let build = (env!("CARGO_PKG_VERSION"), piprobe_judge::RULES_VERSION, fs::metadata("/proc/self/exe")?.len());
        let is_repeatable = settings.network == Network::Off && settings.model_url.is_none();
        let cache = Self { folder, conditions: format!("{build:?} {:?}", settings.timeout), may_read, is_repeatable };
        for expired in cache.files().filter(|file| !is_fresh(file)) {
            // Another check may be removing it too.
            let _ = fs::remove_file(expired);
        }
        Ok(cache)
    }

    pub fn slot(&self, request: &ProbeRequest, packages: &[&Keyed]) -> PathBuf {
        let contents: Vec<_> = packages.iter().map(|keyed| &keyed.content).collect();
        let digest = Sha256::digest(format!("{} {request:?} {contents:?}", self.conditions));
        let is_published = matches!(request.packages[..], [(Source::Npm(_), None)]);
        self.folder.join(format!("{}.{}.json", hex::encode(digest), if is_published { "npm" } else { "other" }))
    }

    /// A file that cannot be read is as good as absent.
    pub fn get<T: Cached>(&self, slot: &Path) -> Option<T> {
        (self.may_read && self.is_repeatable && is_fresh(slot)).then(|| read(slot)).flatten()
    }

    pub fn put(&self, slot: &Path, judged: &impl Cached) -> anyhow::Result<()> {
        if !self.is_repeatable || judged.is_flaky() {
            return Ok(());
        }
        // Only its owner can read the new file, which matters when a package has logged the user's configuration.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).context("cannot write in the cache")?;
        file.write_all(&serde_json::to_vec(judged)?).context("cannot write in the cache")?;
        file.persist(slot)?;
        Ok(())
    }

    /// Reports on single npm packages with no filter or configuration, by name.
    pub fn published_packages(&self) -> Vec<Report> {
        let files = self.files().filter(|file| file.to_string_lossy().ends_with(".npm.json"));
        let mut reports: Vec<Report> = files.filter_map(|file| read(&file)).collect();
        reports.retain(|report| report.probe.configuration == Configuration::default());
        reports.sort_by(|a, b| a.package.name.cmp(&b.package.name));
        reports
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

fn is_fresh(file: &Path) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() < LIFETIME)
}

fn read<T: Cached>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
