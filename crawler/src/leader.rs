//! Leader tasks: background work that one process of a catalog runs at a time, and restarts after a failure.

use std::time::Duration;

use piprobe_store::Store;
use tokio_util::sync::CancellationToken;

/// How soon a process takes over from one that has died.
const TAKEOVER: Duration = Duration::from_secs(1);
/// The pause after a failure, such as a database that is restarting.
const AFTER_FAILURE: Duration = Duration::from_secs(3);

/// Runs `work` whenever this process holds the lease named `task`, until `stop`.
///
/// `work` is dropped when the lease is lost, and started again when it fails or panics.
pub async fn run<F>(store: &Store, task: &str, stop: &CancellationToken, work: impl Fn() -> F)
where
    F: Future<Output = anyhow::Result<()>>,
{
    let attempt = || async {
        let Some(mut lease) = store.try_lease(task).await? else { return Ok(()) };
        tracing::debug!(task, "Took the lease");
        tokio::select! {
            result = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(work())) => {
                result.unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked")))
            }
            () = lease.lost() => Err(anyhow::anyhow!("the connection to the database was lost")),
        }
    };
    while let Some(result) = stop.run_until_cancelled(attempt()).await {
        if let Err(error) = &result {
            tracing::warn!(task, "Background work stopped and will start again: {error:#}");
        }
        stop.run_until_cancelled(tokio::time::sleep(if result.is_ok() { TAKEOVER } else { AFTER_FAILURE })).await;
    }
}
