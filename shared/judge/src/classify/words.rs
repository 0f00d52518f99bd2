//! Splitting text into the words that phrases are matched against.
//!
//! `webSearch`, `web_searches` and "Web-searching" all give `web`, `search`. Chinese is written without
//! spaces, so each of its characters is a word, and a Chinese phrase is a run of them.

/// Stands for punctuation that ends a clause, which no phrase reaches across.
pub const BREAK: &str = ".";

/// Words whose stem would mean something else: a theme is not "them", nor a setting a set.
const KEPT_WHOLE: [&str; 10] =
    ["audited", "guarded", "messaging", "plane", "reviewed", "setting", "shared", "state", "theme", "tracing"];

/// The stems of the first `most` words. Addresses, images and markup, as in a README's badges, are not words.
pub fn split(text: &str, most: usize) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut after_lower_case = false;
    let mut chars = text.split_whitespace().flat_map(|chunk| prose_of(chunk).chars().chain([' '])).peekable();
    while let Some(c) = chars.next().filter(|_| words.len() < most) {
        let in_word = c.is_alphanumeric() && !is_unspaced(c);
        let starts_hump = after_lower_case && c.is_uppercase();
        if (!in_word || starts_hump) && !word.is_empty() {
            words.push(stem(std::mem::take(&mut word)));
        }
        after_lower_case = c.is_lowercase();
        if in_word {
            word.extend(c.to_lowercase());
        } else if ends_clause(c, chars.peek()) {
            words.push(BREAK.to_owned());
        } else if c.is_alphanumeric() {
            words.push(c.to_string());
        }
    }
    words
}

fn prose_of(chunk: &str) -> &str {
    if chunk.starts_with('<') || chunk.contains("![") || chunk.contains("=\"") {
        return "";
    }
    chunk.split_once("://").map_or(chunk, |(before, _)| before.trim_end_matches("https").trim_end_matches("http"))
}

/// Chinese, Japanese and Korean.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{d7af}')
}

fn ends_clause(c: char, next: Option<&char>) -> bool {
    match c {
        '.' | ':' => next.is_none_or(|next| next.is_whitespace()),
        _ => matches!(c, ',' | ';' | '—' | '–' | '，' | '。' | '；' | '：' | '、'),
    }
}

/// Drops English endings, so that "route", "routes", "routed" and "routing" agree.
fn stem(mut word: String) -> String {
    if word.len() <= 3 || !word.is_ascii() {
        return word;
    }
    if word.ends_with("ies") && word.len() > 4 {
        word.replace_range(word.len() - 3.., "y");
    } else if word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("us") {
        word.pop();
    }
    if KEPT_WHOLE.contains(&word.as_str()) {
        return word;
    }
    let ending = ["ing", "ed"].into_iter().find(|ending| word.ends_with(ending) && word.len() >= ending.len() + 4);
    if let Some(ending) = ending {
        word.truncate(word.len() - ending.len());
        if let [.., a, b] = word.as_bytes()
            && a == b
            && !b"lsfd".contains(b)
        {
            word.pop();
        }
    } else if word.len() > 4 && word.ends_with('e') {
        word.pop();
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_phrase_agree() {
        for text in ["webSearch", "web_searches", "Web-searching", "WEB SEARCHED"] {
            assert_eq!(split(text, 9), ["web", "search"], "{text}");
        }
        assert_eq!(split("planning memories routing", 9), split("plan memory route", 9));
    }

    #[test]
    fn badges_and_addresses_are_left_out() {
        let readme =
            r#"<img src="banner.png"> [![ci](https://host/badge.svg)](https://host/ci) [Docs](https://host/theme)"#;
        assert_eq!(split(readme, 9), ["doc"]);
    }

    #[test]
    fn chinese_is_split_by_character_and_clauses_are_marked() {
        assert_eq!(split("Pi的记忆，z.ai: ok", 9), ["pi", "的", "记", "忆", BREAK, "z", "ai", BREAK, "ok"]);
    }
}
