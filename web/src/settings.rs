//! What an operator can set about the site.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

const DEFAULT_RATE_LIMIT: u32 = 600;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "site")]
pub struct Settings {
    /// The address at which people reach the site, for links in feeds, mail, badges and the sitemap
    #[arg(long, env = "PIPROBE_PUBLIC_URL", value_name = "URL", value_parser = site_url)]
    pub public_url: Option<Url>,

    /// Reverse proxies whose X-Forwarded-For is believed, as addresses or CIDR ranges. Loopback always is
    #[arg(long, env = "PIPROBE_TRUSTED_PROXIES", value_name = "RANGES", value_delimiter = ',', value_parser = range)]
    pub trusted_proxies: Vec<IpNet>,

    /// Requests a minute for each client; 0 is no limit. Direct requests from this machine are never counted
    #[arg(long, env = "PIPROBE_RATE_LIMIT", value_name = "N", default_value_t = DEFAULT_RATE_LIMIT)]
    pub rate_limit: u32,

    #[arg(skip)]
    pub subscriptions: SubscriptionOptions,
}

/// Which kinds of subscription the operator allows.
#[derive(Debug, Clone, Copy, Default)]
pub struct SubscriptionOptions {
    pub email: bool,
    pub private_webhooks: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            public_url: None,
            trusted_proxies: Vec::new(),
            rate_limit: DEFAULT_RATE_LIMIT,
            subscriptions: Default::default(),
        }
    }
}

fn site_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("expected an address such as https://piprobe.example")?;
    if url.path() == "/" && url.query().is_none() { Ok(url) } else { Err("the site must be at the root of its host") }
}

fn range(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .or(Err("expected an address, or a range such as 10.0.0.0/8"))
}
