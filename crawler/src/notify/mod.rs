//! Delivery of subscriptions, by webhook and by e-mail.
//!
//! A message stays in the outbox until its attempt has been recorded, so a crash repeats it under the
//! same id and never loses it.

mod chat;
mod letter;
mod mail;
mod webhook;

use std::{collections::HashSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
pub use mail::Mailer;
use piprobe_store::{
    Store,
    entity::subscription::Channel,
    subscriptions::{Attempt, Ending, Parcel},
};
use tokio::task::JoinSet;
use url::Url;
pub use webhook::Webhooks;

const IDLE_TICK: Duration = Duration::from_millis(500);
const BUSY_TICK: Duration = Duration::from_millis(50);

/// One way of sending messages.
pub trait Courier: Send + Sync + 'static {
    const CHANNELS: &[Channel];

    /// How many attempts may be open at once.
    fn capacity(&self) -> usize;

    /// Makes one attempt, and says how it ended in words that are fit for the delivery log.
    fn send(&self, parcel: &Parcel) -> impl Future<Output = (Ending, String)> + Send;
}

/// Sends whatever falls due, one message at a time for each subscription. Returns only when the database fails.
pub async fn deliver<C: Courier>(
    store: &Store,
    courier: Arc<C>,
    next_digest: impl Fn() -> DateTime<Utc>,
) -> anyhow::Result<()> {
    let (mut open, mut busy) = (JoinSet::new(), HashSet::new());
    loop {
        let ended = std::iter::from_fn(|| open.try_join_next()).collect::<Result<Vec<Attempt>, _>>()?;
        if !ended.is_empty() {
            store.settle(&ended, next_digest()).await?;
        }
        for attempt in &ended {
            busy.remove(&attempt.parcel.subscription.id);
        }
        store.fan_out(next_digest()).await?;
        let parcels = store.due_parcels(C::CHANNELS, &busy, courier.capacity() - busy.len()).await?;
        if parcels.is_empty() {
            tokio::time::sleep(if busy.is_empty() { IDLE_TICK } else { BUSY_TICK }).await;
        }
        for parcel in parcels {
            busy.insert(parcel.subscription.id);
            let courier = courier.clone();
            open.spawn(async move {
                let (ending, outcome) = courier.send(&parcel).await;
                tracing::debug!(subscription = parcel.subscription.id, ?ending, "Delivery: {outcome}");
                Attempt { parcel, ending, outcome }
            });
        }
    }
}

/// The page that a parcel's secret link opens.
fn secret_link(site: &Url, parcel: &Parcel) -> String {
    format!("{}/subscriptions/{}", site.as_str().trim_end_matches('/'), parcel.token.as_deref().unwrap_or_default())
}
