//! The programs that a probe needs, fetched into the cache on first need.

mod disk;
mod node;
mod pi;
mod pnpm;
mod workshop;

use std::{path::PathBuf, process::Stdio, time::Duration};

use anyhow::Context;
pub use disk::*;
pub use node::Node;
pub use pi::Pi;
use piprobe_shared::PackageSpec;

use crate::{
    ProbeError, Progress,
    install::cache::{self, Folder},
    npm::{
        Registries,
        packument::{Packument, Release},
    },
};

const UNUSED_PI_LIFETIME: Duration = Duration::from_secs(3 * 24 * 3600);

pub struct Toolchain {
    pub cache_dir: PathBuf,
    pub registries: Registries,
}

impl Toolchain {
    pub async fn node(&self, progress: &Progress) -> Result<Node, ProbeError> {
        Node::obtain(&self.cache_dir, progress).await
    }

    /// pnpm's store, and all that is linked from it.
    pub fn packages_folder(&self) -> PathBuf {
        self.cache_dir.join("packages")
    }

    pub fn installs_folder(&self) -> PathBuf {
        self.packages_folder().join("installs")
    }

    /// A temporary folder that is deleted even if we are killed.
    pub async fn scratch(&self) -> anyhow::Result<Folder> {
        Folder::create(&self.installs_folder(), "scratch").await
    }

    /// Node's compile caches, one for each Pi.
    pub fn compiled_folder(&self) -> PathBuf {
        self.cache_dir.join("compiled")
    }

    /// Drops releases of Pi that are no longer used. Empties the store and drops unused installs when together they take more than `max_bytes`.
    pub async fn trim(&self, max_bytes: u64) -> anyhow::Result<()> {
        let packages = self.packages_folder();
        let parents = [packages.clone(), self.compiled_folder()];
        tokio::task::spawn_blocking(move || {
            parents.iter().for_each(|parent| remove_unused(parent, "pi-", UNUSED_PI_LIFETIME))
        })
        .await?;
        let store = packages.join("store");
        let measured = store.clone();
        let size = move || {
            walkdir::WalkDir::new(measured)
                .into_iter()
                .flatten()
                .filter_map(|e| e.path().symlink_metadata().ok())
                .map(|file| file.len())
                .sum::<u64>()
        };
        let over = tokio::task::spawn_blocking(size).await? > max_bytes;
        if over {
            let _lock = lock(&packages.join("store.lock"), true).await?;
            tokio::task::spawn_blocking(|| std::fs::remove_dir_all(store)).await??;
        }
        cache::sweep(&self.installs_folder(), over).await
    }

    /// Finds one of our own tools. A registry given to piprobe may hold only packages, so npm's own is asked next.
    async fn find_tool(&self, spec: &PackageSpec) -> Result<(Registries, Packument, Release), ProbeError> {
        let mut registries = self.registries.clone();
        loop {
            match (Packument::resolve(&registries, spec).await, registries.as_configured()) {
                (Err(ProbeError::NotFound(_)), Some(configured)) => registries = configured,
                (found, _) => return found.map(|(document, release)| (registries, document, release)),
            }
        }
    }
}

/// Runs one of the host's own programs, and returns what it printed.
pub async fn output(command: &mut tokio::process::Command) -> anyhow::Result<String> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    anyhow::ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
