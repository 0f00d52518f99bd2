//! Packing an author's folder as `npm pack` would, with its `prepack` script in the sandbox.

use std::{
    fs::File,
    io::BufWriter,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use piprobe_shared::text;
use walkdir::WalkDir;

use super::tarball::{MAX_FILES, MAX_UNPACKED_BYTES};
use crate::{
    ProbeError, Progress,
    packument::parse_manifest,
    sandbox::{Mount, chown_to_sandbox},
    toolchain::Toolchain,
};

/// npm never ships these, and the last may hold the user's token.
const LEFT_OUT: [&str; 3] = [".git", "node_modules", ".npmrc"];
const TIMEOUT: Duration = Duration::from_secs(300);
const WORK: &str = "/home/package";
const ARCHIVE: &str = "/opt/folder.tar";
const SCRIPT: &str = r#"tar -xf "$0" --no-same-owner && mkdir /tmp/out && npm pack --pack-destination /tmp/out >&2 && cat /tmp/out/*.tgz"#;

pub fn read_manifest(folder: &Path) -> Result<Option<serde_json::Value>, ProbeError> {
    let path = folder.join("package.json");
    if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        return Ok(None);
    }
    let manifest = parse_manifest(&std::fs::read(&path)?);
    manifest.map(Some).map_err(|error| ProbeError::BadPackage(format!("cannot use {}: {error:#}", folder.display())))
}

/// Whether the folder is meant to be published. A loose extension may have a `package.json` for its dependencies.
pub fn is_npm_package(folder: &Path) -> Result<bool, ProbeError> {
    let Some(manifest) = read_manifest(folder)? else { return Ok(false) };
    let is_for_pi = manifest["pi"].is_object() || manifest["keywords"].to_string().contains("\"pi-package\"");
    Ok(manifest["name"].is_string()
        && manifest["version"].is_string()
        && (is_for_pi || !folder.join("index.ts").exists()))
}

/// The regular files beneath a folder, relative to it. Links are not followed: they could lead to the user's secrets.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, ProbeError> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !LEFT_OUT.iter().any(|name| entry.file_name() == *name)) {
        let entry = entry.context("cannot read the folder")?;
        if entry.file_type().is_file() {
            bytes += entry.path().symlink_metadata()?.len();
            files.push(entry.path().strip_prefix(folder).context("the walk left the folder")?.to_owned());
        }
        if bytes > MAX_UNPACKED_BYTES || files.len() > MAX_FILES {
            return Err(ProbeError::BadPackage(format!(
                "{} is too large: the limit is {} MB and {MAX_FILES} files. Run `npm pack` there, and probe the tarball.",
                folder.display(),
                MAX_UNPACKED_BYTES >> 20
            )));
        }
    }
    Ok(files)
}

pub async fn npm_pack(folder: &Path, toolchain: &Toolchain, progress: &Progress) -> Result<Bytes, ProbeError> {
    let scratch = toolchain.scratch().await?;
    let copy = scratch.path().join("folder.tar");
    let mut archive = tar::Builder::new(BufWriter::new(File::create(&copy)?));
    for file in files_in(folder)? {
        archive
            .append_path_with_name(folder.join(&file), &file)
            .with_context(|| format!("cannot read {}", file.display()))?;
    }
    archive.into_inner()?.into_inner().context("cannot copy the folder")?;
    chown_to_sandbox(&copy)?;

    let mounts = vec![Mount::read_only(copy, ARCHIVE)];
    let mut binds = Vec::new();
    // Build tools and bundled dependencies.
    let modules = folder.join("node_modules");
    if modules.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        binds.push((modules, Path::new(WORK).join("node_modules")));
    }
    let sandbox = toolchain.install_sandbox(mounts, binds, progress).await?;
    let script = format!("mkdir -p {WORK} && cd {WORK} && {SCRIPT}");
    let output = sandbox.run_with_node(&["sh", "-c", &script, ARCHIVE], "/home", TIMEOUT).await?;
    if !output.succeeded() {
        return Err(ProbeError::BadPackage(format!(
            "`npm pack` failed for {} in the sandbox, which has no network. Run `npm pack` yourself, and probe the tarball.\n{}",
            folder.display(),
            text::clip(output.stderr.trim(), 2000)
        )));
    }
    Ok(output.stdout.into())
}
