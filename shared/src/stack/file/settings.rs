//! Reading Pi's `settings.json`, as strictly as Pi does.
//!
//! ```json
//! {
//!   "packages": ["npm:pi-demo@1.2.3", {"source": "./tools", "skills": []}],
//!   "extensions": ["~/guard.ts", "-builtin:mcp"]
//! }
//! ```
//!
//! Values are kept as slices of the text until they are needed, so that each knows its line. No message quotes
//! a value from outside these lists, where a user may keep keys.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::{Document, Format, MAX_ENTRIES, ParseError, StackFile};
use crate::stack::{Entry, Filter, Source, StackCode, StackFinding, filter};

const KEYS: [&str; 3] = ["packages", "extensions", "defaultTools"];
const ENTRY_KEYS: [&str; 6] = ["source", "autoload", "extensions", "skills", "prompts", "themes"];

/// An object's members in order, repeated keys included.
struct Object<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

impl<'a> Object<'a> {
    /// As in JavaScript, the last of a repeated key counts. Null is as good as absent.
    fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value).filter(|value| value.get() != "null")
    }
}

struct Reader<'a> {
    document: &'a Document<'a>,
    findings: Vec<StackFinding>,
}

pub(super) fn parse(document: &Document) -> Result<StackFile, ParseError> {
    let mut file = StackFile { format: Format::Settings, ..StackFile::default() };
    if document.text.trim().is_empty() {
        return Ok(file);
    }
    let root: &RawValue = serde_json::from_str(document.text).map_err(|error| syntax_error(document, &error))?;
    let mut reader = Reader { document, findings: Vec::new() };
    let settings =
        reader.object(root, &KEYS, "settings must be an object, such as {\"packages\": [\"npm:name@1.2.3\"]}")?;
    for item in reader.list(&settings, "packages")?.into_iter().flatten() {
        file.packages.push(reader.package(item)?);
    }
    for item in reader.list(&settings, "extensions")?.into_iter().flatten() {
        reader.extension(item, &mut file)?;
    }
    file.default_tools = reader.patterns(&settings, "defaultTools")?;
    Ok(StackFile { findings: reader.findings, ..file })
}

impl<'a> Reader<'a> {
    fn offset(&self, value: &RawValue) -> usize {
        self.document.offset_of(value.get())
    }

    fn read<T: Deserialize<'a>>(&self, value: &'a RawValue, expectation: &str) -> Result<T, ParseError> {
        serde_json::from_str(value.get()).map_err(|_| self.document.error(self.offset(value), expectation))
    }

    fn ignored(&mut self, value: &RawValue, message: String, advice: &str) {
        let place = self.document.place(self.offset(value));
        self.findings.push(StackFinding::new(StackCode::IgnoredSetting, message, advice).seen(place));
    }

    fn object(&mut self, value: &'a RawValue, keys: &[&str], expectation: &str) -> Result<Object<'a>, ParseError> {
        let object: Object = self.read(value, expectation)?;
        for key in keys {
            if let [(_, first), _, ..] = object.0.iter().filter(|(name, _)| name == key).collect::<Vec<_>>()[..] {
                self.ignored(first, format!("\"{key}\" is set twice, and Pi reads only the last."), "Merge them.");
            }
        }
        let typos =
            object.0.iter().filter_map(|(key, value)| self.document.misspelled_key(self.offset(value), key, keys));
        let typos: Vec<_> = typos.take(MAX_ENTRIES.saturating_sub(self.findings.len())).collect();
        self.findings.extend(typos);
        Ok(object)
    }

    fn list(&self, object: &Object<'a>, key: &str) -> Result<Option<Vec<&'a RawValue>>, ParseError> {
        let Some(value) = object.get(key) else { return Ok(None) };
        let items: Vec<_> = self.read(value, &format!("\"{key}\" must be a list in square brackets"))?;
        self.document.check_length(self.offset(value), items.len())?;
        Ok(Some(items))
    }

    fn pattern(&self, item: &'a RawValue, key: &str) -> Result<String, ParseError> {
        let pattern: String = self.read(item, &format!("each item of \"{key}\" must be a string"))?;
        if filter::is_too_complex(&pattern) {
            return Err(self.document.error(self.offset(item), "a pattern is too long or has too many choices"));
        }
        Ok(pattern)
    }

    fn patterns(&self, object: &Object<'a>, key: &str) -> Result<Option<Vec<String>>, ParseError> {
        self.list(object, key)?.map(|items| items.into_iter().map(|item| self.pattern(item, key)).collect()).transpose()
    }

    fn entry(&self, written: &'a RawValue, filter: Filter) -> Result<Entry, ParseError> {
        let offset = self.offset(written);
        let source = Source::from_setting(&self.read::<String>(written, "\"source\" must be a string")?);
        let source = source.map_err(|error| self.document.error(offset, error))?;
        Ok(Entry { source, filter, place: self.document.place(offset) })
    }

    fn package(&mut self, item: &'a RawValue) -> Result<Entry, ParseError> {
        const EXPECTATION: &str = "a package must be a string, or an object with a \"source\"";
        if item.get().starts_with('"') {
            return self.entry(item, Filter::default());
        }
        let object = self.object(item, &ENTRY_KEYS, EXPECTATION)?;
        let source = object.get("source").ok_or_else(|| self.document.error(self.offset(item), EXPECTATION))?;
        let filter = Filter {
            autoload: object.get("autoload").is_some_and(|value| value.get() == "false").then_some(false),
            extensions: self.patterns(&object, "extensions")?,
            skills: self.patterns(&object, "skills")?,
            prompts: self.patterns(&object, "prompts")?,
            themes: self.patterns(&object, "themes")?,
        };
        self.entry(source, filter)
    }

    fn extension(&mut self, item: &'a RawValue, file: &mut StackFile) -> Result<(), ParseError> {
        let written = self.pattern(item, "extensions")?;
        if written.starts_with(['!', '+', '-']) || written.contains(['*', '?']) {
            file.extension_patterns.push(written);
        } else if !written.starts_with("builtin:") {
            match self.entry(item, Filter::default())? {
                entry @ Entry { source: Source::Local(_), .. } => file.extensions.push(entry),
                Entry { source, .. } => {
                    let message =
                        format!("Pi takes {source} under \"extensions\" for a path, and loads nothing from it.");
                    self.ignored(item, message, "Move it to \"packages\".");
                }
            }
        }
        Ok(())
    }
}

fn syntax_error(document: &Document, error: &serde_json::Error) -> ParseError {
    let line_start: usize =
        document.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = document.text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let (before, after) = document.text.split_at(offset);
    let before = before.trim_end();
    let (offset, cause) = if error.is_eof() {
        (document.text.trim_end().len(), "the file ends before its brackets or quotes are closed".to_owned())
    } else if after.starts_with(['/', '#']) {
        (offset, "JSON allows no comments".to_owned())
    } else if after.starts_with([']', '}']) && before.ends_with(',') {
        (before.len(), "JSON allows no trailing comma".to_owned())
    } else if after.starts_with('\'') {
        (offset, "JSON strings take double quotes".to_owned())
    } else if let Some(cause) = document.paste_damage(offset) {
        (offset, cause.to_owned())
    } else {
        let message = error.to_string();
        (offset, format!("{} at column {}", message.split(" at line ").next().unwrap_or_default(), error.column()))
    };
    document.error(offset, format!("{cause}; Pi would ignore this whole file and run without its packages"))
}
