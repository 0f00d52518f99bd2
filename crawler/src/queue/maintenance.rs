//! Slow, scheduled work beside the dispatcher: rechecking outdated observations and dependency trees, and trimming the database.

use std::time::Duration;

use chrono::Utc;
use piprobe_judge::observation::FORMAT;
use piprobe_store::entity::probe::Reason;

use super::JobQueue;
use crate::crawl::Schedule;

const TICK: Duration = Duration::from_secs(1);

pub(super) async fn run(jobs: &JobQueue, dependencies: &Schedule) -> anyhow::Result<()> {
    let store = jobs.store();
    let trimming: Schedule = "@daily".parse().map_err(anyhow::Error::msg)?;
    store.owe_outdated(FORMAT).await?;
    loop {
        // A new catalog has nothing to recheck, so its first run only records the time.
        let run = store.claim_scheduled_run("dependencies", |last| dependencies.is_due(last)).await?;
        if run.is_some_and(|run| run.previous.is_some()) {
            let write = store.write().await?;
            let packages = write.owe_all(Reason::Recheck).await?;
            write.commit().await?;
            tracing::info!(packages, "Resolving dependencies again");
        }
        if store.claim_scheduled_run("trim", |last| trimming.is_due(last)).await?.is_some() {
            store.trim(Utc::now()).await?;
            jobs.delete_old_consumers().await?;
        }
        tokio::time::sleep(TICK).await;
    }
}
