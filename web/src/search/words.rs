//! What counts as a word, for documents and queries alike.
//!
//! `web_search`, `web-search`, `webSearch` and "web search" all give `web` and `search`. Short fields also
//! index each pair of neighbours run together, `websearch`, which rewards a phrase and finds compounds however
//! they are written. Chinese, Japanese and Korean characters are words of their own, so their pairs are bigrams.

use tantivy::tokenizer::{Language, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer};

/// Longer runs are hashes and encoded data.
const MAX_WORD_BYTES: usize = 40;

/// Words that say nothing about which package is wanted. Sorted.
#[rustfmt::skip]
const FILLER: &[&str] = &[
    "a", "about", "after", "all", "also", "am", "an", "and", "another", "any", "anything", "are", "as", "at", "be",
    "because", "been", "before", "being", "best", "between", "but", "by", "can", "could", "did", "do", "does",
    "during", "each", "every", "everything", "extension", "extensions", "for", "from", "get", "give", "had", "has",
    "have", "having", "help", "how", "i", "if", "in", "into", "is", "it", "its", "just", "let", "lets", "like",
    "looking", "make", "many", "me", "more", "much", "my", "myself", "need", "no", "not", "now", "npm", "of", "on",
    "onto", "or", "other", "our", "over", "own", "package", "packages", "pi", "please", "plugin", "really", "see",
    "several", "should", "so", "some", "someone", "something", "such", "take", "than", "that", "the", "their", "them",
    "then", "there", "these", "they", "thing", "things", "this", "those", "through", "to", "too", "under", "until",
    "us", "use", "using", "very", "via", "want", "was", "way", "we", "were", "what", "when", "where", "whether",
    "which", "while", "who", "why", "will", "with", "within", "without", "would", "you", "your",
];

pub fn is_filler(word: &str) -> bool {
    FILLER.binary_search(&word).is_ok()
}

pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// Lower-case words, in order.
#[derive(Clone)]
pub struct Words<'a>(pub &'a str);

impl Iterator for Words<'_> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        loop {
            let text = self.0.trim_start_matches(|c: char| !c.is_alphanumeric());
            let mut previous = text.chars().next()?;
            let ends_word = |&(_, c): &(usize, char)| {
                let hump = previous.is_lowercase() && c.is_uppercase();
                let ends = !c.is_alphanumeric() || hump || is_ideograph(c) || is_ideograph(previous);
                previous = c;
                ends
            };
            let end = text.char_indices().skip(1).find(ends_word).map_or(text.len(), |(at, _)| at);
            self.0 = &text[end..];
            if end <= MAX_WORD_BYTES {
                return Some(text[..end].to_lowercase());
            }
        }
    }
}

/// Two neighbours run together, unless one is filler.
pub fn compound(first: &str, second: &str) -> Option<String> {
    (!is_filler(first) && !is_filler(second)).then(|| [first, second].concat())
}

#[derive(Clone)]
pub struct WordTokenizer {
    pub compounds: bool,
}

pub struct WordStream<'a> {
    words: Words<'a>,
    compounds: bool,
    previous: String,
    waiting: Option<String>,
    token: Token,
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        let (words, compounds) = (Words(text), self.compounds);
        WordStream { words, compounds, previous: String::new(), waiting: None, token: Token::default() }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        self.token.position = self.token.position.wrapping_add(1);
        if let Some(compound) = self.waiting.take() {
            self.token.text = compound;
            return true;
        }
        let Some(word) = self.words.next() else { return false };
        if self.compounds {
            self.waiting = compound(&self.previous, &word).filter(|_| !self.previous.is_empty());
            self.previous.clone_from(&word);
        }
        self.token.text = word;
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

pub fn stemming(compounds: bool) -> TextAnalyzer {
    TextAnalyzer::builder(WordTokenizer { compounds }).filter(Stemmer::new(Language::English)).build()
}

/// The indexed form of one word.
pub fn stem(word: &str) -> String {
    let mut analyzer = stemming(false);
    analyzer.token_stream(word).next().map_or_else(|| word.to_owned(), |token| token.text.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        stemming(true).token_stream(text).process(&mut |token| found.push(token.text.clone()));
        found
    }

    #[test]
    fn a_compound_is_the_same_however_it_is_written() {
        for text in ["web_search", "web-search", "webSearch", "Web  searches"] {
            assert_eq!(tokens(text), ["web", "search", "websearch"], "{text}");
        }
    }

    #[test]
    fn chinese_gives_characters_and_bigrams() {
        assert_eq!(tokens("Pi搜索"), ["pi", "搜", "索", "搜索"]);
    }

    #[test]
    fn filler_is_sorted_for_binary_search() {
        assert!(FILLER.is_sorted());
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_splits_into_words_that_are_not_empty(text in "\\PC{0,80}") {
            proptest::prop_assert!(Words(&text).all(|word| !word.is_empty()));
        }
    }
}
