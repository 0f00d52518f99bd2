//! Reading what an npm tarball ships, without unpacking it on the host.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Component, Path},
    sync::LazyLock,
};

use anyhow::Context;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use globset::GlobBuilder;
use piprobe_judge::observation::{Declared, Hints, PackageContents};
use piprobe_npm::PI_PACKAGE;
use piprobe_shared::{
    PackageName,
    report::{Kind, PackageId},
    text,
};
use regex::bytes::Regex;
use serde_json::Value;

use super::{CODE_ENDINGS, ends_with_any};
use crate::{
    ProbeError,
    packument::{MAX_TARBALL_MB, integrity_of, parse_manifest},
    toolchain::Node,
};

pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;
pub const MAX_FILES: usize = 100_000;
/// How much of one file is read, for the manifest or for hints.
const MAX_READ_BYTES: u64 = 16 << 20;
/// npm cuts a README at the same length.
const MAX_README_CHARS: usize = 65_536;
const MAX_DECLARED: usize = 500;
/// Marks a manifest that we wrote for a loose file or folder.
pub const LOOSE_KEY: &str = "_loose";
pub const RESOURCES: [(&str, Kind); 4] =
    [("extensions", Kind::Extension), ("skills", Kind::Skill), ("prompts", Kind::Prompt), ("themes", Kind::Theme)];

#[derive(Clone)]
pub struct Tarball {
    pub bytes: Bytes,
    pub name: PackageName,
    pub manifest: Value,
    pub shipped: PackageContents,
}

pub fn check_size(bytes: u64, what: &str) -> Result<(), ProbeError> {
    if bytes > (MAX_TARBALL_MB << 20) as u64 {
        return Err(ProbeError::BadPackage(format!("{what} is too large: the limit is {MAX_TARBALL_MB} MB")));
    }
    Ok(())
}

impl Tarball {
    /// `source` is what to give `piprobe probe` for these bytes.
    pub async fn read(bytes: Bytes, source: String) -> Result<Self, ProbeError> {
        let refuse = format!("cannot use the tarball of {source}");
        let scanned = tokio::task::spawn_blocking(move || scan(bytes, source)).await.context("the scan was stopped")?;
        scanned.map_err(|error| ProbeError::BadPackage(format!("{refuse}: {error:#}")))
    }
}

fn scan(bytes: Bytes, source: String) -> anyhow::Result<Tarball> {
    const CORRUPT: &str = "it is corrupt";
    let too_large =
        || format!("it is too large: the limit is {} MB and {MAX_FILES} files, unpacked", MAX_UNPACKED_BYTES >> 20);
    let (mut files, mut manifest, mut readme, mut hints) = (BTreeSet::new(), None, None, Hints::default());
    let (mut unpacked, mut has_code, mut has_extension) = (0, false, false);
    let mut archive = tar::Archive::new(MultiGzDecoder::new(&bytes[..]).take(2 * MAX_UNPACKED_BYTES));
    for (count, entry) in archive.entries().context(CORRUPT)?.enumerate() {
        let entry = entry.context(CORRUPT)?;
        unpacked = entry.size().saturating_add(unpacked);
        anyhow::ensure!(unpacked <= MAX_UNPACKED_BYTES && count < MAX_FILES, too_large());
        if !entry.header().entry_type().is_file() {
            continue;
        }
        // Installers drop the top folder, whatever its name.
        let path = normal_parts(&entry.path().context(CORRUPT)?).skip(1).collect::<Vec<_>>().join("/");
        let is_readme = ["readme.md", "readme", "readme.markdown"].contains(&path.to_lowercase().as_str());
        let is_code =
            ends_with_any(&path, &CODE_ENDINGS) && !path.ends_with(".d.ts") && !path.contains("node_modules/");
        if is_readme || is_code || path == "package.json" {
            let mut content = Vec::new();
            entry.take(MAX_READ_BYTES).read_to_end(&mut content).context(CORRUPT)?;
            if is_readme {
                readme = Some(text::clip(&String::from_utf8_lossy(&content), MAX_README_CHARS));
            } else if is_code {
                add_hints(&mut hints, &content);
                (has_code, has_extension) = (true, has_extension || looks_like_extension(&content));
            } else {
                manifest = Some(parse_manifest(&content)?);
            }
        }
        files.insert(path);
    }
    hints.only_library_code = has_code && !has_extension;
    let manifest = manifest.context("it has no package.json")?;
    let name: PackageName = manifest["name"].as_str().context("its package.json has no name")?.parse()?;
    let version = manifest["version"].as_str().and_then(|version| nodejs_semver::Version::parse(version).ok());
    let version = version.context("its package.json has no valid version")?.to_string();
    let shipped = PackageContents {
        id: PackageId { name: name.to_string(), version, source, integrity: Some(integrity_of(&bytes)) },
        description: text::one_line(manifest["description"].as_str().unwrap_or_default(), 1000),
        keywords: strings(&manifest["keywords"])
            .flat_map(|k| k.split(','))
            .take(100)
            .map(|k| text::one_line(k, 100))
            .collect(),
        readme,
        has_manifest: manifest["pi"].is_object(),
        declared: declared(&manifest["pi"], &files),
        loose: manifest[LOOSE_KEY] == true,
        pi_range: [PI_PACKAGE, "@mariozechner/pi-coding-agent"]
            .iter()
            .find_map(|pi| manifest["peerDependencies"][pi].as_str())
            .map(|range| text::one_line(range, 100)),
        other_platform: [("os", "linux"), ("cpu", Node::arch())]
            .into_iter()
            .find_map(|(key, ours)| excluding(&manifest[key], ours)),
        host_dependencies: (manifest["dependencies"].as_object().into_iter().flatten().map(|(name, _)| name))
            .filter(|name| ["@earendil-works/pi-", "@mariozechner/pi-"].iter().any(|prefix| name.starts_with(prefix)))
            .cloned()
            .collect(),
        hints,
    };
    drop(archive);
    Ok(Tarball { bytes, name, manifest, shipped })
}

fn normal_parts(path: &Path) -> impl Iterator<Item = String> {
    path.components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .map(|part| part.as_os_str().to_string_lossy().into_owned())
}

/// A manifest field that may be one string or a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// The list, such as `["darwin"]` or `["!linux"]`, if it rules `ours` out.
fn excluding(list: &Value, ours: &str) -> Option<Vec<String>> {
    let (denied, allowed): (Vec<_>, Vec<_>) = strings(list).partition(|entry| entry.starts_with('!'));
    let fits = (allowed.is_empty() || allowed.contains(&ours) || allowed.contains(&"any"))
        && !denied.iter().any(|entry| &entry[1..] == ours);
    (!fits).then(|| strings(list).take(10).map(|entry| text::one_line(entry, 20)).collect())
}

fn declared(pi: &Value, files: &BTreeSet<String>) -> Vec<Declared> {
    let entry =
        |kind, entry: &str| Declared { kind, entry: text::one_line(entry, 200), matches: count_matches(entry, files) };
    if RESOURCES.iter().all(|(key, _)| pi[key].is_null()) {
        return RESOURCES.iter().map(|(folder, kind)| entry(*kind, folder)).filter(|found| found.matches > 0).collect();
    }
    (RESOURCES.iter().flat_map(|(key, kind)| strings(&pi[key]).map(|path| (*kind, path))))
        .filter(|(_, path)| !path.starts_with(['!', '+', '-']))
        .take(MAX_DECLARED)
        .map(|(kind, path)| entry(kind, path))
        .collect()
}

fn count_matches(entry: &str, files: &BTreeSet<String>) -> usize {
    // It points at another package in `node_modules`, which the tarball says nothing about, so assume that it exists.
    if entry.trim_start_matches("./").starts_with("..") {
        return 1;
    }
    let path = normal_parts(Path::new(entry)).collect::<Vec<_>>().join("/");
    let inside = if path.is_empty() { path.clone() } else { format!("{path}/") };
    if !path.contains(['*', '?']) {
        return usize::from(files.contains(&path))
            + files.range(inside.clone()..).take_while(|file| file.starts_with(&inside)).count();
    }
    let Ok(glob) = GlobBuilder::new(&path).literal_separator(true).build() else { return 0 };
    let glob = glob.compile_matcher();
    files.iter().filter(|file| Path::new(file).ancestors().any(|path| glob.is_match(path))).count()
}

fn looks_like_extension(code: &[u8]) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"export default|as default|module\.exports *=|exports\.default", r"\.(register[A-Z][a-z]+|on)\(|ExtensionAPI"]
            .map(|pattern| Regex::new(pattern).expect("valid"))
    });
    PATTERNS.iter().all(|pattern| pattern.is_match(code))
}

fn add_hints(hints: &mut Hints, code: &[u8]) {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"\.set(Status|Widget|Footer|Header|EditorComponent|Working[A-Z][a-z]+|Title|Theme)(\?\.)?\(",
            r"_API_KEY|auth\.json|getApiKey",
            r#"(?-u)\.provider *[!=]==? *["']([a-z][a-z0-9-]{2,30})["']"#,
            r#"(?-u)odel\??\.id\??\.(?:toLowerCase\(\)\.)?(?:includes|startsWith)\(["']([a-z][a-z0-9.-]{1,30})["']"#,
        ]
        .map(|pattern| Regex::new(pattern).expect("valid"))
    });
    let [draws, keys, provider, model] = &*PATTERNS;
    hints.draws = hints.draws || draws.is_match(code);
    hints.mentions_keys = hints.mentions_keys || keys.is_match(code);
    for (pattern, names) in [(provider, &mut hints.providers), (model, &mut hints.models)] {
        for found in pattern.captures_iter(code) {
            let name = String::from_utf8_lossy(&found[1]).into_owned();
            if names.len() < 5 && !names.contains(&name) {
                names.push(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn manifest_entries_are_matched_against_the_files_shipped() {
        let files = ["src/a.ts", "src/b.ts", "srcs.ts", "skills/x/SKILL.md"].map(String::from).into();
        for (entry, matches) in
            [("./src/a.ts", 1), ("src/", 2), (".", 4), ("src/*.ts", 2), ("skills/*", 1), ("dist/a.js", 0), ("*.js", 0)]
        {
            assert_eq!(count_matches(entry, &files), matches, "{entry}");
        }
        assert_eq!(
            declared(&json!({"image": "x"}), &files),
            [Declared { kind: Kind::Skill, entry: "skills".into(), matches: 1 }]
        );
    }

    #[test]
    fn platform_lists_follow_npm() {
        assert_eq!(excluding(&json!(["darwin"]), "linux"), Some(vec!["darwin".into()]));
        assert!(excluding(&json!("!linux"), "linux").is_some());
        for fits in [json!(null), json!(["!win32"]), json!(["darwin", "linux"])] {
            assert_eq!(excluding(&fits, "linux"), None);
        }
    }
}
