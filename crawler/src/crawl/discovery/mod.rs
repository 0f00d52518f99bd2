//! Finding names that are worth reading. Nothing here admits or removes a package: only its packument does.

mod feed;
mod names;
mod queries;
mod replication;
mod search;

pub use feed::Lookback;

/// Whether a name has `pi` as a word of its own. That is true of 84% of Pi packages, and false of `api` and `pixel`.
fn has_pi_word(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word.eq_ignore_ascii_case("pi"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn pi_must_be_a_word_of_its_own() {
        assert!(["pi-todo", "@ann/todo-pi", "@pi-tools/todo", "todo.pi2"].into_iter().all(super::has_pi_word));
        assert!(!["api", "pixel-art", "@happi/ping"].into_iter().any(super::has_pi_word));
    }
}
