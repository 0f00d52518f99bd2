//! Installs on disk. One is kept for a while, so that it serves every Pi version, and is never written again.
//!
//! A folder in use holds a shared lock. Whatever is unlocked and either unfinished or old is garbage, including
//! what a killed process left.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use piprobe_judge::observation::{Installation, PackageContents};
use serde::{Deserialize, Serialize};

use super::disk;

/// After this, dependencies may have new releases, and are resolved again.
const LIFETIME: Duration = Duration::from_secs(3600);
/// Installs kept for reuse. The oldest go first.
const MAX_KEPT: usize = 200;
/// Its presence marks a finished install.
const RECORD: &str = "record.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub packages: Vec<PackageContents>,
    pub installation: Installation,
    pub by_npm: bool,
}

/// A locked folder. It is deleted on drop, unless [`Self::keep`] has marked it finished.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub async fn create(parent: &Path, key: &str) -> anyhow::Result<Self> {
        // Without this `remove_stale` could find the new folder before it is locked.
        let _guard = disk::lock(&parent.with_added_extension("lock"), false).await?;
        disk::create_sandbox_folder(parent)?;
        let path = parent.join(format!("{key}-{}", crate::random::hex(8)));
        disk::create_sandbox_folder(&path)?;
        Self::open(path).context("cannot lock a new folder")
    }

    fn open(path: PathBuf) -> Option<Self> {
        let lock = File::open(&path).ok().filter(|folder| folder.try_lock_shared().is_ok())?;
        Some(Self { path, _lock: lock })
    }

    /// The newest install under this key that is still fresh.
    pub fn find(parent: &Path, key: &str) -> Option<(Self, Record)> {
        let named =
            entries(parent).filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(key)));
        let (_, newest) = named.filter_map(|path| Some((age(&path).filter(|age| *age < LIFETIME)?, path))).min()?;
        let folder = Self::open(newest)?;
        let record = serde_json::from_slice(&fs::read(folder.path.join(RECORD)).ok()?).ok()?;
        Some((folder, record))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn keep(&self, record: &Record) -> anyhow::Result<()> {
        Ok(fs::write(self.path.join(RECORD), serde_json::to_vec(record)?)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if age(&self.path).is_none() {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

fn entries(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// None for an unfinished folder.
fn age(folder: &Path) -> Option<Duration> {
    Some(folder.join(RECORD).metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Deletes the unlocked folders that are unfinished, expired or beyond [`MAX_KEPT`]. With `all`, every unlocked one.
pub async fn remove_stale(parent: &Path, all: bool) -> anyhow::Result<()> {
    let guard = disk::lock(&parent.with_added_extension("lock"), true).await?;
    let mut folders: Vec<_> = entries(parent).map(|path| (age(&path).unwrap_or(Duration::MAX), path)).collect();
    folders.sort();
    let garbage: Vec<_> = (folders.into_iter().enumerate())
        .filter(|(rank, (age, _))| all || *rank >= MAX_KEPT || *age >= LIFETIME)
        .filter_map(|(_, (_, path))| Some((File::open(&path).ok().filter(|folder| folder.try_lock().is_ok())?, path)))
        .collect();
    drop(guard);
    let delete = move || {
        for (_lock, path) in garbage {
            // The record goes first, so that half a folder is never taken for an install.
            let _ = fs::remove_file(path.join(RECORD));
            let _ = fs::remove_dir_all(path);
        }
    };
    Ok(tokio::task::spawn_blocking(delete).await?)
}
