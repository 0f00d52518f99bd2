//! Making untrusted text short and inert, and joining words into sentences.

/// Characters that move the cursor, start an escape sequence or reorder what is shown.
pub fn is_disruptive(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Keeps lines and tabs, and spells out every other control character, such as `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_disruptive(c) && c != '\n' && c != '\t' {
            out.extend(c.escape_unicode());
        } else {
            out.push(c);
        }
    }
    out
}

/// At most `max_chars` characters, ending in an ellipsis when some were cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// One printable line of at most `max_chars` characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(max_chars).collect();
    clip(&printable(&words.join(" ")), max_chars)
}

/// "a", "a and b", "a, b and c", or "a, b, c and 4 more" past `most` items.
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.len() > most {
        let more = items.len() - most;
        items.truncate(most);
        items.push(format!("{more} more"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// "1 tool", "2 tools".
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(n as u64), if n == 1 { "" } else { "s" })
}

/// "12,345".
pub fn thousands(n: u64) -> String {
    match n / 1000 {
        0 => n.to_string(),
        high => format!("{},{:03}", thousands(high), n % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\r\nb"), "a\\u{1b}[2J\\u{9b}\\u{202e}\nb");
        assert_eq!(one_line(" 你好\n 世界 again", 6), "你好 世界…");
    }

    #[test]
    fn lists_and_counts_read_as_prose() {
        assert_eq!(list(["a"], 3), "a");
        assert_eq!(list(["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(["a", "b", "c", "d"], 2), "a, b and 2 more");
        assert_eq!(count(1_002_003, "token"), "1,002,003 tokens");
    }
}
