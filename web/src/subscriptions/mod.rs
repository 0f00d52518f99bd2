//! Subscribing by webhook or e-mail, and managing a subscription.
//!
//! No answer holds an address or an endpoint, and opening a link changes nothing: every action is a POST.

mod api;
mod destination;
mod form;
mod manage;

use axum::{
    http::{HeaderValue, StatusCode, header},
    middleware::map_response,
    response::Response,
    routing::get,
};

use piprobe_store::{
    entity::subscription::Channel,
    subscriptions::{Access, Created, NewSubscription},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    feeds::ChangeSelection,
    http::{Problem, RequestContext, Result},
};

pub fn routes() -> OpenApiRouter<App> {
    let unstored = async |mut response: Response| {
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    };
    OpenApiRouter::new()
        .routes(routes!(api::create_subscription))
        .routes(routes!(api::get_subscription, api::delete_subscription))
        .routes(routes!(api::test_subscription))
        .route("/subscribe", get(form::show_form).post(form::submit_form))
        .route("/subscriptions/{token}", get(manage::show_subscription).post(manage::change_subscription))
        .route("/subscriptions/{token}/unsubscribe", get(manage::ask_to_unsubscribe).post(manage::unsubscribe))
        .layer(map_response(unstored))
}

/// What only the creator of a webhook is told, and only once.
struct Keys {
    manage_url: String,
    secret: String,
}

impl RequestContext {
    /// Gives no keys for e-mail, whose links go to the mailbox.
    async fn subscribe(
        &self,
        channel: Channel,
        address: &str,
        selection: &ChangeSelection,
        daily: bool,
    ) -> Result<Option<Keys>> {
        let destination = destination::check(channel, address, self.app.settings.subscriptions)?;
        if daily && channel != Channel::Email {
            return Err(Problem::bad_request("A daily digest is for e-mail only."));
        }
        if let Some(limiter) = &self.app.limits.subscriptions {
            limiter.check(self.client)?;
        }
        let new = NewSubscription {
            channel,
            address: destination.address,
            recipient: destination.recipient,
            following: selection.following(),
            regressions_only: selection.regressions_only,
            daily,
        };
        match self.app.store.subscribe(new).await? {
            Created::Email => Ok(None),
            Created::Webhook { token, secret } => {
                Ok(Some(Keys { manage_url: format!("{}/subscriptions/{token}", self.origin), secret }))
            }
            Created::HostBusy => Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "That host has been sent too many requests to confirm. Try again in an hour.",
            )),
        }
    }

    /// Followed packages that the catalog does not have, and so sends nothing about. Most are misspelled.
    fn not_in_catalog(&self, selection: &ChangeSelection) -> Vec<String> {
        let snapshot = self.app.catalog.snapshot();
        selection.packages.iter().filter(|name| snapshot.named(name).is_none()).cloned().collect()
    }

    async fn access(&self, token: &str) -> Result<Access> {
        self.app.store.access(token).await?.ok_or_else(no_such_link)
    }

    async fn access_to_manage(&self, token: &str) -> Result<Access> {
        Some(self.access(token).await?).filter(Access::may_manage).ok_or_else(no_such_link)
    }

    async fn send_test(&self, access: &Access) -> Result<()> {
        if !access.is_active() {
            return Err(Problem::conflict("Only a subscription that is confirmed, and not paused, can be tested."));
        }
        let refusal =
            || Problem::new(StatusCode::TOO_MANY_REQUESTS, "It has had too many tests. Try again in an hour.");
        self.app.store.send_test(access).await?.then_some(()).ok_or_else(refusal)
    }
}

fn no_such_link() -> Problem {
    Problem::not_found("This link opens no subscription. It may have been deleted, or never confirmed.")
}
