//! The crawler's flags and variables, and the addresses of the services beside the registry.

use std::str::FromStr;

use anyhow::Context;
use clap::{ArgAction, builder::BoolishValueParser};
use piprobe_npm::Registries;
use url::Url;

use super::{Pace, Schedule};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "crawler")]
#[command(next_help_heading = "Crawler")]
pub struct Settings {
    /// Catalog every Pi package in the registry, and not only those that were named
    #[arg(long, env = "PIPROBE_DISCOVER", action = ArgAction::SetTrue, value_parser = BoolishValueParser::new())]
    pub discover: bool,

    /// With --discover, read every package that changes, whatever its name: about a million requests a month on npm
    #[arg(long, env = "PIPROBE_EVERY_CHANGE", action = ArgAction::SetTrue, value_parser = BoolishValueParser::new())]
    pub every_change: bool,

    /// Whether to track the starter list of well-known packages
    #[arg(long, env = "PIPROBE_STARTER", value_enum, ignore_case = true, default_value = "on")]
    pub(super) starter: Switch,

    /// How fast to ask; `off` drops the waits between requests, for your own mirror
    #[arg(long, env = "PIPROBE_PACE", value_enum, ignore_case = true, default_value = "polite")]
    pub pace: Pace,

    /// The downloads service, or `off` [default: npm's when the registry is npm's, otherwise off]
    #[arg(long, env = "PIPROBE_DOWNLOADS_URL", value_name = "URL")]
    downloads_url: Option<ServiceUrl>,

    /// The replication service, or `off` [default: npm's when the registry is npm's, otherwise off]
    #[arg(long, env = "PIPROBE_REPLICATION_URL", value_name = "URL")]
    replication_url: Option<ServiceUrl>,

    /// Whether to ask the registry for security advisories on each package and its dependencies
    #[arg(long, env = "PIPROBE_ADVISORIES", value_enum, ignore_case = true, default_value = "on")]
    pub(super) advisories: Switch,

    /// How the registry's operator can reach you; sent in the User-Agent
    #[arg(long, env = "PIPROBE_CONTACT", value_name = "ADDRESS")]
    pub contact: Option<String>,

    /// When to read the change feed and look for a new Pi (cron, UTC)
    #[arg(long, env = "PIPROBE_FEED_SCHEDULE", value_name = "CRON", default_value = "* * * * *")]
    pub feed_schedule: Schedule,

    /// When to recheck the packages that have gone longest without a check (cron, UTC)
    #[arg(long, env = "PIPROBE_RECHECK_SCHEDULE", value_name = "CRON", default_value = "*/4 * * * *")]
    pub recheck_schedule: Schedule,

    /// When to repeat discovery and renew download counts and advisories (cron, UTC)
    #[arg(long, env = "PIPROBE_SWEEP_SCHEDULE", value_name = "CRON", default_value = "23 4 * * *")]
    pub sweep_schedule: Schedule,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Switch {
    #[value(aliases = ["true", "yes", "1"])]
    On,
    #[value(aliases = ["false", "no", "0"])]
    Off,
}

/// A service's base address; `None` when it is off.
#[derive(Debug, Clone, PartialEq)]
struct ServiceUrl(Option<Url>);

impl FromStr for ServiceUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(|url| Self(Some(url))).ok_or("expected an address that starts with http:// or https://, or `off`")
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Endpoints {
    /// Whether the default registry is npm's own.
    pub on_npm: bool,
    pub downloads: Option<Url>,
    /// The replicated database itself, under which `_changes` and `_all_docs` are.
    pub replication: Option<Url>,
}

impl Endpoints {
    pub async fn choose(settings: &Settings, registries: &Registries) -> anyhow::Result<Self> {
        let public = registries.public_registry().await.context("cannot tell whether the registry is npm's own")?;
        let defaults = public.map(|own| Self::beside(registries.default_url(), &own)).unwrap_or_default();
        let chosen = |setting: &Option<ServiceUrl>, default| setting.clone().map_or(default, |url| url.0);
        let database = |url: Url| match url.path().trim_end_matches('/').ends_with("/registry") {
            true => url,
            false => under(&url, "registry"),
        };
        Ok(Self {
            on_npm: defaults.on_npm,
            downloads: chosen(&settings.downloads_url, defaults.downloads),
            replication: chosen(&settings.replication_url, defaults.replication).map(database),
        })
    }

    /// npm's other services, named after its registry. Any other registry has none: its names may be private.
    fn beside(registry: &Url, public: &Url) -> Self {
        let host = public.host_str().filter(|host| Some(*host) == registry.host_str());
        let Some(domain) = host.and_then(|host| host.strip_prefix("registry.")) else { return Self::default() };
        let company = domain.rsplit_once('.').map_or(domain, |(company, _)| company);
        Self {
            on_npm: true,
            downloads: format!("https://api.{domain}/").parse().ok(),
            replication: format!("https://replicate.{company}.com/").parse().ok(),
        }
    }
}

/// `path` beneath `base`, whether or not that ends in a slash.
pub(super) fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn only_public_registry_has_services_beside_it() {
        let own = url("https://registry.example.org/");
        let services = Endpoints::beside(&own, &own);
        assert_eq!(services.downloads, Some(url("https://api.example.org/")));
        assert_eq!(services.replication, Some(url("https://replicate.example.com/")));
        assert_eq!(Endpoints::beside(&url("https://registry.corp.example/"), &own), Endpoints::default());
    }

    #[test]
    fn a_path_goes_under_a_base_with_or_without_its_slash() {
        for base in ["http://mirror.example/npm", "http://mirror.example/npm/"] {
            assert_eq!(under(&url(base), "@a%2fb").as_str(), "http://mirror.example/npm/@a%2fb");
        }
    }

    #[test]
    fn a_service_is_an_address_or_off() {
        assert_eq!("OFF ".parse(), Ok(ServiceUrl(None)));
        assert!("localhost:4873".parse::<ServiceUrl>().is_err());
    }
}
