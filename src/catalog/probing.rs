//! `piprobe worker`, and the part of `serve` that dispatches and runs probes.

use std::time::Duration;

use anyhow::ensure;
use piprobe_crawler::{
    crawl::Schedule,
    leader,
    queue::{JobQueue, Worker, dispatch},
};
use piprobe_probe::Prober;
use piprobe_shared::text;
use piprobe_store::Store;
use tokio_util::sync::CancellationToken;

use super::{
    database::Database,
    process::{Logging, stop_signal},
};
use crate::settings::ProbeSettings;

const TRIM_INTERVAL: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct WorkerCommand {
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    probing: Probing,
    #[command(flatten)]
    logging: Logging,
}

impl WorkerCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        self.logging.start()?;
        let settings = &self.probing.settings;
        ensure!(settings.workers() > 0, "PIPROBE_WORKERS is 0, so this worker would probe nothing");
        let (stop, store, prober) = (stop_signal()?, self.database.open_for_worker().await?, settings.prober().await?);
        prober.check_sandbox().await?;
        if !settings.pi_versions.is_empty() && store.may_write().await? {
            store.choose_pi_versions(&settings.pi_versions).await?;
        }
        let probing = self.probing.prepare(store.clone(), prober, stop).await?;
        probing.await;
        store.close().await
    }
}

#[derive(clap::Args)]
pub struct Probing {
    #[command(flatten)]
    pub settings: ProbeSettings,
    /// Gigabytes of installed packages to keep in the cache
    #[arg(long, env = "PIPROBE_CACHE_LIMIT_GB", value_name = "GB", default_value_t = 10)]
    cache_limit_gb: u32,
    /// When to resolve dependencies again, and probe the packages whose trees have changed (cron, UTC)
    #[arg(long, env = "PIPROBE_DEPENDENCY_SCHEDULE", value_name = "CRON", default_value = "41 2 * * 0")]
    dependency_schedule: Schedule,
}

impl Probing {
    /// Returns the work to do until `stop`: probing, and dispatching when no other process does and the role allows it.
    pub async fn prepare(
        self,
        store: Store,
        prober: Prober,
        stop: CancellationToken,
    ) -> anyhow::Result<impl Future<Output = ()>> {
        let (jobs, may_dispatch, slots) =
            (JobQueue::open(&store).await?, store.may_write().await?, self.settings.workers());
        let name =
            format!("{}-{}-{:x}", hostname::get()?.display(), std::process::id(), chrono::Utc::now().timestamp());
        Ok(async move {
            let dispatching = async {
                if may_dispatch {
                    leader::run(&store, "dispatch", &stop, || dispatch(&jobs, &self.dependency_schedule)).await;
                }
            };
            let working = async {
                if slots > 0 {
                    tracing::info!(worker = name, "Running up to {} at a time", text::count(slots, "probe"));
                    let trimming = stop.run_until_cancelled(trim_cache(&prober, u64::from(self.cache_limit_gb) << 30));
                    tokio::join!(Worker::new(jobs.clone(), prober.clone(), name, slots).run(stop.clone()), trimming);
                }
            };
            tokio::join!(dispatching, working);
        })
    }
}

async fn trim_cache(prober: &Prober, max_bytes: u64) {
    loop {
        if let Err(error) = prober.trim_cache(max_bytes).await {
            tracing::warn!("Cannot trim the cache: {error:#}");
        }
        tokio::time::sleep(TRIM_INTERVAL).await;
    }
}
