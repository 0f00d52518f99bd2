//! `piprobe serve`: every part of the catalog in one process.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use futures::FutureExt;
use piprobe_crawler::{
    crawl::{self, Crawler},
    leader,
};
use piprobe_web::Site;
use tokio::net::TcpListener;
use url::Url;

use super::{
    database::Database,
    notify::Notify,
    probing::Probing,
    process::{Logging, stop_signal},
};

#[derive(clap::Args)]
pub struct Serve {
    /// The address and port to listen on
    #[arg(long, env = "PIPROBE_LISTEN", default_value = "127.0.0.1:3141", value_name = "ADDRESS:PORT")]
    listen: String,
    #[command(flatten)]
    site: piprobe_web::Settings,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    crawl: crawl::Settings,
    #[command(flatten)]
    probing: Probing,
    #[command(flatten)]
    notify: Notify,
    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub async fn run(mut self) -> anyhow::Result<()> {
        self.logging.start()?;
        let stop = stop_signal()?;
        let listener = TcpListener::bind(self.listen.trim()).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {} (set PIPROBE_LISTEN to ADDRESS:PORT)", self.listen))?;
        let local_url = local_url(listener.local_addr()?)?;
        self.site.subscriptions = self.notify.offer();
        let deliver = self.notify.senders(self.site.public_url.as_ref().unwrap_or(&local_url))?;

        if self.site.public_url.is_none() && !listener.local_addr()?.ip().is_loopback() {
            tracing::warn!(
                "Links in e-mail and webhooks start with {local_url}. Set PIPROBE_PUBLIC_URL to change that"
            );
        }

        let store = self.database.open().await?;
        store.choose_pi_versions(&self.probing.settings.pi_versions).await?;
        let site = Site::start(store.clone(), self.site, self.database.data_dir()?.join("index"), stop.clone()).await?;
        // However the site ends, the other parts then stop in good order.
        let stop_the_rest = stop.clone().drop_guard();
        let serving = tokio::spawn(site.serve(listener).inspect(|_| drop(stop_the_rest)));
        tracing::info!("Serving the catalog at {local_url}");

        // Reading npm's configuration takes a moment, and the first page need not wait for it.
        let prober = self.probing.settings.prober().await?;
        let crawler = Arc::new(Crawler::new(store.clone(), prober.registries().clone(), self.crawl).await?);
        let crawling = leader::run(&store, "crawl", &stop, || crawler.clone().run(stop.clone()).map(Ok));
        let probing = self.probing.prepare(store.clone(), prober, stop.clone()).await?;
        tokio::join!(crawling, probing, deliver(&store, &stop));
        serving.await??;
        store.close().await
    }
}

/// An address at which a browser on this machine finds the site.
fn local_url(mut address: SocketAddr) -> anyhow::Result<Url> {
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}/").parse()?)
}
