//! Recording the fixtures' observations, which the judge's tests replay.

use std::{collections::BTreeMap, fs, path::Path};

use crate::lab::{Lab, fixture_header};

/// Records the fixtures that `FIXTURES` names, or else all. A `Flags` header says how a fixture is probed.
#[test]
#[ignore = "rewrites the recordings; run it with scripts/record-fixtures"]
fn record_fixtures() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let recordings = root.join("shared/judge/tests/recordings");
    let mut names: Vec<_> =
        std::env::var("FIXTURES").unwrap_or_default().split_whitespace().map(String::from).collect();
    if names.is_empty() {
        let files = fs::read_dir(root.join("tests/fixtures/packages")).unwrap().map(|entry| entry.unwrap().path());
        names.extend(files.map(|file| file.file_stem().unwrap().display().to_string()).filter(|name| name != "kit"));
    }
    let mut by_flags = BTreeMap::<_, Vec<_>>::new();
    for name in &names {
        by_flags.entry(fixture_header(name, "Flags").unwrap_or_default()).or_default().push(name.as_str());
    }
    for (flags, names) in by_flags {
        let save = format!("--save-observations={}", recordings.display());
        let ran =
            Lab::with(&names).run(["--json", &save].into_iter().chain(flags.split_whitespace()).chain(names.clone()));
        assert_eq!(ran.all_reports().len(), names.len(), "{}", ran.stderr());
    }
    // These come from this machine's npm configuration.
    for file in names.iter().map(|name| recordings.join(format!("{name}.json"))) {
        let mut observations: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        observations["npm_hosts"] = serde_json::json!([]);
        fs::write(file, format!("{observations}\n")).unwrap();
    }
}
