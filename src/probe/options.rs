//! What `probe` and `check` both take.

use piprobe_probe::{ProbeError, ProbeRequest, Prober, Source, UserConfiguration};
use piprobe_shared::{PackageSpec, report::Depth};
use semver::Version;

use crate::settings::parse_version;

#[derive(Clone)]
enum WantedPi {
    Latest,
    Exactly(Version),
}

fn parse_wanted_pi(text: &str) -> Result<WantedPi, String> {
    if text == "latest" { Ok(WantedPi::Latest) } else { parse_version(text).map(WantedPi::Exactly) }
}

#[derive(clap::Args)]
pub struct RunOptions {
    /// The Pi version to run, or `latest` [default: the newest for probe, and the one installed here for check]
    #[arg(long, value_name = "VERSION", value_parser = parse_wanted_pi)]
    pi: Option<WantedPi>,
    /// Take each npm package at its latest version, whatever it is pinned to
    #[arg(long)]
    latest: bool,
    /// Start Pi once and set no task
    #[arg(long)]
    load_only: bool,
    /// Put a file in the sandbox, under ~/ or <repo>/
    #[arg(long = "file", value_name = "SRC:DEST")]
    files: Vec<String>,
    /// Set a variable in the sandbox
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Give Pi one more argument
    #[arg(long = "pi-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub pi_args: Vec<String>,
}

impl RunOptions {
    pub fn configuration(&self) -> anyhow::Result<UserConfiguration> {
        UserConfiguration::new(&self.files, &self.env, &self.pi_args)
    }

    /// The version that `--pi` names.
    pub async fn pi(&self, prober: &Prober) -> Result<Option<Version>, ProbeError> {
        match &self.pi {
            Some(WantedPi::Latest) => prober.newest_pi().await.map(Some),
            Some(WantedPi::Exactly(version)) => Ok(Some(version.clone())),
            None => Ok(None),
        }
    }

    /// The source as `--latest` changes it.
    pub fn choose(&self, source: Source) -> Source {
        match source {
            Source::Npm(spec) if self.latest => Source::Npm(PackageSpec { wanted: None, ..spec }),
            source => source,
        }
    }

    /// A request that lacks only its packages.
    pub fn request(&self, pi_version: Version, user: UserConfiguration) -> ProbeRequest {
        let depth = if self.load_only { Depth::LoadOnly } else { Depth::Full };
        ProbeRequest { packages: Vec::new(), pi_version, depth, user, jobs: None }
    }
}
