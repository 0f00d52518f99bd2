//! Settings that several commands share. Each is a flag and a variable.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use piprobe_npm::Registries;
use piprobe_probe::{Limits, LiveModel, ProbeError, Prober, ProberSettings};
use piprobe_shared::report::Network;
use semver::Version;
use url::Url;

/// A key on the command line would show in the process list.
const MODEL_KEY_VARIABLE: &str = "PIPROBE_MODEL_KEY";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Probe settings")]
pub struct ProbeSettings {
    /// Where Node, Pi and the package store are kept. Safe to delete [default: the user's cache directory]
    #[arg(long, env = "PIPROBE_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,

    /// The npm registry [default: what npm is configured with]
    #[arg(long, env = "PIPROBE_REGISTRY_URL", value_name = "URL", hide_env_values = true)]
    pub registry_url: Option<Url>,

    /// How many probes compute at once; as many again may be waiting [default: one per core]
    #[arg(long, env = "PIPROBE_WORKERS", value_name = "N")]
    pub workers: Option<usize>,

    /// Pi versions, the first being the headline [default: the newest release, and in a catalog two older minors]
    #[arg(long, env = "PIPROBE_PI_VERSIONS", value_name = "VERSIONS", value_delimiter = ',', value_parser = parse_version)]
    pub pi_versions: Vec<Version>,

    /// `public` lets a package's requests through to public addresses
    #[arg(long, env = "PIPROBE_NETWORK", value_name = "off|public", default_value = "off", value_parser = parse_network)]
    pub network: Network,

    /// Seconds to wait for Pi to start, for a tool and for Pi to exit [default: 60, 20 and 40]
    #[arg(long, env = "PIPROBE_TIMEOUT", value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: Option<u64>,

    /// An OpenAI-compatible API whose model does the tasks instead of the script. Its key goes in PIPROBE_MODEL_KEY
    #[arg(long, env = "PIPROBE_MODEL_URL", value_name = "URL", requires = "model", hide_env_values = true)]
    pub model_url: Option<Url>,

    /// That API's model
    #[arg(long, env = "PIPROBE_MODEL", value_name = "ID", requires = "model_url")]
    pub model: Option<String>,

    /// The most requests that one probe sends to that model
    #[arg(long, env = "PIPROBE_MODEL_MAX_REQUESTS", value_name = "N", default_value_t = 40)]
    pub model_max_requests: u32,
}

/// Takes `1.11.0` or `v1.11.0`.
pub fn parse_version(text: &str) -> Result<Version, String> {
    text.trim().trim_start_matches('v').parse().map_err(|_| "give an exact version, such as 1.11.0".to_owned())
}

fn parse_network(text: &str) -> Result<Network, String> {
    text.trim().to_lowercase().parse().map_err(|_| "give `off` or `public`".to_owned())
}

impl ProbeSettings {
    pub fn cache_dir(&self) -> anyhow::Result<PathBuf> {
        let default = || Some(dirs::cache_dir()?.join("piprobe"));
        self.cache_dir.clone().or_else(default).context("this user has no cache directory. Set PIPROBE_CACHE_DIR.")
    }

    pub fn workers(&self) -> usize {
        self.workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub async fn registries(&self) -> anyhow::Result<Registries> {
        piprobe_probe::load_registries(self.registry_url.clone(), &self.cache_dir()?).await
    }

    /// Reads npm's configuration, and fetches nothing. [`Prober::registries`] gives that configuration.
    pub async fn prober(&self) -> anyhow::Result<Prober> {
        let live_model = self.model_url.clone().zip(self.model.clone()).map(|(url, model)| LiveModel {
            url,
            model,
            key: std::env::var(MODEL_KEY_VARIABLE).ok(),
            max_requests: self.model_max_requests,
        });
        Ok(Prober::new(ProberSettings {
            cache_dir: self.cache_dir()?,
            registries: self.registries().await?,
            network: self.network,
            limits: self
                .timeout
                .map_or_else(Limits::default, |seconds| Limits::with_timeout(Duration::from_secs(seconds))),
            workers: self.workers(),
            live_model,
        }))
    }

    /// The Pi to use when a command names none.
    pub async fn headline_pi(&self, prober: &Prober) -> Result<Version, ProbeError> {
        match self.pi_versions.first() {
            Some(version) => Ok(version.clone()),
            None => prober.newest_pi().await,
        }
    }
}
