//! A Node that is new enough for Pi, with its npm.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use piprobe_npm::{Client, Failure, Registries, run_on_host};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::disk::{RemoveOnDrop, chown_tree_to_sandbox, get_or_create};
use crate::{ProbeError, Progress, packument::download_tarball, sandbox::Mount};

/// What Pi 1.11 asks for.
const OLDEST: semver::Version = semver::Version::new(22, 19, 0);
/// The major version that is fetched when the machine has none.
const MAJOR: u64 = 22;
/// nvm's name for the same setting.
const MIRROR_VARIABLE: &str = "NODEJS_ORG_MIRROR";
const OFFICIAL_BUILDS: &str = "https://nodejs.org/dist";
const VERSION_FILE: &str = "piprobe-version";

/// A prefix with `bin/node` and `bin/npm`, and nothing of the user's.
#[derive(Debug, Clone)]
pub struct Node {
    pub folder: PathBuf,
    pub version: String,
}

impl Node {
    /// Where sandboxes see it.
    pub const INSIDE: &str = "/opt/node";

    /// Node's name for this machine's processor.
    pub fn arch() -> &'static str {
        if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" }
    }

    pub async fn obtain(cache_dir: &Path, progress: &Progress) -> Result<Self, ProbeError> {
        let folder = get_or_create(cache_dir.join(format!("node-{MAJOR}")), |folder| async move {
            let prefix = folder.join("prefix");
            if let Err(reason) = copy_installed(&prefix).await {
                tracing::debug!("The machine's own Node will not do: {reason:#}");
                let _ = fs::remove_dir_all(&prefix);
                progress.fetching(&format!("Node {MAJOR}"));
                fetch(&prefix)
                    .await
                    .with_context(|| format!("cannot fetch Node. Install Node {OLDEST} or newer, and try again"))?;
            }
            fs::write(folder.join(VERSION_FILE), version_at(&prefix.join("bin/node")).await?.to_string())?;
            Ok(chown_tree_to_sandbox(&prefix)?)
        })
        .await?;
        Ok(Self { version: fs::read_to_string(folder.join(VERSION_FILE))?, folder: folder.join("prefix") })
    }

    pub fn mount(&self) -> Mount {
        Mount::read_only(&self.folder, Self::INSIDE)
    }
}

async fn version_at(node: &Path) -> anyhow::Result<semver::Version> {
    let version: semver::Version =
        run_on_host(Command::new(node).arg("--version").env_clear()).await?.trim().trim_start_matches('v').parse()?;
    ensure!(version >= OLDEST, "it is {version}");
    Ok(version)
}

/// Copies the machine's Node. Its own prefix may be `/usr` or in the user's home, which no sandbox may see.
async fn copy_installed(prefix: &Path) -> anyhow::Result<()> {
    let node = run_on_host(Command::new("node").args(["--print", "process.execPath"])).await?;
    let node = Path::new(node.trim());
    version_at(node).await?;
    let npm = node.ancestors().nth(2).context("it has no prefix")?.join("lib/node_modules/npm");
    for folder in ["bin", "lib/node_modules"] {
        fs::create_dir_all(prefix.join(folder))?;
    }
    fs::copy(node, prefix.join("bin/node"))?;
    run_on_host(Command::new("cp").arg("-RL").arg(npm).arg(prefix.join("lib/node_modules"))).await?;
    for name in ["npm", "npx"] {
        let script = format!("../lib/node_modules/npm/bin/{name}-cli.js");
        std::os::unix::fs::symlink(script, prefix.join("bin").join(name))?;
    }
    // A build that needs libraries beside it does not survive the copy.
    version_at(&prefix.join("bin/node")).await.map(drop)
}

async fn fetch(prefix: &Path) -> anyhow::Result<()> {
    let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok()) else {
        return fetch_official(&std::env::var(MIRROR_VARIABLE).unwrap_or_else(|_| OFFICIAL_BUILDS.to_owned()), prefix)
            .await;
    };
    // Its downloads and its list of environments go beside the prefix, and are deleted.
    let scratch = RemoveOnDrop(prefix.with_file_name("conda"));
    let mut command = Command::new(conda);
    command
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    command.arg(format!("nodejs>={OLDEST},<{}", MAJOR + 1));
    command.env("MAMBA_ROOT_PREFIX", &scratch.0).env("CONDA_PKGS_DIRS", &scratch.0).env("CONDA_REGISTER_ENVS", "false");
    run_on_host(&mut command).await.map(drop)
}

async fn fetch_official(mirror: &str, prefix: &Path) -> anyhow::Result<()> {
    let site = Client::new(Registries::only(format!("{}/latest-v{MAJOR}.x", mirror.trim_end_matches('/')).parse()?)?);
    let get = async |file: &str| {
        let url = site.registries.default_url().join(file)?;
        let found = download_tarball(&site, url.clone()).await.map_err(Failure::into_detail);
        found.with_context(|| url.to_string())?.with_context(|| format!("{url} is missing"))
    };
    // "5b3f…  node-v22.22.3-linux-x64.tar.gz"
    let sums = String::from_utf8(get("SHASUMS256.txt").await?.into())?;
    let ending = format!("-linux-{}.tar.gz", Node::arch());
    let listed = sums.lines().filter_map(|line| line.split_once("  ")).find(|(_, file)| file.ends_with(&ending));
    let (sum, file) = listed.context("there is no build for this machine")?;
    let archive = get(file).await?;
    ensure!(hex::encode(Sha256::digest(&archive)) == sum, "{file} does not match its checksum");
    tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(prefix.parent().unwrap_or(prefix))?;
    Ok(fs::rename(prefix.with_file_name(file.trim_end_matches(".tar.gz")), prefix)?)
}
