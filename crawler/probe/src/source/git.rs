//! Checking out a git source. git runs none of a repository's code while it does that.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use tokio::process::Command;

use crate::ProbeError;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Splits `git:example.com/acme/tools@v1` into a URL and a branch, tag or commit.
pub fn locate(given: &str) -> anyhow::Result<(String, Option<String>)> {
    let rest = if given.starts_with("git://") { given } else { given.strip_prefix("git:").unwrap_or(given) };
    let rest = rest.trim().trim_start_matches("git+");
    // A user name comes before the path, and a reference after it.
    let host_at = rest.find("://").map_or(0, |at| at + 3);
    let separators: &[char] = if host_at == 0 { &['/', ':'] } else { &['/'] };
    let path_at = host_at + rest[host_at..].find(separators).context("a git source needs a host and a path")?;
    let (url, reference) = match rest[path_at..].find(['@', '#']) {
        Some(at) => (&rest[..path_at + at], Some(&rest[path_at + at + 1..])),
        None => (rest, None),
    };
    ensure!(
        !url.starts_with('-') && !reference.is_some_and(|r| r.starts_with('-')),
        "a git source cannot start with '-'"
    );
    let has_transport = host_at > 0 || url[..path_at].contains('@');
    let url = if has_transport { url.to_owned() } else { format!("https://{url}") };
    Ok((url, reference.filter(|reference| !reference.is_empty()).map(str::to_owned)))
}

pub async fn check_out(given: &str, folder: &Path) -> Result<(), ProbeError> {
    let (url, reference) = locate(given)?;
    let git = async |arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .args(["-c", "core.hooksPath=/dev/null", "-c", "core.symlinks=false"])
            .args(arguments)
            .current_dir(folder);
        command
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LFS_SKIP_SMUDGE", "1")
            .env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        // In a git hook these name the user's own repository.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        tokio::time::timeout(TIMEOUT, piprobe_npm::run_on_host(&mut command)).await.context("git took too long")?
    };
    let steps = async {
        git(&["clone", "--quiet", "--no-checkout", "--filter=blob:none", "--", &url, "."]).await?;
        git(&["checkout", "--quiet", reference.as_deref().unwrap_or("HEAD"), "--"]).await
    };
    steps.await.map(drop).map_err(|error| ProbeError::NotFound(format!("cannot check out {given}: {error:#}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reference_is_split_from_the_url() {
        for (given, url, reference) in [
            ("git:example.com/a/b@v1", "https://example.com/a/b", Some("v1")),
            ("git:git@example.com:a/b@feature/x", "git@example.com:a/b", Some("feature/x")),
            ("ssh://git@example.com:22/a/b", "ssh://git@example.com:22/a/b", None),
            ("git+https://example.com/a/b.git#main", "https://example.com/a/b.git", Some("main")),
            ("git://example.com/a/b", "git://example.com/a/b", None),
        ] {
            assert_eq!(super::locate(given).unwrap(), (url.to_owned(), reference.map(str::to_owned)));
        }
        assert!(super::locate("git:example.com/a@--upload-pack=x").is_err());
    }
}
