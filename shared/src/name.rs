//! npm package names, checked once so that they are safe in a URL, a path and a command line.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::text;

/// npm's own limit.
const MAX_NAME_BYTES: usize = 214;

/// A valid npm name, such as `pi-demo` or `@acme/pi-demo`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PackageName(String);

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("\"{}\" is not an npm package name: {reason}", text::one_line(.name, 80))]
pub struct InvalidName {
    name: String,
    reason: &'static str,
}

impl PackageName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The scope with its `@`.
    pub fn scope(&self) -> Option<&str> {
        self.0.split_once('/').map(|(scope, _)| scope)
    }

    /// The name as one path segment of a registry URL.
    pub fn escaped(&self) -> String {
        self.0.replace('/', "%2f")
    }
}

fn check(name: &str) -> Result<(), &'static str> {
    if name.len() > MAX_NAME_BYTES {
        return Err("it is longer than 214 characters");
    }
    let (scope, bare) = match name.strip_prefix('@') {
        Some(rest) => rest
            .split_once('/')
            .map(|(scope, bare)| (Some(scope), bare))
            .ok_or("a scoped name looks like @scope/name")?,
        None if name.starts_with(['_', '-']) => return Err("it starts with '_' or '-'"),
        None => (None, name),
    };
    for part in scope.into_iter().chain([bare]) {
        if part.is_empty() {
            return Err("a part of it is empty");
        }
        if part.starts_with('.') {
            return Err("a part of it starts with a dot");
        }
        if !part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._~".contains(&b)) {
            return Err("only letters, digits, '-', '.', '_' and '~' are allowed");
        }
    }
    Ok(())
}

impl TryFrom<String> for PackageName {
    type Error = InvalidName;

    fn try_from(name: String) -> Result<Self, InvalidName> {
        match check(&name) {
            Ok(()) => Ok(Self(name)),
            Err(reason) => Err(InvalidName { name, reason }),
        }
    }
}

impl FromStr for PackageName {
    type Err = InvalidName;

    fn from_str(name: &str) -> Result<Self, InvalidName> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A name with an optional version, range or tag: `pi-demo`, `npm:@acme/pi-demo@^1.2`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PackageSpec {
    pub name: PackageName,
    pub wanted: Option<String>,
}

impl PackageSpec {
    /// The version, when the spec pins exactly one.
    pub fn exact_version(&self) -> Option<semver::Version> {
        self.wanted.as_deref()?.trim_start_matches(['=', 'v']).parse().ok()
    }
}

impl FromStr for PackageSpec {
    type Err = InvalidName;

    fn from_str(spec: &str) -> Result<Self, InvalidName> {
        let spec = spec.trim();
        let spec = spec.strip_prefix("npm:").unwrap_or(spec).trim_start();
        let (name, wanted) = match spec.match_indices('@').find(|(at, _)| *at > 0) {
            Some((at, _)) => (&spec[..at], spec[at + 1..].trim()),
            None => (spec, ""),
        };
        Ok(Self { name: name.parse()?, wanted: (!wanted.is_empty()).then(|| wanted.to_owned()) })
    }
}

impl fmt::Display for PackageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wanted {
            Some(wanted) => write!(f, "{}@{wanted}", self.name),
            None => self.name.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_splits_at_the_version_and_keeps_the_scope() {
        let spec: PackageSpec = " npm:@acme/pi-demo@v1.2.3 ".parse().unwrap();
        assert_eq!(spec.name.scope(), Some("@acme"));
        assert_eq!(spec.name.escaped(), "@acme%2fpi-demo");
        assert_eq!(spec.exact_version(), Some(semver::Version::new(1, 2, 3)));
        assert_eq!("pi-demo@^1".parse::<PackageSpec>().unwrap().exact_version(), None);
    }

    #[test]
    fn names_that_could_leave_a_path_or_pose_as_a_flag_are_refused() {
        for bad in ["", "..", "@x/..", "@x", "a/b", "@a/b/c", "--flag", "a b", "a?b", "é"] {
            assert!(bad.parse::<PackageName>().is_err(), "{bad}");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_accepted_spec_prints_as_itself(text in "(npm:)?[@a-c/._ -]{0,8}(@[0-9^. a]{0,6})?") {
            if let Ok(spec) = text.parse::<PackageSpec>() {
                proptest::prop_assert_eq!(spec.to_string().parse::<PackageSpec>().unwrap(), spec);
            }
        }
    }
}
