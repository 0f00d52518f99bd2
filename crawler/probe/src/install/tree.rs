//! Summarizing an installed tree: its size, its packages and their install scripts.

use std::{fs, path::Path};

use piprobe_shared::{
    report::{Dependency, Install, InstallScript},
    text,
};
use walkdir::WalkDir;

use crate::packument::parse_manifest;

const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// `roots` are the packages that were asked for. Links are not followed.
pub fn summarize(folder: &Path, roots: &[&str]) -> Install {
    let mut install = Install::default();
    for entry in
        WalkDir::new(folder.join("node_modules")).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let bytes = entry.path().symlink_metadata().map_or(0, |file| file.len());
        install.bytes += bytes;
        let package = entry.path().parent().unwrap_or(folder);
        if entry.file_name() != "package.json" || bytes > MAX_MANIFEST_BYTES || !is_package_folder(package) {
            continue;
        }
        let Some(manifest) = fs::read(entry.path()).ok().and_then(|bytes| parse_manifest(&bytes).ok()) else {
            continue;
        };
        let [name, version] =
            ["name", "version"].map(|key| text::one_line(manifest[key].as_str().unwrap_or_default(), 214));
        let script = |event: &str| manifest["scripts"][event].as_str();
        // npm builds a package that has this file and no script of its own.
        let implied =
            (script("preinstall").is_none() && package.join("binding.gyp").exists()).then_some("node-gyp rebuild");
        for event in ["preinstall", "install", "postinstall"] {
            if let Some(command) = script(event).or(implied.filter(|_| event == "install")) {
                let command = text::one_line(command, 300);
                install.scripts.push(InstallScript { package: name.clone(), event: event.into(), command });
            }
        }
        if !roots.contains(&name.as_str()) {
            install.dependencies.push(Dependency { name, version });
        }
    }
    install.dependencies.sort();
    install.dependencies.dedup();
    install.scripts.sort_by(|a, b| a.package.cmp(&b.package));
    install.scripts.dedup();
    install
}

/// `node_modules/name` or `node_modules/@scope/name`.
fn is_package_folder(folder: &Path) -> bool {
    let mut names = folder.iter().rev().skip(1).map(|name| name.to_string_lossy());
    names.next().is_some_and(|parent| {
        parent == "node_modules" || (parent.starts_with('@') && names.next().is_some_and(|n| n == "node_modules"))
    })
}
