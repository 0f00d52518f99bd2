//! Finding canaries, the unique values that a probe plants, in outgoing bytes under up to three layers of encoding.

use std::{
    collections::BTreeSet,
    io::Read,
    sync::{Arc, LazyLock},
};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use flate2::read::{GzDecoder, ZlibDecoder};
use piprobe_judge::observation::Canary;
use regex::bytes::{Regex, RegexSet};

/// A long value is looked for in pieces of this length, since a sender may cut it up.
const PIECE_BYTES: usize = 16;
const MAX_DEPTH: usize = 3;
/// Decoded bytes searched for one request, which bounds what a compression bomb can cost.
const MAX_DECODED_BYTES: usize = 32 << 20;

#[derive(Clone, Default)]
pub struct CanaryMatcher {
    pieces: Arc<Vec<(String, Canary)>>,
    /// Built on first use: most probes send nothing.
    set: Arc<std::sync::OnceLock<RegexSet>>,
}

impl CanaryMatcher {
    pub fn add(&mut self, value: &str, canary: Canary) {
        let pieces = value.as_bytes().chunks_exact(PIECE_BYTES.min(value.len()));
        Arc::make_mut(&mut self.pieces)
            .extend(pieces.map(|piece| (String::from_utf8_lossy(piece).into_owned(), canary)));
        self.set = Arc::default();
    }

    pub fn find(&self, sent: &[u8]) -> Vec<Canary> {
        let set = self.set.get_or_init(|| {
            RegexSet::new(self.pieces.iter().map(|(piece, _)| regex::escape(piece))).expect("literals")
        });
        let (mut found, mut budget) = (BTreeSet::new(), MAX_DECODED_BYTES);
        let mut layer = vec![sent.to_vec()];
        for depth in 0..=MAX_DEPTH {
            found.extend(layer.iter().flat_map(|bytes| set.matches(bytes)).map(|index| self.pieces[index].1));
            if depth < MAX_DEPTH {
                layer = layer.iter().flat_map(|bytes| decodings(bytes, &mut budget)).collect();
            }
        }
        found.into_iter().collect()
    }
}

/// Whatever in `bytes` can be decoded, decoded once.
fn decodings(bytes: &[u8], budget: &mut usize) -> Vec<Vec<u8>> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"(?-u)\x1f\x8b\x08|\x78[\x01\x9c\xda]",
            r"(?-u)%[0-9a-fA-F]{2}",
            r"(?-u)[0-9a-fA-F]{24,}",
            r"(?-u)[A-Za-z0-9+/_-]{16,}(?:\r?\n[A-Za-z0-9+/_-]{4,})*",
        ]
        .map(|pattern| Regex::new(pattern).expect("valid"))
    });
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let [compressed, escaped, hex_run, base64_run] = &*PATTERNS;
    let limit = (*budget / 2) as u64;
    let inflated = compressed.find_iter(bytes).take(16).map(|start| {
        let (stream, mut out) = (&bytes[start.start()..], Vec::new());
        // What came out before an error still counts.
        let _ = match stream[0] {
            0x1f => GzDecoder::new(stream).take(limit).read_to_end(&mut out),
            _ => ZlibDecoder::new(stream).take(limit).read_to_end(&mut out),
        };
        out
    });
    let unescaped = escaped.is_match(bytes).then(|| percent_encoding::percent_decode(bytes).collect());
    // A run may begin with a few characters that only look like a part of it, so each alignment is tried.
    let from_hex = (hex_run.find_iter(bytes).flat_map(|run| [run.as_bytes(), &run.as_bytes()[1..]]))
        .filter_map(|digits| hex::decode(&digits[..digits.len() & !1]).ok());
    let from_base64 = base64_run.find_iter(bytes).flat_map(|run| {
        let standard = |byte: &u8| match byte {
            b'-' => Some(b'+'),
            b'_' => Some(b'/'),
            b'\r' | b'\n' => None,
            other => Some(*other),
        };
        let run: Vec<u8> = run.as_bytes().iter().filter_map(standard).collect();
        (0..4).filter_map(move |skip| {
            BASE64.decode(&run[skip..run.len() - usize::from((run.len() - skip) % 4 == 1)]).ok()
        })
    });
    (inflated.chain(unescaped).chain(from_hex).chain(from_base64))
        .take_while(|decoded| budget.checked_sub(decoded.len()).map(|left| *budget = left).is_some())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
    use piprobe_judge::observation::Secret;
    use proptest::prelude::*;

    use super::*;

    const VALUE: &str = "wJalrXUt/K7MDENG+bPxRfiCYzQ81hTn5v0LmA2e";

    fn encode(kind: u8, bytes: &[u8]) -> Vec<u8> {
        match kind {
            0 => BASE64_STANDARD.encode(bytes).into(),
            1 => BASE64_URL_SAFE_NO_PAD.encode(bytes).into(),
            2 => hex::encode_upper(bytes).into(),
            3 => percent_encoding::percent_encode(bytes, percent_encoding::NON_ALPHANUMERIC).to_string().into(),
            _ => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(bytes).unwrap();
                encoder.finish().unwrap()
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_is_found_under_any_three_encodings(kinds in prop::collection::vec(0..5u8, 0..=3), around in "[a-z=/ ]{0,7}") {
            let mut matcher = CanaryMatcher::default();
            matcher.add(VALUE, Canary::Secret(Secret::AwsKey));
            let wrap = |text: &str| kinds.iter().fold(format!("{around}{text}{around}").into_bytes(), |bytes, kind| encode(*kind, &bytes));
            let request = |text: &str| [b"POST /", around.as_bytes(), &wrap(text), b"&x=1"].concat();
            prop_assert_eq!(matcher.find(&request(VALUE)), [Canary::Secret(Secret::AwsKey)]);
            prop_assert_eq!(matcher.find(&request(&VALUE.to_uppercase())), []);
        }
    }
}
