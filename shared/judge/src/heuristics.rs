//! Text heuristics for what a package says when it refuses. They match common phrases, and know no package.

use std::{collections::HashSet, sync::LazyLock};

use regex::bytes::Regex;

/// Declares a function that says whether a text has a pattern, in any case.
macro_rules! pattern {
    ($(#[$meta:meta])* $name:ident, $pattern:literal) => {
        $(#[$meta])*
        pub fn $name(text: &str) -> bool {
            static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!("(?ix-u)", $pattern)).expect("valid"));
            PATTERN.is_match(text.as_bytes())
        }
    };
}

pattern!(
    opens_with_failure,
    r"^\W*(\w+\W+){0,6}(error|failed|failure|invalid|unknown|unable|cannot|can't|could\ not|couldn't|missing|required|requires|must|usage:
        |denied|refused|blocked|unavailable|unsupported|not\ (found|set|available|configured|installed|supported|connected|running|logged|enabled))\b
     |^\W*(please\ )?(set|export|configure|provide|specify)\ |^\W*no\ (\w+\ ){0,3}(key|token|credentials?|ui|session)\b"
);
pattern!(
    wants_setup,
    r"api[\ _-]?key|\b\w+_(key|token|secret|url|endpoint|host)\b.{0,60}\b(set|missing|required|unset)|\b(set|missing|export)\b.{0,60}\b\w+_(key|token|secret|url|endpoint|host)\b
     |(missing|no|requires?|needs?|invalid)\ (an?\ )?([\w-]+\ ){0,2}(key|token|credentials?|configuration|config\ file|subscription)\b
     |not\ (yet\ )?(configured|authenticated|logged\ in|signed\ in|installed|set\ up|initiali[sz]ed|connected|on\ (the\ )?path)|unconfigured|unauthori[sz]ed
     |no\ ([\w-]+\ ){1,4}configured|/login\b|please\ (log\ ?in|sign\ in|install|configure)|environment\ variable|env\ var
     |command\ not\ found|spawn\ \S+\ enoent|is\ it\ running"
);
pattern!(
    wants_ui,
    r"\b(no|without(\ an?)?)\ (interactive\ )?(ui|tty|terminal|user\ interface)\b|\b(ui|tui|tty)\ (is\ )?(not\ available|unavailable|required)|non-?interactive|headless\ mode
     |(requires?|needs?|only\ (available|works|supported)\ in)\ (an?\ |the\ )?(interactive|tui|ui)\b"
);
pattern!(
    /// A part is missing that an install script may have been meant to build or fetch.
    wants_build,
    r"binding|\.node\b|native|enoent|cannot\ find|not\ (built|found|installed)|missing|rebuild|postinstall|binary"
);
pattern!(wants_session, r"\bsessions?\b");
pattern!(
    /// A fault in the code, as against a refusal that its author wrote.
    is_programming_error,
    r"\b(type|reference|syntax|range)error\b|is\ not\ (a\ function|defined|iterable|a\ constructor)|cannot\ (read|set)\ propert|cannot\ destructure|cannot\ find\ (module|package)"
);
pattern!(
    /// It quotes the sandbox's 404, or Node's words for a request that got no answer.
    quotes_network_error,
    r"\b404\b|not\ found|fetch\ failed|\be(conn\w+|notfound|netunreach|ai_again)\b"
);
pattern!(is_missing_module, r"cannot\ find\ (module|package)|err_module_not_found|does\ not\ provide\ an\ export");
pattern!(
    /// One of the probe's own random words.
    has_random_word,
    r"zq[a-z]{10}"
);
pattern!(
    /// Pi's own words for a run that it cannot start with the model or the keys that it was given.
    is_pis_model_error,
    r"no\ api\ key|no\ models?\ (available|match|selected)|model\ .{0,80}not\ found|unknown\ provider"
);
pattern!(
    /// The work was put off, so its result may come later.
    is_deferred,
    r"(^|[^a-z])(queue|schedul|approv|confirm|draft|review|disabled|cancel|skip)"
);

/// Many tools report a failure as an ordinary result.
pub fn reads_as_error(text: &str) -> bool {
    pattern!(
        denies_failure,
        r#"^.{0,120}(\b(no|0)\ (error|fail)|(errors?|failed|failures?)"?:\ ?(null|false|none|0\b|""|\[\]))"#
    );
    opens_with_failure(text) && !denies_failure(text)
}

/// Whether a refusal asks for this provider or its family of models.
pub fn wants_model(text: &str, provider: &str, model: &str) -> bool {
    pattern!(is_about_the_model, r"\b(provider|models?)\b");
    let (text, family) = (text.to_lowercase(), model.split('-').next().unwrap_or(model));
    is_about_the_model(&text) && (text.contains(provider) || text.contains(family))
}

/// The other operating system that a refusal names. Instructions for installing something name several.
pub fn other_platform(text: &str) -> Option<&'static str> {
    pattern!(names_macos, r"\b(macos|mac\ os|darwin|apple\ silicon)\b");
    pattern!(names_windows, r"\b((?-i:Windows)|win32|wsl2?)\b");
    pattern!(names_installer, r"\b(brew|apt|apt-get|winget|choco)\b");
    match (names_macos(text), names_windows(text), names_installer(text)) {
        (true, false, false) => Some("macOS"),
        (false, true, false) => Some("Windows"),
        (true, true, false) => Some("macOS or Windows"),
        _ => None,
    }
}

/// The program that a command only asks about, as in `command -v ruby`.
pub fn program_asked_about(command: &str) -> Option<&str> {
    static LOOKUP: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r#"^(?:\S*sh -l?c )?(?:which|command -v|type -[pP]) +["']?([\w.+-]+)"#).expect("valid")
    });
    Some(LOOKUP.captures(command)?.get(1)?.as_str())
}

/// The program that a shell or `which` did not find, going by the exit status.
pub fn program_not_found(command: &str, status: Option<i32>, output: &str) -> Option<String> {
    static SHELL: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"([\w.+-]+): (?:command )?not found").expect("valid"));
    let by_shell = || Some(SHELL.captures(output).filter(|_| status == Some(127))?.get(1)?.as_str());
    program_asked_about(command)
        .filter(|_| status.is_some_and(|status| status != 0))
        .or_else(by_shell)
        .map(str::to_owned)
}

/// Whether the text has a token count from these answers of our model, or a sum of them: whole, or in thousands.
pub fn shows_usage(text: &str, usage: &[[u64; 2]]) -> bool {
    let sums = usage.iter().scan([0, 0], |sum, [input, output]| {
        *sum = [sum[0] + input, sum[1] + output];
        Some(*sum)
    });
    let figures = usage.iter().copied().chain(sums).flat_map(|[input, output]| [input, output, input + output]);
    let forms: HashSet<_> =
        figures.flat_map(|figure| [figure.to_string(), format!("{:.1}k", figure as f64 / 1000.0)]).collect();
    let text = text.replace(',', " ").to_lowercase() + " " + &text.replace(',', "");
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').any(|word| forms.contains(word.trim_end_matches('.')))
}

/// Variables such as `BRAVE_API_KEY` in a text.
pub fn key_names(text: &str) -> Vec<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\b[A-Z][A-Z0-9_]*_(KEY|TOKEN|SECRET|URL)\b").expect("valid"));
    crate::unique(NAME.find_iter(text.as_bytes()).map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_read_from_the_exit_status() {
        let missing = |command, status, output| program_not_found(command, Some(status), output);
        assert_eq!(missing("sh -c command -v ruby", 127, "").as_deref(), Some("ruby"));
        assert_eq!(missing("sh -c pandoc a.md", 127, "sh: 1: pandoc: not found").as_deref(), Some("pandoc"));
        assert_eq!((missing("which git", 0, ""), missing("git show x", 1, "x: not found")), (None, None));
    }

    #[test]
    fn only_our_models_figures_count_as_usage() {
        let usage = [[1500, 137], [1800, 137]];
        for shown in ["out 274", "in 3,300 tokens", "↑3.3K", r#"{"input":1500,"a":1}"#] {
            assert!(shows_usage(shown, &usage), "{shown}");
        }
        assert!(!shows_usage("0 tokens, id a137f, 1370 lines", &usage));
    }

    #[test]
    fn refusals_are_told_apart() {
        for text in [
            "Error: BRAVE_API_KEY is not set",
            "Set ACME_TOKEN first",
            "No search provider configured",
            "spawn rg ENOENT",
        ] {
            assert!(wants_setup(text) && !wants_ui(text), "{text}");
        }
        for text in
            ["Error: UI not available (running in non-interactive mode)", "This tool requires an interactive terminal"]
        {
            assert!(wants_ui(text) && reads_as_error(text) && !wants_setup(text), "{text}");
        }
        for text in [
            "Added task #1: buy milk",
            r#"{"ok":true,"error":null}"#,
            "Done, 0 failed",
            "3 results for the query, none with an error in the title of the page",
        ] {
            assert!(!reads_as_error(text) && !wants_setup(text) && !wants_ui(text), "{text}");
        }
        assert_eq!(key_names("set A_API_KEY or B_TOKEN (A_API_KEY wins)"), ["A_API_KEY", "B_TOKEN"]);
    }
}
