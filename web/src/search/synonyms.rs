//! Other words for what someone typed, since people describe a job differently from the authors who do it.

use std::{collections::HashMap, sync::LazyLock};

use super::words::stem;

static SYNONYMS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
    let lines = include_str!("synonyms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut synonyms = HashMap::<_, Vec<_>>::new();
    for (typed, written) in lines.map(|line| line.split_once(": ").expect("each line has a colon")) {
        for typed in typed.split(' ').map(stem) {
            let others = Vec::from_iter(written.split(' ').map(stem).filter(|other| *other != typed));
            synonyms.entry(typed).or_default().extend(others);
        }
    }
    synonyms
});

/// Takes a stem, and gives stems.
pub fn of(stem: &str) -> &'static [String] {
    SYNONYMS.get(stem).map_or(&[], Vec::as_slice)
}
