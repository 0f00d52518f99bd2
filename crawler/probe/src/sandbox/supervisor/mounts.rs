//! The writable folders. They live in memory, with a limit on bytes and on files, and vanish with the sandbox.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use nix::{
    mount::{MntFlags, MsFlags, mount, umount2},
    sys::statvfs::statvfs,
};

use crate::sandbox::protocol::{PRIVATE, Resources, Setup};

/// Every folder that a program can write to, the layer aside.
pub const WRITABLE: &[&str] = &["/home", "/tmp", "/var/tmp", "/dev/shm", "/run/user"];
/// Pi's transpiler keeps its output here. It is most of a first start, so it outlasts a reset.
pub const TRANSPILER_CACHE: &str = "/tmp/jiti";
const VOLUMES: [&str; 4] = ["state", "layer", "transpiled", "cache"];
const NONE: Option<&str> = None;

fn private(name: &str) -> PathBuf {
    Path::new(PRIVATE).join(name)
}

/// Where the changes to the layer are kept.
pub fn layer_changes() -> PathBuf {
    private("layer/upper")
}

pub fn prepare_root(setup: &Setup) -> anyhow::Result<()> {
    for (path, text) in &setup.system_files {
        fs::create_dir_all(path.parent().context("a system file needs a folder")?)?;
        fs::write(path, text)?;
    }
    for folder in WRITABLE.iter().map(PathBuf::from).chain(VOLUMES.map(private)) {
        fs::create_dir_all(folder)?;
    }
    fs::set_permissions(PRIVATE, fs::Permissions::from_mode(0o000))?;
    // bubblewrap's own folders have no size limit.
    let read_only =
        MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    for folder in ["/", "/dev"] {
        mount(NONE, folder, NONE, read_only, NONE)?;
    }
    empty_caches(setup)
}

fn empty_caches(setup: &Setup) -> anyhow::Result<()> {
    ["transpiled", "cache"].iter().try_for_each(|name| fresh_volume(name, setup.resources))
}

pub fn reset(setup: &Setup, keep_layer: bool) -> anyhow::Result<()> {
    for folder in WRITABLE {
        // Nothing is mounted the first time.
        let _ = umount2(*folder, MntFlags::MNT_DETACH);
    }
    fresh_volume("state", setup.resources)?;
    // A volume that stayed full would stop the next run at once.
    let was_full = is_full();
    if was_full {
        empty_caches(setup)?;
    }
    for (index, folder) in WRITABLE.iter().enumerate() {
        let source = private(&format!("state/{index}"));
        fs::create_dir(&source)?;
        bind(&source, Path::new(folder))?;
    }
    // Every mount point below is in a volume made just now, so no program can have left a link in its way.
    bind(&private("transpiled"), Path::new(TRANSPILER_CACHE))?;
    for (source, at) in &setup.binds {
        bind(source, at)?;
    }
    if let Some(at) = &setup.layer {
        if !keep_layer || was_full {
            fresh_volume("layer", setup.resources)?;
        }
        overlay("lower", "layer", at)?;
    }
    setup.cache.iter().try_for_each(|at| overlay("lower-cache", "cache", at))
}

/// Shows a read-only folder at `at`, and keeps the changes to it in a volume.
fn overlay(lower: &str, volume: &str, at: &Path) -> anyhow::Result<()> {
    let (lower, upper, work) = (private(lower), private(volume).join("upper"), private(volume).join("work"));
    for folder in [at, &upper, &work] {
        fs::create_dir_all(folder)?;
    }
    let options =
        format!("lowerdir={},upperdir={},workdir={},userxattr", lower.display(), upper.display(), work.display());
    mount(Some("overlay"), at, Some("overlay"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(options.as_str()))
        .context("cannot mount an overlay")
}

fn fresh_volume(name: &str, resources: Resources) -> anyhow::Result<()> {
    let path = private(name);
    let _ = umount2(&path, MntFlags::MNT_DETACH);
    let options = format!("size={},nr_inodes={},mode=755", resources.disk_bytes, resources.files);
    Ok(mount(Some("tmpfs"), &path, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(options.as_str()))?)
}

fn bind(source: &Path, at: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(at)?;
    Ok(mount(Some(source), at, NONE, MsFlags::MS_BIND, NONE)?)
}

/// Whether a volume has run out of bytes or files.
pub fn is_full() -> bool {
    (VOLUMES.iter().filter_map(|name| statvfs(&private(name)).ok()))
        .any(|volume| volume.blocks_available() == 0 || volume.files_available() == 0)
}

/// Whether a path under `layer` exists in the read-only folder beneath it.
pub fn was_shipped(layer: &Path, path: &Path) -> bool {
    path.strip_prefix(layer).is_ok_and(|relative| private("lower").join(relative).symlink_metadata().is_ok())
}
