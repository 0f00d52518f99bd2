//! The programs that a probe needs, fetched into the cache on first use, and the way to run its installers.

mod disk;
mod install_sandbox;
pub mod installer;
pub mod installs;
mod node;
mod pi;
mod pnpm;
pub mod proxy;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

pub use disk::get_or_create;
use disk::{lock, remove_unused};
use installs::Folder;
pub use node::Node;
pub use pi::Pi;
use piprobe_npm::{Client, Registries};
use piprobe_shared::PackageSpec;

use crate::{
    ProbeError, Progress,
    packument::{Packument, Release},
};

const UNUSED_PI_LIFETIME: Duration = Duration::from_secs(3 * 24 * 3600);

pub struct Toolchain {
    pub cache_dir: PathBuf,
    pub client: Client,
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
            let entries = walkdir::WalkDir::new(measured).into_iter().flatten();
            entries.filter_map(|entry| entry.path().symlink_metadata().ok()).map(|file| file.len()).sum::<u64>()
        };
        let over = tokio::task::spawn_blocking(size).await? > max_bytes;
        if over {
            let _lock = lock(&packages.join("store.lock"), true).await?;
            tokio::task::spawn_blocking(|| std::fs::remove_dir_all(store)).await??;
        }
        installs::remove_stale(&self.installs_folder(), over).await
    }

    /// Finds one of our own tools. A registry given to piprobe may lack it, so npm's configured one is asked next.
    async fn find_tool(&self, spec: &PackageSpec) -> Result<(Client, Release), ProbeError> {
        let mut client = self.client.clone();
        loop {
            match (Packument::resolve(&client, spec).await, client.registries.as_configured()) {
                (Err(ProbeError::NotFound(_)), Some(configured)) => client.registries = configured,
                (found, _) => return found.map(|(_, release)| (client, release)),
            }
        }
    }
}

/// Reads npm's configuration, with `registry` as the default if it is given. A machine without npm gets one in the cache.
pub async fn load_registries(registry: Option<url::Url>, cache_dir: &Path) -> anyhow::Result<Registries> {
    if let Ok(npm) = which::which("npm") {
        return Registries::load(registry, npm, None).await;
    }
    let programs = Node::obtain(cache_dir, &Progress::logged()).await?.folder.join("bin");
    Registries::load(registry, programs.join("npm"), Some(programs)).await
}
