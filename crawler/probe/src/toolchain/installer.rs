//! Running pnpm or npm in a sandbox whose only connection is to the [`Proxy`]. No package's code runs here.

use std::{collections::BTreeMap, fs, net::Ipv4Addr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Toolchain, disk,
    proxy::{self, Proxy},
};
use crate::{
    ProbeError, Progress, http,
    sandbox::{Mount, protocol::Endpoint},
};

const TIMEOUT: Duration = Duration::from_secs(600);
/// Where pnpm sees the cache's folder of packages. Hard links need the store and the install on one mount.
const PACKAGES: &str = "/var/packages";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    /// Fast, with a store that all probes share.
    Pnpm,
    /// Pi's default, so its result decides whether a package installs.
    Npm,
}

/// Installs exact versions into `folder`. The inner error is the installer's own refusal.
pub async fn run(
    installer: Installer,
    toolchain: &Toolchain,
    folder: &Path,
    versions: &BTreeMap<String, String>,
    proxy: &Arc<Proxy>,
    progress: &Progress,
) -> Result<Result<(), String>, ProbeError> {
    let manifest = folder.join("package.json");
    fs::write(&manifest, json!({"name": "pi-extensions", "private": true, "dependencies": versions}).to_string())?;
    disk::chown_tree_to_sandbox(folder)?;
    let registry = format!("--registry={}/", Proxy::url());
    let (mounts, cwd, command, _store);
    match installer {
        Installer::Pnpm => {
            let packages = toolchain.packages_folder();
            _store = disk::lock(&packages.join("store.lock"), false).await?;
            disk::create_sandbox_folder(&packages)?;
            mounts = vec![
                Mount::read_only(toolchain.pnpm(progress).await?, "/opt/pnpm"),
                Mount::writable(&packages, PACKAGES),
            ];
            cwd =
                Path::new(PACKAGES).join(folder.strip_prefix(&packages).context("an install lies outside the cache")?);
            command = format!(
                "/opt/pnpm install --ignore-scripts --ignore-pnpmfile --ignore-workspace --no-runtime --reporter=append-only \
                 --node-linker=hoisted --store-dir={PACKAGES}/store --config.package-import-method=hardlink --config.lockfile=false \
                 --config.auto-install-peers=false --config.minimum-release-age=0 --config.fetch-retries=0 \
                 --config.update-notifier=false --config.engine-strict=false"
            );
        }
        Installer::Npm => {
            (mounts, cwd) = (vec![Mount::writable(folder, PACKAGES)], PACKAGES.into());
            command = "npm install --ignore-scripts --legacy-peer-deps --no-audit --no-fund --no-package-lock --fetch-retries=0 \
                       --replace-registry-host=always --git=false --loglevel=error"
                .to_owned();
        }
    }
    let sandbox = toolchain.install_sandbox(mounts, Vec::new(), progress).await?;
    let listener = sandbox.listen(Endpoint::Tcp((Ipv4Addr::LOCALHOST, proxy::PORT).into())).await?;
    let _server = AbortOnDropHandle::new(tokio::spawn(http::serve(listener, proxy.clone())));
    let argv: Vec<_> = command.split_whitespace().chain([registry.as_str()]).collect();
    let output = sandbox.run_with_node(&argv, &cwd.to_string_lossy(), TIMEOUT).await?;

    // An optional dependency that an outage kept out would be blamed on the package later.
    if let Some(outage) = proxy.log().outage {
        return Err(anyhow!("the registry failed during the install: {outage}").into());
    }
    if output.succeeded() {
        return Ok(Ok(()));
    }
    let log = output.log();
    if let Some(limit) = sandbox.status().limit {
        return Err(ProbeError::BadPackage(format!(
            "the package with its dependencies is too large: the install went past the {limit} limit"
        )));
    }
    if log.contains("EINTEGRITY") || log.contains("TAR_BAD_ARCHIVE") {
        return Err(ProbeError::BadPackage(format!("a dependency's tarball is corrupt: {}", explain(&log))));
    }
    let ours = ["ENOSPC", "EDQUOT", "EACCES", "EMFILE", "ENOMEM", "EIO"]
        .iter()
        .any(|code| log.contains(&format!("code {code}\n")));
    if output.exit.is_none() || ours {
        return Err(anyhow!("the install did not finish: {}", explain(&log)).into());
    }
    Ok(Err(explain(&log)))
}

/// The installer's message without the lines that are about our sandbox.
fn explain(log: &str) -> String {
    let lines = log.lines().map(|line| line.trim_start_matches("npm error").trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.contains("complete log")).take(12).collect();
    piprobe_shared::text::clip(&lines.join("\n").replace(&Proxy::url(), "<registry>"), 2000)
}
