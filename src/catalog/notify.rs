//! Settings for subscriptions, and the leader tasks that deliver them.

use std::sync::Arc;

use anyhow::Context;
use chrono::Utc;
use clap::{ArgAction, builder::BoolishValueParser};
use piprobe_crawler::{
    crawl::Schedule,
    leader,
    notify::{Mailer, Webhooks, deliver},
};
use piprobe_store::Store;
use tokio_util::sync::CancellationToken;
use url::Url;

#[derive(clap::Args)]
#[command(next_help_heading = "Subscriptions")]
pub struct Notify {
    /// smtps://user:password@host or smtp://host:587?tls=required [default: no e-mail]
    #[arg(long, env = "PIPROBE_SMTP_URL", value_name = "URL", hide_env_values = true)]
    smtp_url: Option<String>,
    /// The sender of e-mail, such as "piprobe <news@example.org>"
    #[arg(long, env = "PIPROBE_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// When daily digests go out (cron, UTC)
    #[arg(long, env = "PIPROBE_DIGEST_SCHEDULE", value_name = "CRON", default_value = "0 7 * * *")]
    digest_schedule: Schedule,
    /// Let anyone who can reach the site send webhooks into your own network
    #[arg(long, env = "PIPROBE_ALLOW_PRIVATE_WEBHOOKS", action = ArgAction::SetTrue, value_parser = BoolishValueParser::new())]
    allow_private_webhooks: bool,
}

impl Notify {
    /// What the subscription form may offer.
    pub fn offer(&self) -> piprobe_web::SubscriptionOptions {
        piprobe_web::SubscriptionOptions {
            email: self.smtp_url().is_some(),
            private_webhooks: self.allow_private_webhooks,
        }
    }

    /// Returns the work of delivering until `stop`. `site` is the address that links in messages start with.
    pub fn senders(self, site: &Url) -> anyhow::Result<impl AsyncFnOnce(&Store, &CancellationToken) + use<>> {
        let mailer = self.smtp_url().map(|url| {
            let from =
                self.mail_from.as_deref().context("PIPROBE_SMTP_URL needs PIPROBE_MAIL_FROM, the sender's address")?;
            Mailer::new(url, from, site.clone()).map(Arc::new)
        });
        let (webhooks, mailer) =
            (Arc::new(Webhooks::new(site.clone(), self.allow_private_webhooks)?), mailer.transpose()?);
        Ok(async move |store: &Store, stop: &CancellationToken| {
            let next_digest = || self.digest_schedule.next_after(Utc::now()).unwrap_or_else(Utc::now);
            let mail = async {
                if let Some(mailer) = &mailer {
                    leader::run(store, "mail", stop, || deliver(store, mailer.clone(), next_digest)).await;
                }
            };
            tokio::join!(leader::run(store, "webhooks", stop, || deliver(store, webhooks.clone(), next_digest)), mail);
        })
    }

    fn smtp_url(&self) -> Option<&str> {
        self.smtp_url.as_deref().map(str::trim).filter(|url| !url.is_empty())
    }
}
