//! Folders in the cache that several processes share.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Context;

use crate::ProbeError;

/// Takes a lock that other processes respect, and that is released when the file is dropped or we die.
pub async fn lock(path: &Path, exclusive: bool) -> anyhow::Result<File> {
    let file = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    loop {
        match if exclusive { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => return Ok(file),
            // Polling, unlike a blocked thread, ends when the future is dropped.
            Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

/// Returns `folder`, after having `fill` make it if it is missing. It appears whole or not at all.
pub async fn get_or_create<F: Future<Output = Result<(), ProbeError>>>(
    folder: PathBuf,
    fill: impl FnOnce(PathBuf) -> F,
) -> Result<PathBuf, ProbeError> {
    if !folder.exists() {
        let _lock = lock(&folder.with_added_extension("lock"), true).await?;
        if !folder.exists() {
            let partial = RemoveOnDrop(folder.with_added_extension("partial"));
            let _ = fs::remove_dir_all(&partial.0);
            create_sandbox_folder(&partial.0)?;
            fill(partial.0.clone()).await?;
            fs::rename(&partial.0, &folder)?;
        }
    }
    // `remove_unused` reads this time. Failing is harmless, since a read-only cache is never trimmed.
    let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
    Ok(folder)
}

/// Deletes the folders in `parent` whose names start with `prefix`, and which nobody has asked for in `unused_for`.
pub fn remove_unused(parent: &Path, prefix: &str, unused_for: Duration) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let folder = entry.metadata().ok().filter(fs::Metadata::is_dir);
        let age = folder.and_then(|folder| folder.modified().ok()?.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(prefix) && age.is_some_and(|age| age > unused_for) {
            // Renamed first, so that half of it is never taken for the whole.
            let old = RemoveOnDrop(entry.path().with_added_extension("old"));
            let _ = fs::rename(entry.path(), &old.0);
        }
    }
}

/// Makes a folder that a sandbox can read and write, whatever the user's umask.
pub fn create_sandbox_folder(folder: &Path) -> anyhow::Result<()> {
    let make = || {
        fs::create_dir_all(folder)?;
        crate::sandbox::chown_to_sandbox(folder)
    };
    make().with_context(|| format!("cannot make {}", folder.display()))
}

/// A folder that is deleted on drop, if it is still there.
pub struct RemoveOnDrop(pub PathBuf);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Gives the sandbox's user a tree that was made on the host.
pub fn chown_tree_to_sandbox(folder: &Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        crate::sandbox::chown_to_sandbox(entry?.path())?;
    }
    Ok(())
}
