//! Webhooks, signed to the Standard Webhooks specification (<https://www.standardwebhooks.com>).

use std::{error::Error, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use piprobe_probe::public::PublicResolver;
use piprobe_shared::address;
use piprobe_store::{
    entity::{delivery::Kind, subscription::Channel},
    subscriptions::{DeliveryResult, Notification},
};
use reqwest::{Response, StatusCode, header};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::Semaphore;
use url::Url;

use super::{Sender, chat, secret_link};

const TIMEOUT: Duration = Duration::from_secs(15);
/// How many requests may start together. A request releases its permit after `SLOW_AFTER` and continues,
/// so an endpoint that hangs holds one socket and delays no other.
const MAX_STARTING: usize = 128;
const SLOW_AFTER: Duration = Duration::from_millis(100);
const MAX_OPEN: u64 = 8192;
/// More than an echo of the challenge needs.
const MAX_ANSWER_BYTES: usize = 4096;
const NOT_PUBLIC: &str = "The address is not public";

pub struct Webhooks {
    client: reqwest::Client,
    site: Url,
    allow_private: bool,
    starting: Semaphore,
    capacity: usize,
}

impl Webhooks {
    /// `site` is the catalog's public address. Raises the process's limit on open files as far as it goes.
    pub fn new(site: Url, allow_private: bool) -> anyhow::Result<Self> {
        piprobe_npm::install_tls_provider();
        // A proxy or a redirect would connect to an address that the resolver has not seen.
        let mut client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT)
            .pool_max_idle_per_host(0)
            .user_agent(concat!("piprobe/", env!("CARGO_PKG_VERSION")));
        if !allow_private {
            client = client.dns_resolver(std::sync::Arc::new(PublicResolver));
        }
        // Half of the files are left for pages and probes.
        let capacity = (rlimit::increase_nofile_limit(2 * MAX_OPEN)? / 2).min(MAX_OPEN).try_into()?;
        Ok(Self { client: client.build()?, site, allow_private, starting: Semaphore::new(MAX_STARTING), capacity })
    }

    fn body(&self, notification: &Notification) -> Value {
        let timestamp = notification.deliveries[0].created_at;
        match (*notification.subscription.channel, notification.kind, notification.changes.first()) {
            (Channel::Slack, ..) => chat::slack(&chat::ChatMessage::about(notification, &self.site)),
            (Channel::Discord, ..) => chat::discord(&chat::ChatMessage::about(notification, &self.site)),
            (_, _, Some(row)) => {
                let data = piprobe_store::ChangeItem::new(row, self.site.as_str());
                json!({"type": format!("package.{}", *row.kind), "timestamp": row.created_at, "data": data})
            }
            (_, Kind::Confirmation, _) => {
                let data =
                    json!({"challenge": notification.token, "confirm_url": secret_link(&self.site, notification)});
                json!({"type": "subscription.verify", "timestamp": timestamp, "data": data})
            }
            _ => json!({"type": "subscription.test", "timestamp": timestamp, "data": {}}),
        }
    }

    async fn post(&self, url: Url, notification: &Notification) -> reqwest::Result<(DeliveryResult, String)> {
        let permit = self.starting.acquire().await;
        let (id, timestamp, body) =
            (notification.message_id(), Utc::now().timestamp(), self.body(notification).to_string());
        let signature = sign(notification.subscription.secret.as_deref().unwrap_or_default(), &id, timestamp, &body);
        let request = self
            .client
            .post(url)
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-signature", signature)
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp);
        let mut response = std::pin::pin!(request.body(body).send());
        let early = tokio::time::timeout(SLOW_AFTER, &mut response).await;
        drop(permit);
        let response = match early {
            Ok(response) => response?,
            Err(_) => response.await?,
        };
        let status = response.status();
        let result = match status {
            StatusCode::GONE => DeliveryResult::Gone,
            _ if !status.is_success() => {
                let wait = piprobe_npm::retry_after(response.headers());
                DeliveryResult::Failed { retry_after_secs: wait.and_then(|wait| wait.as_secs().try_into().ok()) }
            }
            _ if notification.kind != Kind::Confirmation => DeliveryResult::Delivered,
            _ if echoes(response, notification.token.as_deref().unwrap_or_default()).await => DeliveryResult::Confirmed,
            _ => return Ok((DeliveryResult::Delivered, format!("HTTP {status}, without the challenge"))),
        };
        let note = if status.is_redirection() { "; redirects are not followed" } else { "" };
        Ok((result, format!("HTTP {status}{note}")))
    }
}

impl Sender for Webhooks {
    const CHANNELS: &[Channel] = &[Channel::Webhook, Channel::Slack, Channel::Discord];

    fn capacity(&self) -> usize {
        self.capacity
    }

    async fn send(&self, notification: &Notification) -> (DeliveryResult, String) {
        let failed = |why: &str| (DeliveryResult::Failed { retry_after_secs: None }, why.to_owned());
        // An IP address in the URL bypasses the resolver, so it is checked here.
        match Url::parse(&notification.subscription.address) {
            Ok(url) if self.allow_private || !address::is_plainly_private(&url) => {
                self.post(url, notification).await.unwrap_or_else(|error| failed(describe(&error)))
            }
            _ => failed(NOT_PUBLIC),
        }
    }
}

/// Replaces reqwest's message, which quotes the secret URL.
fn describe(error: &reqwest::Error) -> &'static str {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let denied = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::PermissionDenied;
    if causes.any(|cause| cause.downcast_ref().is_some_and(denied)) {
        NOT_PUBLIC
    } else if error.is_timeout() {
        "No answer in time"
    } else if error.is_connect() {
        "Could not connect"
    } else {
        "The connection broke"
    }
}

/// Whether the answer is the challenge, bare or as `{"challenge": …}`. A server that mirrors requests is not.
async fn echoes(mut response: Response, challenge: &str) -> bool {
    let mut answer = Vec::new();
    while answer.len() <= MAX_ANSWER_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        answer.extend_from_slice(&chunk);
    }
    let json: Value = serde_json::from_slice(&answer).unwrap_or_default();
    answer.trim_ascii() == challenge.as_bytes() || json == challenge || json["challenge"] == challenge
}

fn sign(secret: &str, id: &str, timestamp: i64, body: &str) -> String {
    let key = STANDARD.decode(secret.trim_start_matches("whsec_")).unwrap_or_default();
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    format!("v1,{}", STANDARD.encode(mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes()))
}
