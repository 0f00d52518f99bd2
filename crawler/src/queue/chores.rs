//! Slow, scheduled work beside the dispatcher: rechecking dependency trees, and trimming the database.

use std::time::Duration;

use chrono::Utc;
use piprobe_store::entity::probe::Reason;

use super::Jobs;
use crate::crawl::Schedule;

const TICK: Duration = Duration::from_secs(1);

pub(super) async fn run(jobs: &Jobs, dependencies: &Schedule) -> anyhow::Result<()> {
    let store = jobs.store();
    let trimming: Schedule = "@daily".parse().map_err(anyhow::Error::msg)?;
    loop {
        // The first turn of a new catalog only starts the clock.
        let turn = store.take_turn("dependencies", |last| dependencies.is_due(last)).await?;
        if turn.is_some_and(|turn| turn.previous.is_some()) {
            let write = store.write().await?;
            let packages = write.owe_all(Reason::Recheck).await?;
            write.commit().await?;
            tracing::info!(packages, "Resolving dependencies again");
        }
        if store.take_turn("trim", |last| trimming.is_due(last)).await?.is_some() {
            store.trim(Utc::now()).await?;
            jobs.forget_consumers().await?;
        }
        tokio::time::sleep(TICK).await;
    }
}
