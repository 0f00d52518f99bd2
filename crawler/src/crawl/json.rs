//! Lenient JSON parsing: a field that is huge or has the wrong type is skipped, and the others are still read.

use std::collections::HashMap;

use piprobe_npm::{Cause, Reply};
use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

/// A parsed value takes many times the room of its text, and no field that we read needs to be this long.
const MAX_FIELD_BYTES: usize = 1 << 20;

/// An object whose values stay unparsed until they are asked for.
#[derive(Debug, Default, Deserialize)]
pub struct Object<'a>(#[serde(borrow)] HashMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// `None` when the field is absent, of another shape, or enormous.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key).filter(|text| text.len() <= MAX_FIELD_BYTES)?).ok()
    }

    /// A string of any length.
    pub fn text(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    pub fn object(&self, key: &str) -> Option<Object<'a>> {
        Self::parse(self.raw(key)?)
    }

    /// The objects in an array, without its other items.
    pub fn objects(&self, key: &str) -> Option<Vec<Object<'a>>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.raw(key)?).ok()?;
        Some(items.into_iter().filter_map(|item| Self::parse(item.get())).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.get())
    }
}

/// Parses the JSON object in a reply from a service for which 404 means that it is not offered.
pub fn read<T>(reply: Reply, parse: impl FnOnce(&Object) -> Option<T>) -> Result<T, Cause> {
    if reply.status == StatusCode::NOT_FOUND {
        return Err(Cause::Missing(reply.status));
    }
    Object::parse(&repair_surrogates(reply.body)).as_ref().and_then(parse).ok_or(Cause::Malformed)
}

/// The text of a body, with each half of a surrogate pair that stands alone replaced. npm cuts READMEs and
/// descriptions by UTF-16 units, which can leave `"…\ud83d"`, and serde refuses that.
pub fn repair_surrogates(mut body: Vec<u8>) -> String {
    let unit = |body: &[u8], at: usize| {
        let digits = body.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(offset) = body.get(at..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        at += offset;
        at += match (unit(&body, at), unit(&body, at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                body[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
    String::from_utf8(body).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

#[cfg(test)]
pub mod tests {
    use proptest::{prelude::*, test_runner};
    use serde_json::Value;

    use super::*;

    pub fn seeded() -> ProptestConfig {
        ProptestConfig { rng_seed: test_runner::RngSeed::Fixed(5), failure_persistence: None, ..Default::default() }
    }

    /// Any JSON, with keys drawn from a pattern so that it lands in fields that a parser reads.
    pub fn any_json(keys: &'static str) -> impl Strategy<Value = Value> {
        let text =
            prop_oneof![".{0,12}", "[\\x00-\\x1f a@<>:/]{0,8}", "(git\\+)?(https|ssh|javascript)://[a-c:@/.]{0,9}"];
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((keys, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn an_odd_field_costs_only_itself() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        let text = format!(r#"{{"deep":{deep},"number":1e999,"name":"a","name":"b"}}"#);
        let object = Object::parse(&text).unwrap();
        assert_eq!(object.get::<Value>("deep"), None);
        assert_eq!(object.text("number"), None);
        assert_eq!(object.text("name").unwrap(), "b");
    }

    #[test]
    fn an_escaped_backslash_does_not_start_a_surrogate() {
        assert_eq!(repair_surrogates(br#""\\ud83d \ud83d\ude00 \ud83d""#.to_vec()), r#""\\ud83d \ud83d\ude00 \ufffd""#);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn escaped_utf16_reads_as_the_standard_library_decodes_it(
            units in prop::collection::vec(prop_oneof![0xd7f0..0xe010u16, Just(u16::from(b'\\'))], 0..8),
        ) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04X}")).collect();
            let read: String = serde_json::from_str(&repair_surrogates(format!("\"{escaped}\"").into_bytes())).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units));
        }

        #[test]
        fn valid_json_is_left_alone(value in any_json("[a-z]")) {
            prop_assert_eq!(repair_surrogates(value.to_string().into_bytes()), value.to_string());
        }
    }
}
