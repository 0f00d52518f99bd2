//! Noticing Pi's releases. This request is made often, so it also tells whether the registry is up.

use std::sync::Once;

use piprobe_npm::{PI_PACKAGE, Patience, Request};
use piprobe_shared::{PackageName, Service};
use piprobe_store::{
    Release,
    crawl::{Answer, Listing},
    entity::pi_version,
};
use semver::Version;

use super::{Crawler, fetch};

const ETAG: &str = "pi_etag";

impl Crawler {
    /// Brings the list of Pi's releases up to date. A registry that does not have Pi leaves it as it is.
    pub async fn check_pi_releases(&self) -> anyhow::Result<()> {
        self.record_health(Service::Registry, self.read_pi_releases().await).await.map(drop)
    }

    async fn read_pi_releases(&self) -> anyhow::Result<()> {
        let name: PackageName = PI_PACKAGE.parse()?;
        let etag = self.store.crawl_state::<Option<String>>(ETAG).await?.flatten();
        let conditional = etag.is_some();
        let request = Request { etag, patience: Patience::Brief, ..self.packument_request(&name) };
        let fetched = self.client.call(request, move |reply| fetch::read(&name, reply, false, conditional)).await?;
        let Answer::Published(listing) = fetched.answer else {
            if pi_version::matrix(self.store.db()).await?.is_empty() && fetched.answer != Answer::Unchanged {
                static SAID: Once = Once::new();
                SAID.call_once(|| {
                    tracing::warn!(
                        "the registry has no {PI_PACKAGE}, so nothing is probed until you set PIPROBE_PI_VERSIONS"
                    );
                });
            }
            return Ok(());
        };

        let write = self.store.write().await?;
        write.store_pi_releases(&released(*listing)).await?;
        write.set_crawl_state(ETAG, &fetched.etag).await?;
        write.commit().await
    }
}

/// Without pre-releases. A version above `latest` counts as removed: users do not get it yet, or any more.
fn released(listing: Listing) -> Vec<Release> {
    let latest = Version::parse(&listing.latest.version).ok();
    let keep = |release: Release| {
        let version = Version::parse(&release.version).ok().filter(|version| version.pre.is_empty());
        version.is_some().then(|| Release { removed: release.removed || version > latest, ..release })
    };
    listing.releases.into_iter().filter_map(keep).collect()
}
