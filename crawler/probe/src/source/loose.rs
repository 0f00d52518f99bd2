//! Making a tarball of files that are not an npm package: one extension file, a loose folder or a git checkout.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Context;
use bytes::Bytes;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use piprobe_shared::PackageName;
use regex::Regex;
use serde_json::{Value, json};

use super::{
    CODE_ENDINGS, ends_with_any,
    folder::{files_in, read_manifest},
    tarball::{LOOSE_KEY, RESOURCES, Tarball, check_size},
};
use crate::ProbeError;

pub fn pack_folder(folder: &Path, name: &str) -> Result<Bytes, ProbeError> {
    let mut files = files_in(folder)?;
    // These hold the user's keys.
    files.retain(|file| !file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".env")));
    let mut manifest = read_manifest(folder)?.unwrap_or_else(|| json!({}));
    if !manifest["pi"].is_object() {
        let mut resources: serde_json::Map<_, _> = RESOURCES
            .iter()
            .filter(|(name, _)| folder.join(name).is_dir())
            .map(|(name, _)| (name.to_string(), json!([name])))
            .collect();
        let is_index = |file: &&PathBuf| file.ends_with("index.ts") || file.ends_with("index.js");
        let is_code = |file: &&PathBuf| file.extension().is_some_and(|ending| ending == "ts" || ending == "js");
        let at_depth = |depth| files.iter().filter(move |file| file.components().count() == depth);
        // As Pi reads a folder of extensions: its index, or else each file and each subfolder's index.
        let entries: Vec<_> = match at_depth(1).rfind(is_index).filter(|_| !resources.contains_key("extensions")) {
            Some(index) => vec![index],
            None if resources.is_empty() => at_depth(1).filter(is_code).chain(at_depth(2).filter(is_index)).collect(),
            None => Vec::new(),
        };
        resources.extend((!entries.is_empty()).then(|| ("extensions".to_owned(), json!(entries))));
        if !resources.is_empty() {
            manifest["pi"] = resources.into();
        } else if !manifest["name"].is_string() {
            let folder = folder.display();
            return Err(ProbeError::BadPackage(format!(
                "{folder} holds no package.json, extension, skill, prompt or theme"
            )));
        }
    }
    pack(folder, &files, manifest, name)
}

/// Packs a file with the files that it imports, and the dependencies that it uses of the nearest package.
pub fn pack_file(file: &Path) -> Result<Bytes, ProbeError> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']"#).expect("valid"));
    let home = file.parent().context("a file has a folder")?;
    let (mut files, mut imported, mut unread) =
        (BTreeSet::from([file.to_owned()]), BTreeSet::new(), vec![file.to_owned()]);
    while let Some(path) = unread.pop() {
        check_size(path.metadata()?.len(), &path.to_string_lossy())?;
        for found in IMPORT.captures_iter(&String::from_utf8_lossy(&fs::read(&path)?)) {
            if !found[1].starts_with('.') {
                let parts = if found[1].starts_with('@') { 2 } else { 1 };
                imported.insert(found[1].split('/').take(parts).collect::<Vec<_>>().join("/"));
            } else if let Some(target) = resolve_import(&path.with_file_name(&found[1]), home)
                && files.insert(target.clone())
            {
                unread.push(target);
            }
        }
    }
    let nearest = home.ancestors().find_map(|folder| read_manifest(folder).ok().flatten()).unwrap_or_default();
    let dependencies: serde_json::Map<_, _> = (imported.into_iter())
        .filter(|name| !name.contains("/pi-") && name != "typebox")
        .filter_map(|name| Some((name.clone(), nearest["dependencies"].get(name)?.clone())))
        .collect();
    let root = home.ancestors().find(|root| files.iter().all(|file| file.starts_with(root))).unwrap_or(home);
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let manifest = json!({"pi": {"extensions": [relative(file)]}, "dependencies": dependencies});
    let name =
        file.file_stem().filter(|stem| *stem != "index").or(home.file_name()).unwrap_or_default().to_string_lossy();
    pack(root, &files.iter().map(|path| relative(path)).collect::<Vec<_>>(), manifest, &name)
}

/// Resolves only to code, or to JSON beneath `home`, and never to a hidden path, so no import packs the user's secrets.
fn resolve_import(base: &Path, home: &Path) -> Option<PathBuf> {
    let candidates = [
        base.to_owned(),
        base.with_extension("ts"),
        base.with_added_extension("ts"),
        base.with_added_extension("js"),
        base.join("index.ts"),
        base.join("index.js"),
    ];
    let target = candidates.into_iter().find(|path| path.is_file())?.canonicalize().ok()?;
    let shared = home.ancestors().find(|folder| target.starts_with(folder))?;
    let hidden = target.strip_prefix(shared).ok()?.iter().any(|part| part.to_string_lossy().starts_with('.'));
    let name = target.to_string_lossy();
    (!hidden && (ends_with_any(&name, &CODE_ENDINGS) || (shared == home && name.ends_with(".json")))).then_some(target)
}

/// The same files under another package name.
pub fn rename(tarball: &Tarball, name: &str) -> anyhow::Result<Bytes> {
    let mut manifest = tarball.manifest.clone();
    manifest["name"] = name.into();
    let manifest = manifest.to_string();
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for entry in tar::Archive::new(MultiGzDecoder::new(&tarball.bytes[..])).entries()? {
        let entry = entry?;
        let (mut header, path) = (entry.header().clone(), entry.path()?.into_owned());
        if path.iter().skip(1).eq(["package.json"]) {
            header.set_size(manifest.len() as u64);
            archive.append_data(&mut header, path, manifest.as_bytes())?;
        } else if header.entry_type().is_file() {
            archive.append_data(&mut header, path, entry)?;
        }
    }
    Ok(archive.into_inner()?.finish()?.into())
}

fn pack(root: &Path, files: &[PathBuf], mut manifest: Value, name: &str) -> Result<Bytes, ProbeError> {
    if manifest["name"].as_str().is_none_or(|name| name.parse::<PackageName>().is_err()) {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_lowercase();
        let name = name.trim_matches('-');
        manifest["name"] = if name.parse::<PackageName>().is_ok() { name } else { "extension" }.into();
        manifest[LOOSE_KEY] = true.into();
    }
    if !manifest["version"].is_string() {
        manifest["version"] = "0.0.0".into();
    }
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut add = |path: &Path, executable: bool, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(if executable { 0o755 } else { 0o644 });
        archive.append_data(&mut header, Path::new("package").join(path), bytes)
    };
    add(Path::new("package.json"), false, manifest.to_string().as_bytes())?;
    for file in files.iter().filter(|file| *file != Path::new("package.json")) {
        let path = root.join(file);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        add(file, path.metadata()?.permissions().mode() & 0o100 != 0, &bytes)?;
    }
    Ok(archive.into_inner()?.finish()?.into())
}
