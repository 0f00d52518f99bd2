//! Text heuristics for what a package says when it refuses. They match common phrases, and know no package.

use std::sync::LazyLock;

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
     |command\ not\ found|spawn\ \S+\ enoent|econnrefused|is\ (it|\w+)\ running"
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
    /// What a program says when a request got our 404, or no connection.
    is_network_error,
    r"fetch|\b404\b|not\ found|econn|enotfound|enetunreach|eai_again|network|\bhttp|status|download|socket|not\ valid\ json|request"
);
pattern!(is_missing_module, r"cannot\ find\ (module|package)|err_module_not_found|does\ not\ provide\ an\ export");
pattern!(
    /// A tool or command whose job is to wait.
    names_waiting,
    r"wait|sleep|listen|watch|poll|login|auth|ask|serve|record"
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
