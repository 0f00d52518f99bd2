//! The object form of a package entry, which narrows what Pi loads from the package.
//!
//! ```json
//! {"source": "npm:pi-demo", "extensions": ["extensions/*.ts", "!legacy.ts"], "skills": []}
//! ```

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};

/// With these bounds no pattern takes long to match.
const MAX_PATTERN_BYTES: usize = 512;
const MAX_PATTERN_STARS: usize = 8;
const MAX_PATTERN_CHOICES: usize = 32;

/// A missing list loads everything of its kind, and an empty one nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Filter {
    /// When false, only what the lists name is loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoload: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extensions: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skills: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompts: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub themes: Option<Vec<String>>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether Pi loads the extension at this path within the package.
    pub fn loads_extension(&self, path: &str) -> bool {
        match (&self.extensions, self.autoload) {
            (patterns, Some(false)) => (patterns.iter().flatten().rev())
                .find(|pattern| names(pattern, path))
                .is_some_and(|pattern| !pattern.starts_with(['!', '-'])),
            (Some(patterns), _) => !patterns.is_empty() && admits(patterns, path),
            (None, _) => true,
        }
    }

    /// The same filter, with one more extension turned off.
    pub fn without_extension(mut self, path: &str) -> Self {
        self.extensions.get_or_insert_default().push(format!("-{path}"));
        self
    }

    /// This filter as changed by a project entry with `autoload: false`.
    pub fn adjusted_by(mut self, delta: &Self) -> Self {
        for (list, changes) in [
            (&mut self.extensions, &delta.extensions),
            (&mut self.skills, &delta.skills),
            (&mut self.prompts, &delta.prompts),
            (&mut self.themes, &delta.themes),
        ] {
            for change in changes.iter().flatten() {
                let loads_nothing = list.as_ref().is_some_and(Vec::is_empty);
                let list = list.get_or_insert_default();
                list.extend(loads_nothing.then(|| "!**".to_owned()));
                let target = change.trim_start_matches(['!', '+', '-']);
                list.retain(|earlier| earlier.strip_prefix(['+', '-']) != Some(target));
                list.push(if target == change { format!("+{change}") } else { change.clone() });
            }
        }
        self
    }
}

/// Whether Pi's patterns leave a path enabled: globs choose, `!glob` drops, `+path` restores and `-path` drops for good.
pub fn admits(patterns: &[String], path: &str) -> bool {
    let any = |sign: char| patterns.iter().any(|pattern| pattern.starts_with(sign) && names(pattern, path));
    let mut choices = patterns.iter().filter(|pattern| !pattern.starts_with(['!', '+', '-'])).peekable();
    let is_chosen = choices.peek().is_none() || choices.any(|pattern| names(pattern, path));
    (is_chosen && !any('!') || any('+')) && !any('-')
}

/// Whether a pattern, whatever its sign, is about this path.
fn names(pattern: &str, path: &str) -> bool {
    let path = path.trim_start_matches("./");
    if let Some(exact) = pattern.strip_prefix(['+', '-']) {
        return exact.trim_start_matches("./") == path;
    }
    let glob = pattern.strip_prefix('!').unwrap_or(pattern);
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    (without_braces(glob).iter().filter_map(|glob| Pattern::new(glob).ok()))
        .any(|glob| glob.matches_with(path, options) || glob.matches_with(file_name, options))
}

/// `{a,b}.ts` stands for `a.ts` and `b.ts`.
fn without_braces(glob: &str) -> Vec<String> {
    let group = glob.split_once('}').and_then(|(head, after)| Some((head.rsplit_once('{')?, after)));
    let Some(((before, choices), after)) = group else { return vec![glob.to_owned()] };
    choices.split(',').flat_map(|choice| without_braces(&format!("{before}{choice}{after}"))).collect()
}

pub(super) fn is_too_complex(pattern: &str) -> bool {
    let choices = pattern.split('{').skip(1).map(|group| group.split(',').count()).fold(1, usize::saturating_mul);
    pattern.len() > MAX_PATTERN_BYTES
        || choices > MAX_PATTERN_CHOICES
        || pattern.matches('*').count() > MAX_PATTERN_STARS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(patterns: &[&str]) -> Filter {
        Filter { extensions: Some(patterns.iter().map(|pattern| pattern.to_string()).collect()), ..Filter::default() }
    }

    fn loaded(filter: &Filter) -> Vec<&'static str> {
        ["index.ts", "ext/a.ts", "ext/b.ts"].into_iter().filter(|path| filter.loads_extension(path)).collect()
    }

    #[test]
    fn patterns_apply_in_pis_order() {
        assert_eq!(loaded(&Filter::default()).len(), 3);
        assert!(loaded(&filter(&[])).is_empty());
        assert_eq!(loaded(&filter(&["ext/{a,b}.ts", "!b.ts"])), ["ext/a.ts"]);
        assert_eq!(loaded(&filter(&["-./ext/a.ts", "+ext/a.ts", "+ext/b.ts", "!ext/*"])), ["index.ts", "ext/b.ts"]);
    }

    #[test]
    fn without_autoload_only_what_is_named_loads() {
        let delta = Filter { autoload: Some(false), ..filter(&["ext/*", "-ext/a.ts"]) };
        assert_eq!(loaded(&delta), ["ext/b.ts"]);
    }

    #[test]
    fn a_project_delta_overrides_the_users_filter() {
        assert_eq!(
            loaded(&filter(&["-ext/a.ts"]).adjusted_by(&filter(&["+ext/a.ts", "-index.ts"]))),
            ["ext/a.ts", "ext/b.ts"]
        );
        assert_eq!(loaded(&filter(&[]).adjusted_by(&filter(&["ext/b.ts"]))), ["ext/b.ts"]);
    }
}
