//! Delivery of subscriptions, by webhook and by e-mail.
//!
//! A message stays in the outbox until its attempt has been recorded, so a crash repeats it under the
//! same id and never loses it.

mod chat;
mod mail;
mod mail_body;
mod webhook;

use std::{collections::HashSet, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
pub use mail::Mailer;
use piprobe_store::{
    Store,
    entity::subscription::Channel,
    subscriptions::{Attempt, DeliveryResult, Notification},
};
use tokio::task::JoinSet;
use url::Url;
pub use webhook::Webhooks;

const IDLE_TICK: Duration = Duration::from_millis(500);
const BUSY_TICK: Duration = Duration::from_millis(50);

/// One way of sending messages.
pub trait Sender: Send + Sync + 'static {
    const CHANNELS: &[Channel];

    /// How many attempts may be open at once.
    fn capacity(&self) -> usize;

    /// Makes one attempt, and returns its result with a description for the delivery log.
    fn send(&self, notification: &Notification) -> impl Future<Output = (DeliveryResult, String)> + Send;
}

/// Sends whatever falls due, one message at a time for each subscription. Returns only when the database fails.
pub async fn deliver<C: Sender>(
    store: &Store,
    sender: Arc<C>,
    next_digest: impl Fn() -> DateTime<Utc>,
) -> anyhow::Result<()> {
    let (mut open, mut busy) = (JoinSet::new(), HashSet::new());
    loop {
        let ended = std::iter::from_fn(|| open.try_join_next()).collect::<Result<Vec<Attempt>, _>>()?;
        if !ended.is_empty() {
            store.record_attempts(&ended, next_digest()).await?;
        }
        for attempt in &ended {
            busy.remove(&attempt.notification.subscription.id);
        }
        store.fan_out(next_digest()).await?;
        let notifications = store.due_notifications(C::CHANNELS, &busy, sender.capacity() - busy.len()).await?;
        if notifications.is_empty() {
            tokio::time::sleep(if busy.is_empty() { IDLE_TICK } else { BUSY_TICK }).await;
        }
        for notification in notifications {
            busy.insert(notification.subscription.id);
            let sender = sender.clone();
            open.spawn(async move {
                let (result, outcome) = sender.send(&notification).await;
                tracing::debug!(subscription = notification.subscription.id, ?result, "Delivery: {outcome}");
                Attempt { notification, result, outcome }
            });
        }
    }
}

/// The page that a notification's secret link opens.
fn secret_link(site: &Url, notification: &Notification) -> String {
    let token = notification.token.as_deref().unwrap_or_default();
    format!("{}/subscriptions/{token}", site.as_str().trim_end_matches('/'))
}
