//! Folders in the cache that several processes share.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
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
            Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

/// Returns `folder`, after having `fill` make it if it is missing. It appears whole or not at all.
pub async fn provide<F: Future<Output = Result<(), ProbeError>>>(
    folder: PathBuf,
    fill: impl FnOnce(PathBuf) -> F,
) -> Result<PathBuf, ProbeError> {
    if !folder.exists() {
        let _lock = lock(&folder.with_added_extension("lock"), true).await?;
        if !folder.exists() {
            let partial = Removed(folder.with_added_extension("partial"));
            let _ = fs::remove_dir_all(&partial.0);
            create_open_folder(&partial.0)?;
            fill(partial.0.clone()).await?;
            fs::rename(&partial.0, &folder)?;
        }
    }
    Ok(folder)
}

/// Makes a folder that a sandbox can read and write, whatever the user's umask.
pub fn create_open_folder(folder: &Path) -> anyhow::Result<()> {
    let make = || {
        fs::create_dir_all(folder)?;
        crate::sandbox::hand_over(folder)
    };
    make().with_context(|| format!("cannot make {}", folder.display()))
}

/// A folder that is deleted on drop, if it is still there.
pub struct Removed(pub PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Gives the sandbox's user a tree that was made on the host.
pub fn hand_over_tree(folder: &Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        crate::sandbox::hand_over(entry?.path())?;
    }
    Ok(())
}
