//! One line of a stack: where a package comes from, and which of its parts to load.

use serde_json::{Value, json};

use super::Filter;
use crate::{PackageSpec, name::InvalidName, text};

/// Longer than any path or repository URL in real use.
const MAX_SOURCE_BYTES: usize = 1024;
const GIT_PREFIXES: [&str; 4] = ["git:", "https://", "http://", "ssh://"];

#[derive(Debug, Clone, PartialEq, Eq, Hash, strum::Display)]
pub enum Source {
    #[strum(to_string = "npm:{0}")]
    Npm(PackageSpec),
    /// As written, less any user name and password in a web address.
    #[strum(to_string = "{0}")]
    Git(String),
    /// A path as written, relative to the file that lists it.
    #[strum(to_string = "{0}")]
    Local(String),
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum InvalidSource {
    #[error("a source is empty")]
    Empty,
    #[error("a source is longer than {MAX_SOURCE_BYTES} characters")]
    TooLong,
    #[error("the source \"{}\" has a control character in it", text::one_line(.0, 80))]
    Unprintable(String),
    #[error(transparent)]
    Name(#[from] InvalidName),
}

impl Source {
    /// Reads a source as Pi does, for which anything without a known prefix is a path.
    pub fn from_setting(written: &str) -> Result<Self, InvalidSource> {
        let written = written.trim();
        if written.is_empty() {
            Err(InvalidSource::Empty)
        } else if written.len() > MAX_SOURCE_BYTES {
            Err(InvalidSource::TooLong)
        } else if written.contains('\n') || text::printable(written) != written {
            Err(InvalidSource::Unprintable(written.to_owned()))
        } else if written.starts_with("npm:") {
            Ok(Self::Npm(written.parse()?))
        } else if GIT_PREFIXES.iter().any(|prefix| written.starts_with(prefix)) {
            Ok(Self::git(written))
        } else {
            Ok(Self::Local(written.to_owned()))
        }
    }

    pub fn git(url: &str) -> Self {
        Self::Git(without_credentials(url))
    }

    /// Reads a source as a person types it, where a bare name is an npm package.
    pub fn from_typed(written: &str) -> Result<Self, InvalidSource> {
        match Self::from_setting(written)? {
            Self::Local(name) if !name.starts_with(['.', '/', '~']) => Ok(Self::Npm(name.parse()?)),
            source => Ok(source),
        }
    }

    /// Equal for two sources that Pi takes to be one package.
    pub fn identity(&self) -> String {
        match self {
            Self::Npm(spec) => format!("npm:{}", spec.name),
            Self::Git(url) => format!("git:{}", split_git(url).0),
            Self::Local(path) => format!("path:{}", path.trim_start_matches("./").trim_end_matches('/')),
        }
    }

    /// Whether it names one version or ref. A path has none to name.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Npm(spec) => spec.exact_version().is_some(),
            Self::Git(url) => split_git(url).1.is_some(),
            Self::Local(_) => true,
        }
    }

    /// The package's name, or the source itself when it has none yet.
    pub fn name(&self) -> &str {
        match self {
            Self::Npm(spec) => spec.name.as_str(),
            Self::Git(written) | Self::Local(written) => written,
        }
    }
}

fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.ends_with("ssh")) else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// `git:git@host:owner/repo.git@v1` gives `host/owner/repo` and `v1`.
fn split_git(url: &str) -> (String, Option<&str>) {
    let address = url.split_once("://").map_or(url.trim_start_matches("git:").trim_start(), |(_, rest)| rest);
    let (host, path) = address.split_once(['/', ':']).unwrap_or((address, ""));
    let (path, reference) = path.split_once(['@', '#']).unwrap_or((path, ""));
    let host = host.rsplit('@').next().unwrap_or(host);
    let repository = format!("{host}/{}", path.trim_end_matches('/').trim_end_matches(".git"));
    (repository, Some(reference).filter(|reference| !reference.is_empty()))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub source: Source,
    pub filter: Filter,
    /// Where it was listed, such as `settings.json:4`.
    pub place: Option<String>,
}

impl From<Source> for Entry {
    fn from(source: Source) -> Self {
        Self { source, filter: Filter::default(), place: None }
    }
}

impl Entry {
    /// As an item of `packages` in Pi's settings.
    pub fn to_setting(&self) -> Value {
        match json!(self.filter) {
            Value::Object(filter) if !filter.is_empty() => Value::Object(
                [("source".to_owned(), json!(self.source.to_string()))].into_iter().chain(filter).collect(),
            ),
            _ => json!(self.source.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_repository_are_one_package() {
        for (written, is_pinned) in [
            ("git:git.example/acme/tools@v1", true),
            ("git:git@git.example:acme/tools.git", false),
            ("ssh://git@git.example/acme/tools@release/2", true),
            ("https://git.example/acme/tools/", false),
        ] {
            let source = Source::from_setting(written).unwrap();
            assert_eq!((source.identity().as_str(), source.is_pinned()), ("git:git.example/acme/tools", is_pinned));
        }
    }

    #[test]
    fn a_token_in_an_address_is_dropped() {
        let source = Source::from_setting("git:https://me:s3cret@git.example/acme/tools@v1").unwrap();
        assert_eq!(source.to_string(), "git:https://git.example/acme/tools@v1");
    }

    #[test]
    fn a_bare_name_is_a_path_to_pi_and_a_package_to_a_person() {
        assert_eq!(Source::from_setting("pi-demo"), Ok(Source::Local("pi-demo".to_owned())));
        assert_eq!(Source::from_typed("pi-demo@1.0.0").unwrap().to_string(), "npm:pi-demo@1.0.0");
    }
}
