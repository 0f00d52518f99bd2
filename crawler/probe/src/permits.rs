//! Sharing the workers among probes. One whose Pi only waits, as for a timer that never ends, lets another compute.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::sandbox::protocol::Status;

/// Sandboxes for each worker, waiting ones included. This is what bounds memory.
pub const PROBES_PER_WORKER: usize = 2;
/// Longer than the pauses between the steps of a run.
const IDLE_MS: u64 = 200;

pub struct Permits {
    sandboxes: Arc<Semaphore>,
    workers: Arc<Semaphore>,
}

/// One probe's room for a sandbox, and its worker while it has one.
pub struct Permit {
    workers: Arc<Semaphore>,
    worker: Mutex<Option<OwnedSemaphorePermit>>,
    _sandbox: OwnedSemaphorePermit,
}

impl Permits {
    pub fn new(workers: usize) -> Self {
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        Self { sandboxes: semaphore(workers * PROBES_PER_WORKER), workers: semaphore(workers) }
    }

    pub async fn wait(&self) -> anyhow::Result<Arc<Permit>> {
        let sandbox = self.sandboxes.clone().acquire_owned().await?;
        let permit = Permit { workers: self.workers.clone(), worker: Mutex::default(), _sandbox: sandbox };
        permit.resume().await?;
        Ok(Arc::new(permit))
    }
}

impl Permit {
    fn replace(&self, worker: Option<OwnedSemaphorePermit>) -> Option<OwnedSemaphorePermit> {
        std::mem::replace(&mut self.worker.lock().expect("nothing panics while holding it"), worker)
    }

    /// Waits for a worker, if this probe has lent its own.
    pub async fn resume(&self) -> anyhow::Result<()> {
        let worker = match self.replace(None) {
            Some(worker) => worker,
            None => self.workers.clone().acquire_owned().await?,
        };
        self.replace(Some(worker));
        Ok(())
    }

    /// Gives up the worker each time that the sandbox falls idle.
    pub async fn lend_when_idle(self: Arc<Self>, mut status: watch::Receiver<Status>) {
        while status.wait_for(|status| status.idle_ms >= IDLE_MS).await.is_ok() {
            self.replace(None);
            if status.wait_for(|status| status.idle_ms < IDLE_MS).await.is_err() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn an_idle_probe_lets_one_more_in_and_then_waits_for_its_worker() {
        let permits = Permits::new(1);
        let first = permits.wait().await.unwrap();
        assert!(permits.wait().now_or_never().is_none());

        let idle = || watch::channel(Status { idle_ms: IDLE_MS, ..Status::default() }).1;
        first.clone().lend_when_idle(idle()).await;
        let second = permits.wait().await.unwrap();
        assert!(first.resume().now_or_never().is_none());

        second.clone().lend_when_idle(idle()).await;
        assert!(permits.wait().now_or_never().is_none());
        assert!(first.resume().now_or_never().is_some());
    }
}
