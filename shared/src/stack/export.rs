//! Writing a stack as a file. Give these [`Member::pinned`](super::Member::pinned) entries to fix the versions.

use serde_json::json;

use super::Entry;

/// A whole `settings.json` for Pi.
pub fn settings_json(entries: &[Entry]) -> String {
    format!("{:#}\n", json!({ "packages": entries.iter().map(Entry::to_setting).collect::<Vec<_>>() }))
}

/// The `[[pi_extensions]]` tables of an `orbi.toml`. An entry that Orbi would reject is commented out.
pub fn orbi_toml(entries: &[Entry]) -> String {
    let table = |entry: &Entry| {
        let source = toml::Value::from(entry.source.to_string());
        if !entry.source.is_pinned() {
            format!(
                "# Orbi needs an exact version or ref, and none is known.\n# [[pi_extensions]]\n# source = {source}\n"
            )
        } else if entry.filter.is_empty() {
            format!("[[pi_extensions]]\nsource = {source}\n")
        } else {
            format!("# Orbi has no filters, so it loads all of this package.\n[[pi_extensions]]\nsource = {source}\n")
        }
    };
    entries.iter().map(table).collect::<Vec<_>>().join("\n")
}
