//! Making untrusted text short and inert, and joining words into sentences.

/// Characters that move the cursor, start an escape sequence or reorder what is shown.
pub fn is_disruptive(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Keeps lines and tabs, and spells out every other control character, such as `\u{1b}`.
pub fn printable(text: &str) -> String {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = find_unusual(rest) {
        let mut after = rest[at..].chars();
        let c = after.next().expect("a character starts there");
        out.push_str(&rest[..at]);
        rest = after.as_str();
        match c {
            '\r' if rest.starts_with('\n') => {}
            c if is_disruptive(c) => out.extend(c.escape_unicode()),
            c => out.push(c),
        }
    }
    out + rest
}

/// The first byte that may start a disruptive character other than a line end or a tab.
fn find_unusual(text: &str) -> Option<usize> {
    const STRETCH: usize = 64;
    // In UTF-8 the controls past ASCII start with 0xc2, and the overrides with 0xe2.
    let is_unusual = |byte: &u8| matches!(byte, 0..=8 | 11..=0x1f | 0x7f | 0xc2 | 0xe2);
    // Whole pages pass through here. A test with no early exit compiles to vector instructions.
    let mut stretches = text.as_bytes().chunks(STRETCH);
    let start =
        STRETCH * stretches.position(|bytes| bytes.iter().fold(false, |found, byte| found | is_unusual(byte)))?;
    Some(start + text.as_bytes()[start..].iter().position(is_unusual)?)
}

/// At most `max_chars` characters, ending in an ellipsis when some were cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    if text.len() <= max_chars || text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    let mut cut = text.chars();
    max_chars.checked_sub(2).and_then(|last_kept| cut.nth(last_kept));
    [&text[..text.len() - cut.as_str().len()], "…"].concat()
}

/// One printable line of at most `max_chars` characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::with_capacity(text.len().min(4 * max_chars));
    for word in text.split_whitespace() {
        // Past this many bytes the line is cut, whatever its characters are.
        if line.len() > 4 * max_chars {
            break;
        }
        line.push_str(if line.is_empty() { "" } else { " " });
        line.push_str(word);
    }
    clip(&printable(&line), max_chars)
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

/// "−1,200".
pub fn number(n: impl TryInto<i64>) -> String {
    let n = n.try_into().unwrap_or(i64::MAX);
    format!("{}{}", if n < 0 { "−" } else { "" }, thousands(n.unsigned_abs()))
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

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_quick_ways_agree_with_going_through_each_character(
            text in "([ -~]{0,70}[\\x00-\\xff\u{2020}-\u{2070}字\r\n]{0,3}){0,5}",
            most in 0..90usize,
        ) {
            let spell = |c: char| if is_disruptive(c) && !"\n\t".contains(c) { c.escape_unicode().to_string() } else { c.into() };
            proptest::prop_assert_eq!(printable(&text), String::from_iter(text.replace("\r\n", "\n").chars().map(spell)));
            let cut = String::from_iter(text.chars().take(most.saturating_sub(1)).chain(['…']));
            proptest::prop_assert_eq!(&clip(&text, most), if text.chars().count() > most { &cut } else { &text });
        }
    }

    #[test]
    fn lists_and_counts_read_as_prose() {
        assert_eq!(list(["a"], 3), "a");
        assert_eq!(list(["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(["a", "b", "c", "d"], 2), "a, b and 2 more");
        assert_eq!(count(1_002_003, "token"), "1,002,003 tokens");
    }
}
