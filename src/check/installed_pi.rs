//! Which Pi the user runs.

use std::{fs, path::Path, process::Stdio, time::Duration};

use piprobe_probe::{ProbeError, Prober};
use semver::Version;
use tokio::process::Command;

use crate::settings::{ProbeSettings, parse_version};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// The version of the `pi` on the path, or else the one that `probe` would use. Says which on standard error.
pub async fn version_or_default(settings: &ProbeSettings, prober: &Prober) -> Result<Version, ProbeError> {
    let mut why = "there is no pi on the PATH".to_owned();
    if let Ok(program) = which::which("pi") {
        let version = match from_manifest(&program) {
            None => from_program(&program).await,
            known => known,
        };
        if let Some(version) = version {
            eprintln!("Using Pi {version}, the version of {}.", program.display());
            return Ok(version);
        }
        why = format!("{} does not tell its version", program.display());
    }
    let version = settings.headline_pi(prober).await?;
    eprintln!("Using Pi {version}, since {why}. Choose another with --pi.");
    Ok(version)
}

/// npm links the program to a file inside Pi's package, so its version is known without running it.
fn from_manifest(program: &Path) -> Option<Version> {
    let real = program.canonicalize().ok()?;
    let manifest = real.ancestors().find_map(|folder| fs::read(folder.join("package.json")).ok())?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
    manifest["name"].as_str().filter(|name| name.ends_with("/pi-coding-agent"))?;
    manifest["version"].as_str()?.parse().ok()
}

/// For a shim. It gets an empty agent directory, so that it neither loads nor changes anything of the user's.
async fn from_program(program: &Path) -> Option<Version> {
    let empty = tempfile::tempdir().ok()?;
    let mut command = Command::new(program);
    command.arg("--version").env("PI_CODING_AGENT_DIR", empty.path()).env("PI_OFFLINE", "1");
    let output = tokio::time::timeout(ANSWER_TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output());
    let output = output.await.ok()?.ok().filter(|output| output.status.success())?;
    let printed = [output.stdout, output.stderr].join(&b' ');
    String::from_utf8_lossy(&printed).split_whitespace().find_map(|word| parse_version(word).ok())
}
