//! Matching word stems in names and descriptions.

/// The words of `getSubagent_result`, in lower case.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in text.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The position in `stems` of the first that begins a word of the text. A short stem must be the whole word.
pub fn position(text: &str, stems: &str) -> Option<usize> {
    let words = words(text);
    let fits = |word: &str, stem: &str| {
        word.strip_prefix(stem).is_some_and(|rest| stem.len() > 3 || rest.is_empty() || rest == "s")
    };
    stems.split_whitespace().position(|stem| words.iter().any(|word| fits(word, stem)))
}

pub fn has_word(text: &str, stems: &str) -> bool {
    position(text, stems).is_some()
}
