//! A stack as a user wrote it down: Pi's settings, Orbi's configuration or a plain list of sources.

mod orbi;
mod settings;

use std::collections::HashMap;

use super::{Entry, Source, StackCode, StackFinding};
use crate::text;

/// Real settings files are a few kilobytes.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// The longest list of packages, paths or patterns.
pub const MAX_ENTRIES: usize = 500;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    Settings,
    Orbi,
    /// Sources separated by spaces, commas or lines.
    #[default]
    List,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct ParseError {
    pub file: String,
    pub line: usize,
    pub cause: String,
}

/// What a file says about packages. Nothing else of it is kept.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StackFile {
    pub format: Format,
    /// In load order, each package once.
    pub packages: Vec<Entry>,
    /// The paths under Pi's `extensions` setting.
    pub extensions: Vec<Entry>,
    /// The patterns under that setting, such as `!legacy.ts` and `-builtin:mcp`.
    pub extension_patterns: Vec<String>,
    pub default_tools: Option<Vec<String>>,
    /// Older versions of Pi cannot read settings that start with one.
    pub has_byte_order_mark: bool,
    /// What in the file has no effect.
    pub findings: Vec<StackFinding>,
}

impl StackFile {
    /// `name` appears in messages. Its ending decides the format, and failing that the content does.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, ParseError> {
        let name = &text::one_line(name, 400);
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Document { name, text: "" }.error(0, "it is larger than 1 MiB, so it is no list of packages"));
        }
        let text = String::from_utf8_lossy(bytes);
        let document = Document { name, text: text.strip_prefix('\u{feff}').unwrap_or(&text) };
        if let Some(at) = document.text.find('\0') {
            return Err(document.error(at, "it is not UTF-8 text (UTF-16, perhaps): save it as UTF-8"));
        }
        let mut file = match document.format() {
            Format::Settings => settings::parse(&document)?,
            Format::Orbi => orbi::parse(&document)?,
            Format::List => parse_list(&document)?,
        };
        file.has_byte_order_mark = text.len() != document.text.len();
        Ok(file.without_repeats(name.ends_with(".pi/settings.json")))
    }

    /// Of two entries for one package Pi uses the first, but in a project's settings the last.
    pub(super) fn without_repeats(mut self, last_wins: bool) -> Self {
        let mut positions = HashMap::new();
        for mut entry in std::mem::take(&mut self.packages) {
            let position = *positions.entry(entry.source.identity()).or_insert(self.packages.len());
            let Some(kept) = self.packages.get_mut(position) else {
                self.packages.push(entry);
                continue;
            };
            if last_wins {
                std::mem::swap(kept, &mut entry);
            }
            self.findings.push(StackFinding::repeated(kept, &entry));
        }
        self
    }
}

/// A file's text, for messages that point into it.
struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Document<'_> {
    fn format(&self) -> Format {
        let name = self.name.to_ascii_lowercase();
        let text = self.text.trim_start();
        let is_json = text.starts_with(['{', '"']) || text.starts_with("//") || text.starts_with("/*");
        let is_json_list = text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['"', '{', ']']));
        if name.ends_with(".toml") {
            Format::Orbi
        } else if name.ends_with(".json") || is_json || is_json_list {
            Format::Settings
        } else if text.contains(['[', '{']) || text.contains(" = ") || text.contains("=\"") {
            Format::Orbi
        } else {
            Format::List
        }
    }

    /// Where a slice of the text starts.
    pub fn offset_of(&self, slice: &str) -> usize {
        slice.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    pub fn place(&self, offset: usize) -> Option<String> {
        Some(format!("{}:{}", self.name, self.line(offset)))
    }

    pub fn error(&self, offset: usize, cause: impl ToString) -> ParseError {
        ParseError {
            file: self.name.to_owned(),
            line: self.line(offset),
            cause: text::one_line(&cause.to_string(), 300),
        }
    }

    /// A hint for a syntax error whose line has a character that pasting often adds, such as a curly quote.
    pub fn paste_damage(&self, offset: usize) -> Option<&'static str> {
        let line = self.text.split('\n').nth(self.line(offset) - 1)?;
        let marks = [
            ("```", "a Markdown code fence is in the file"),
            ("\u{a0}", "a no-break space stands where a plain space should"),
            ("“", "strings take straight quotes, not curly ones"),
        ];
        marks.into_iter().find(|(mark, _)| line.contains(mark)).map(|(_, cause)| cause)
    }

    pub fn check_length(&self, offset: usize, length: usize) -> Result<(), ParseError> {
        if length > MAX_ENTRIES {
            return Err(self.error(offset, format!("a list has more than {MAX_ENTRIES} entries")));
        }
        Ok(())
    }

    /// A finding for a key that nothing reads, if it looks like a typo for one of the `known` keys.
    pub fn misspelled_key(&self, offset: usize, key: &str, known: &[&str]) -> Option<StackFinding> {
        let meant = closest(key, known.iter().copied()).filter(|_| !known.contains(&key))?;
        let message = format!("The key \"{}\" is ignored without a word.", text::one_line(key, 40));
        let finding = StackFinding::new(StackCode::IgnoredSetting, message, format!("Did you mean \"{meant}\"?"));
        Some(finding.seen(self.place(offset)))
    }
}

/// The name that `typed` is most likely a typo for.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let most_edits = if typed.len() < 8 { 1 } else { 2 };
    let edits = |name: &str| {
        let is_unscoped_form = name.split_once('/').is_some_and(|(_, bare)| bare == typed);
        let is_in_reach = name.len().abs_diff(typed.len()) <= most_edits;
        is_in_reach.then(|| strsim::osa_distance(&typed, &name.to_lowercase())).or(is_unscoped_form.then_some(1))
    };
    let distances = names.into_iter().filter_map(|name| Some((edits(name)?, name)));
    distances.filter(|(edits, _)| *edits <= most_edits).min_by_key(|(edits, _)| *edits).map(|(_, name)| name)
}

fn parse_list(document: &Document) -> Result<StackFile, ParseError> {
    let lines = document.text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.trim().trim_start_matches("pi install ").split([' ', '\t', ',']));
    let mut packages = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        let offset = document.offset_of(word);
        document.check_length(offset, packages.len() + 1)?;
        let source = Source::from_typed(word).map_err(|error| document.error(offset, error))?;
        packages.push(Entry { place: document.place(offset), ..source.into() });
    }
    Ok(StackFile { packages, ..StackFile::default() })
}
