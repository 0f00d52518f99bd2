//! Paths in Pi's settings, and the extensions that Pi finds in a folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// A path as Pi reads it in a file that lies in `base`.
pub fn resolve(written: &str, base: &Path) -> PathBuf {
    let from_url =
        url::Url::parse(written).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    let from_home = || Some(std::env::home_dir()?.join(Path::new(written).strip_prefix("~").ok()?));
    let path = from_url.or_else(from_home).unwrap_or_else(|| base.join(written));
    path.canonicalize().unwrap_or(path)
}

/// A path as short as a shell here would take it.
pub fn shown(path: &Path) -> String {
    let below = |base: Option<PathBuf>, sign: &str| Some(Path::new(sign).join(path.strip_prefix(base?).ok()?));
    let short = below(std::env::current_dir().ok(), ".").or_else(|| below(std::env::home_dir(), "~"));
    short.as_deref().unwrap_or(path).display().to_string()
}

/// One extension: what to probe, and the file by which Pi's patterns know it.
pub struct Extension {
    pub source: PathBuf,
    pub entry_point: PathBuf,
}

/// A file is one extension, and so is a folder with an index or a manifest. Any other folder holds such files and folders.
pub fn extensions(path: &Path) -> Vec<Extension> {
    if let Some(only) = extension(path) {
        return vec![only];
    }
    let mut children: Vec<_> = fs::read_dir(path).into_iter().flatten().flatten().map(|child| child.path()).collect();
    children.sort();
    let is_skipped = |child: &Path| {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with('.')
            || name == "node_modules"
            || !(child.is_dir() || name.ends_with(".ts") || name.ends_with(".js"))
    };
    children.iter().filter(|child| !is_skipped(child)).filter_map(|child| extension(child)).collect()
}

fn extension(path: &Path) -> Option<Extension> {
    let declared = || {
        let manifest: serde_json::Value = serde_json::from_slice(&fs::read(path.join("package.json")).ok()?).ok()?;
        Some(path.join(manifest["pi"]["extensions"][0].as_str()?)).filter(|declared| declared.exists())
    };
    let plain =
        || [path.to_owned(), path.join("index.ts"), path.join("index.js")].into_iter().find(|file| file.is_file());
    Some(Extension { source: path.to_owned(), entry_point: declared().or_else(plain)?.components().collect() })
}
