//! Reading the extensions in an `orbi.toml`, and refusing what Orbi refuses.
//!
//! ```toml
//! [[pi_extensions]]
//! source = "npm:pi-demo@1.2.3"
//! enabled = true
//! env = { DEMO_MODE = "unattended" }
//! ```

use std::collections::HashSet;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Document, Format, MAX_ENTRIES, ParseError, StackFile};
use crate::{
    stack::{Entry, Source, StackCode, StackFinding},
    text,
};

const LIST_KEY: &str = "pi_extensions";
const ENTRY_KEYS: [&str; 3] = ["source", "enabled", "env"];

pub(super) fn parse(document: &Document) -> Result<StackFile, ParseError> {
    let root = DeTable::parse(document.text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        document.error(offset, format!("invalid TOML: {}", document.paste_damage(offset).unwrap_or(error.message())))
    })?;
    let mut file = StackFile { format: Format::Orbi, ..StackFile::default() };
    note_misspelled_keys(document, root.get_ref(), &[LIST_KEY], &mut file);
    let Some(list) = root.get_ref().get(LIST_KEY) else { return Ok(file) };
    let tables = list.get_ref().as_array().ok_or_else(|| not_a_table(document, list))?;
    document.check_length(list.span().start, tables.len())?;
    let mut listed = HashSet::new();
    for item in tables.iter() {
        let table = item.get_ref().as_table().ok_or_else(|| not_a_table(document, item))?;
        note_misspelled_keys(document, table, &ENTRY_KEYS, &mut file);
        let written = table.get("source");
        let offset = written.unwrap_or(item).span().start;
        let source = source(written).map_err(|cause| document.error(offset, cause))?;
        if !listed.insert(source.clone()) {
            return Err(document.error(offset, format!("Orbi rejects {source}, which is listed twice")));
        }
        if let Some(enabled) = table.get("enabled") {
            let not_a_switch = || document.error(enabled.span().start, "enabled must be true or false, without quotes");
            if !enabled.get_ref().as_bool().ok_or_else(not_a_switch)? {
                continue;
            }
        }
        if let Some(env) = table.get("env").and_then(|env| env.get_ref().as_table()).filter(|env| !env.is_empty()) {
            let names = text::list(env.keys().map(|name| text::one_line(name.get_ref(), 60)), 5);
            let message =
                format!("{} was checked without {names}, since a value there may be a credential.", source.name());
            let advice = "Give `piprobe check` the harmless ones with --env NAME=VALUE.";
            let finding = StackFinding::new(StackCode::NotChecked, message, advice);
            file.findings.push(finding.about([source.name()]).seen(document.place(offset)));
        }
        file.packages.push(Entry { place: document.place(offset), ..source.into() });
    }
    Ok(file)
}

fn source(written: Option<&Spanned<DeValue>>) -> Result<Source, String> {
    let written = written.and_then(|value| value.get_ref().as_str());
    let written = written.ok_or("each [[pi_extensions]] table needs a line such as source = \"npm:name@1.2.3\"")?;
    match Source::from_setting(written).map_err(|error| error.to_string())? {
        source if source.is_pinned() => Ok(source),
        Source::Npm(spec) => {
            Err(format!("Orbi rejects npm:{spec}, which has no exact version: write npm:{}@1.2.3", spec.name))
        }
        source => Err(format!("Orbi rejects {source}, which has no ref: add one after an @")),
    }
}

fn not_a_table(document: &Document, value: &Spanned<DeValue>) -> ParseError {
    document.error(value.span().start, "each extension must be a table headed [[pi_extensions]], with two brackets")
}

fn note_misspelled_keys(document: &Document, table: &DeTable, known: &[&str], file: &mut StackFile) {
    let typos = table.keys().filter_map(|key| document.misspelled_key(key.span().start, key.get_ref(), known));
    file.findings.extend(typos.take(MAX_ENTRIES.saturating_sub(file.findings.len())));
}
