//! What a user can ask to have probed. Every kind of source becomes an npm tarball, and is installed as one.

mod folder;
mod git;
pub(crate) mod loose;
pub(crate) mod tarball;

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use bytes::Bytes;
use piprobe_shared::{PackageSpec, text};

use crate::{ProbeError, Progress, toolchain::Toolchain};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Npm(PackageSpec),
    /// As it was given, such as `git:example.com/acme/tools@v1`.
    Git(String),
    /// A folder, an extension file or a tarball.
    Path(PathBuf),
    /// A folder as it is on disk, as Pi's settings name one. Nothing in it is left out for being unpublished.
    InPlace(PathBuf),
}

const CODE_ENDINGS: [&str; 6] = [".ts", ".js", ".mts", ".mjs", ".cts", ".cjs"];
const TARBALL_ENDINGS: [&str; 2] = [".tgz", ".tar.gz"];

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

impl FromStr for Source {
    type Err = anyhow::Error;

    /// A bare word is a path if one exists by that name, as it is for Pi, and otherwise an npm package.
    fn from_str(given: &str) -> anyhow::Result<Self> {
        let given = given.trim();
        if ["git:", "git+", "git@", "https://", "http://", "ssh://"].iter().any(|prefix| given.starts_with(prefix)) {
            git::locate(given)?;
            return Ok(Self::Git(given.to_owned()));
        }
        if let Some((rest, home)) = given.strip_prefix("~/").zip(std::env::home_dir()) {
            return Ok(Self::Path(home.join(rest)));
        }
        let is_path = given.starts_with(['.', '/'])
            || (!given.starts_with('@') && (given.contains('/') || ends_with_any(given, &CODE_ENDINGS)))
            || ends_with_any(given, &TARBALL_ENDINGS)
            || Path::new(given).exists();
        Ok(if is_path && !given.starts_with("npm:") { Self::Path(given.into()) } else { Self::Npm(given.parse()?) })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Npm(spec) => write!(f, "npm:{spec}"),
            Self::Git(given) => f.write_str(given),
            Self::Path(path) | Self::InPlace(path) => path.display().fmt(f),
        }
    }
}

pub(crate) async fn pack_git(given: &str, toolchain: &Toolchain, progress: &Progress) -> Result<Bytes, ProbeError> {
    progress.stage("Cloning");
    let scratch = toolchain.scratch().await?;
    // git wants a folder that is ours, and the scratch folder may be the sandbox user's.
    let checkout = scratch.path().join("checkout");
    std::fs::create_dir(&checkout)?;
    git::check_out(given, &checkout).await?;
    let name = git::locate(given)?.0.trim_end_matches(".git").rsplit(['/', ':']).next().map(str::to_owned);
    loose::pack_folder(&checkout, &name.unwrap_or_default())
}

pub(crate) async fn pack_path(
    path: &Path,
    as_published: bool,
    toolchain: &Toolchain,
    progress: &Progress,
) -> Result<Bytes, ProbeError> {
    let shown = text::one_line(&path.to_string_lossy(), 200);
    let real = path.canonicalize().map_err(|error| {
        ProbeError::NotFound(format!("cannot open {shown}: {error}. For a package on npm, write npm:NAME."))
    })?;
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    if real.is_dir() {
        if !(as_published && folder::is_npm_package(&real)?) {
            return loose::pack_folder(&real, &name);
        }
        progress.stage("Packing");
        folder::npm_pack(&real, toolchain, progress).await
    } else if ends_with_any(&name, &CODE_ENDINGS) {
        loose::pack_file(&real)
    } else if ends_with_any(&name, &TARBALL_ENDINGS) {
        tarball::check_size(real.metadata()?.len(), &shown)?;
        Ok(std::fs::read(&real)?.into())
    } else {
        Err(ProbeError::BadPackage(format!("{shown} is not a folder, a .ts or .js file, or a .tgz tarball")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_source_is_told_apart() {
        let kind = |given: &str| match given.parse().unwrap() {
            Source::Npm(_) => "npm",
            Source::Git(_) => "git",
            Source::Path(_) | Source::InPlace(_) => "path",
        };
        for (expected, forms) in [
            ("npm", "pi-a npm:pi-a@1.0.0 @acme/pi-a @acme/chart.js npm:chart.js"),
            ("git", "git:example.com/a/b@v1 https://example.com/a/b git@example.com:a/b.git"),
            ("path", ". ../a /a a/b a.ts a-1.0.0.tgz ~/a src"),
        ] {
            for form in forms.split(' ') {
                assert_eq!(kind(form), expected, "{form}");
            }
        }
    }
}
