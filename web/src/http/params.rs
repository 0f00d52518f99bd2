//! Reading and writing query strings and forms.

use std::{fmt, str::FromStr};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use piprobe_shared::text;
use strum::VariantArray;

use super::{Problem, Result};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'@');
/// Leaves `@scope/name@1.2.3` readable.
const VALUE: &AsciiSet = &SEGMENT.remove(b'/').remove(b':');

/// The fields of a query string or a form, trimmed. One that is empty counts as absent.
#[derive(Debug, Clone, Default)]
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        let fields = url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
        Self(fields.map(|(name, value)| (name.into_owned(), value.into_owned())).collect())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.trim())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.verbatim(name).map(str::trim)
    }

    /// Untrimmed, for a pasted file whose line numbers matter.
    pub fn verbatim(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// The values of a field that may be repeated, or hold several with commas between.
    pub fn list<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.all(name).flat_map(|value| value.split(',')).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("false" | "off" | "0") => Ok(false),
            Some("true" | "on" | "1") => Ok(true),
            Some(other) => Err(refuse(name, other, "true or false")),
        }
    }

    /// `expected` completes "It must be".
    pub fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        self.get(name).map(|value| value.parse().map_err(|_| refuse(name, value, expected))).transpose()
    }

    pub fn keyword<T: FromStr + VariantArray + fmt::Display>(&self, name: &str) -> Result<Option<T>> {
        let choices = || one_of(T::VARIANTS.iter().map(T::to_string));
        self.get(name).map(|value| value.parse().map_err(|_| refuse(name, value, &choices()))).transpose()
    }

    /// The `limit` field.
    pub fn limit(&self, default: usize, most: usize) -> Result<usize> {
        let Some(value) = self.get("limit") else { return Ok(default) };
        let limit = value.parse().ok().filter(|limit| (1..=most).contains(limit));
        limit.ok_or_else(|| refuse("limit", value, &format!("a whole number from 1 to {most}")))
    }
}

pub fn refuse(name: &str, value: &str, expected: &str) -> Problem {
    Problem::bad_request(format!("\"{}\" is not a valid {name}. It must be {expected}.", text::one_line(value, 60)))
}

pub fn one_of<S: AsRef<str>>(choices: impl IntoIterator<Item = S>) -> String {
    format!("one of {}", text::list(choices, usize::MAX))
}

pub fn encode_segment(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, SEGMENT)
}

/// An address on this site, built a field at a time.
#[derive(Debug, Clone)]
pub struct Link(String);

impl Link {
    pub fn to(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    /// An empty value is left out.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            self.0.push(if self.0.contains('?') { '&' } else { '?' });
            self.0.extend([name, "="].into_iter().chain(utf8_percent_encode(value, VALUE)));
        }
        self
    }

    pub fn with_all<S: AsRef<str>>(self, name: &str, values: impl IntoIterator<Item = S>) -> Self {
        values.into_iter().fold(self, |link, value| link.with(name, value.as_ref()))
    }

    pub fn done(self) -> String {
        self.0
    }
}
