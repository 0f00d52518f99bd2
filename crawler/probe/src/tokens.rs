//! Counting tokens, with OpenAI's `o200k_base` encoding. Other models' counts differ by some percent.

/// The encoder is slow on one very long word, so text is counted in pieces of at most this many bytes.
const PIECE_BYTES: usize = 8192;

/// Blocks for a moment the first time, while the vocabulary loads.
pub fn count(mut text: &str) -> i64 {
    let mut tokens = 0;
    while !text.is_empty() {
        let most = text.floor_char_boundary(PIECE_BYTES);
        // Cutting before a space leaves the count as it is.
        let end = if most == text.len() { most } else { text[..most].rfind(' ').filter(|at| *at > 0).unwrap_or(most) };
        tokens += tiktoken_rs::o200k_base_singleton().encode_ordinary(&text[..end]).len() as i64;
        text = &text[end..];
    }
    tokens
}
