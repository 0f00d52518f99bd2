//! Finding the rules' phrases in a text.
//!
//! A phrase is words with two operators, as in `block|deny ~ shell command`: `|` separates choices for one
//! place, and `~` lets a few other words of the same clause come between.

use std::collections::HashMap;

use super::words;

/// How many words a `~` passes over.
const MAX_GAP_WORDS: usize = 4;

#[derive(Debug)]
enum Step {
    /// Each choice is one word or more: `status-bar|footer`.
    OneOf(Vec<Vec<String>>),
    Gap,
}

#[derive(Debug)]
struct Phrase<T> {
    steps: Vec<Step>,
    meaning: T,
}

/// Phrases, each with what it stands for.
#[derive(Debug)]
pub struct Phrases<T> {
    phrases: Vec<Phrase<T>>,
    by_first_word: HashMap<String, Vec<usize>>,
}

/// A phrase that was found.
pub struct Found<'a, T> {
    pub meaning: &'a T,
    /// The same for every occurrence of one phrase.
    pub phrase: usize,
    /// How many words come before it.
    pub position: usize,
}

impl<T> Default for Phrases<T> {
    fn default() -> Self {
        Self { phrases: Vec::new(), by_first_word: HashMap::new() }
    }
}

impl<T> Phrases<T> {
    /// Fails, with the reason, on a phrase that could never match.
    pub fn add(&mut self, phrase: &str, meaning: T) -> Result<(), &'static str> {
        let step = |place: &str| match place {
            "~" => Step::Gap,
            _ => Step::OneOf(place.split('|').map(|choice| words::split(choice, usize::MAX)).collect()),
        };
        let steps: Vec<Step> = phrase.split_whitespace().map(step).collect();
        if steps.iter().any(|step| matches!(step, Step::OneOf(choices) if choices.iter().any(Vec::is_empty))) {
            return Err("has a choice with no word in it");
        }
        let (Some(Step::OneOf(first)), Some(Step::OneOf(_))) = (steps.first(), steps.last()) else {
            return Err("must start and end with a word");
        };
        for choice in first {
            let starting_here = self.by_first_word.entry(choice[0].clone()).or_default();
            if starting_here.last() != Some(&self.phrases.len()) {
                starting_here.push(self.phrases.len());
            }
        }
        self.phrases.push(Phrase { steps, meaning });
        Ok(())
    }

    /// The longest phrase owns its words: "model context protocol" says nothing about context.
    /// A phrase with a gap neither takes words from others nor loses any but its first.
    pub fn find(&self, words: &[String]) -> Vec<Found<'_, T>> {
        let mut found = Vec::new();
        let mut owned_until = 0;
        for (position, word) in words.iter().enumerate() {
            let Some(candidates) = self.by_first_word.get(word) else { continue };
            let matches: Vec<(usize, usize, bool)> = (candidates.iter())
                .filter_map(|&index| {
                    let steps = &self.phrases[index].steps;
                    let has_gap = steps.iter().any(|step| matches!(step, Step::Gap));
                    Some((index, match_end(steps, words, position)?, has_gap))
                })
                .collect();
            let longest = matches.iter().filter(|(.., has_gap)| !has_gap).map(|(_, end, _)| *end).max();
            for (phrase, end, has_gap) in matches {
                if if has_gap { position >= owned_until } else { Some(end) == longest && end > owned_until } {
                    found.push(Found { meaning: &self.phrases[phrase].meaning, phrase, position });
                }
            }
            owned_until = owned_until.max(longest.unwrap_or(0));
        }
        found
    }
}

/// Where the steps end when they are matched from `at`.
fn match_end(steps: &[Step], words: &[String], at: usize) -> Option<usize> {
    match steps.split_first() {
        None => Some(at),
        Some((Step::OneOf(choices), rest)) => (choices.iter())
            .filter(|choice| words[at..].starts_with(choice))
            .filter_map(|choice| match_end(rest, words, at + choice.len()))
            .max(),
        Some((Step::Gap, rest)) => {
            let room = words[at..].iter().take(MAX_GAP_WORDS).take_while(|word| *word != words::BREAK).count();
            (at..=at + room).find_map(|next| match_end(rest, words, next))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(phrases: &[&'static str], text: &str) -> Vec<&'static str> {
        let mut all = Phrases::default();
        phrases.iter().for_each(|phrase| all.add(phrase, *phrase).unwrap());
        all.find(&words::split(text, 99)).iter().map(|found| *found.meaning).collect()
    }

    #[test]
    fn the_longest_phrase_owns_its_words() {
        let phrases = ["model", "context", "model context protocol"];
        assert_eq!(find(&phrases, "Model Context Protocol, in context"), ["model context protocol", "context"]);
    }

    #[test]
    fn a_gap_stays_within_a_clause() {
        let phrases = ["block|deny ~ command"];
        assert_eq!(find(&phrases, "Denies risky shell commands"), phrases);
        assert!(find(&phrases, "Folds blocks, adds commands").is_empty());
    }

    #[test]
    fn phrases_that_cannot_match_are_refused() {
        for bad in ["~ a", "a ~", "a||b", "!"] {
            assert!(Phrases::default().add(bad, ()).is_err(), "{bad}");
        }
    }
}
