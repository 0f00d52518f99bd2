//! Subscriptions in the JSON API.

use axum::{Json, body::Bytes, http::StatusCode};
use chrono::{DateTime, Utc};
use piprobe_shared::UseCase;
use piprobe_store::{
    entity::{
        delivery,
        subscription::{self, Channel},
    },
    subscriptions::Following,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    feeds::ChangeSelection,
    http::{Name, RequestContext, Result, json_body},
};

/// With neither `packages` nor `use_case`, it follows everything.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SubscriptionRequest {
    channel: Channel,
    /// The webhook's URL, or the e-mail address.
    #[schema(example = "https://hooks.example/piprobe")]
    address: String,
    /// One package, or the members of a stack.
    #[serde(default)]
    packages: Vec<String>,
    use_case: Option<UseCase>,
    #[serde(default)]
    regressions_only: bool,
    /// For e-mail: one digest a day.
    #[serde(default)]
    daily: bool,
}

#[derive(Serialize, ToSchema)]
pub struct SubscriptionReceipt {
    /// The secret link to the subscription. Its last part is the `token`. Null for e-mail, which is sent its own.
    manage_url: Option<String>,
    /// The key for checking `webhook-signature`. It is not shown again. Null for e-mail.
    secret: Option<String>,
    /// Names that the catalog does not know. Check their spelling, or ask for them.
    not_in_catalog: Vec<String>,
}

/// Subscribe by webhook or e-mail
///
/// Nothing but a request to confirm is sent until that is answered. A `webhook` gets a `subscription.verify` event, and
/// confirms by answering with its `data.challenge`. The other channels get a link for a person to open.
#[utoipa::path(post, path = "/api/v1/subscriptions", tag = "Changes", request_body = SubscriptionRequest,
    responses((status = 202, description = "A request to confirm is on its way.", body = SubscriptionReceipt),
        (status = 409, description = "This catalog sends no e-mail.")))]
pub async fn create_subscription(
    context: RequestContext,
    body: Bytes,
) -> Result<(StatusCode, Json<SubscriptionReceipt>)> {
    let request: SubscriptionRequest = json_body(&body)?;
    let selection =
        ChangeSelection::new(request.packages.iter().map(String::as_str), request.use_case, request.regressions_only)?
            .for_subscription()?;
    let keys = context.subscribe(request.channel, &request.address, &selection, request.daily).await?;
    let (manage_url, secret) = keys.map(|keys| (keys.manage_url, keys.secret)).unzip();
    let not_in_catalog = context.not_in_catalog(&selection);
    Ok((StatusCode::ACCEPTED, Json(SubscriptionReceipt { manage_url, secret, not_in_catalog })))
}

#[derive(Serialize, ToSchema)]
pub struct Subscription {
    channel: Channel,
    #[schema(inline)]
    state: subscription::State,
    packages: Vec<String>,
    use_case: Option<UseCase>,
    regressions_only: bool,
    daily: bool,
    next_attempt_at: Option<DateTime<Utc>>,
    /// The latest, newest first.
    deliveries: Vec<Delivery>,
}

#[derive(Serialize, ToSchema)]
struct Delivery {
    #[schema(inline)]
    kind: delivery::Kind,
    change_id: Option<i64>,
    #[schema(inline)]
    state: delivery::State,
    attempts: i32,
    /// How the last attempt ended.
    outcome: Option<String>,
    created_at: DateTime<Utc>,
    attempted_at: Option<DateTime<Utc>>,
}

/// Get a subscription and its delivery log
#[utoipa::path(get, path = "/api/v1/subscriptions/{token}", tag = "Changes", params(("token" = String, Path)),
    responses((status = 200, description = "All but its address and secret.", body = Subscription), (status = 404, description = "No such token.")))]
pub async fn get_subscription(context: RequestContext, Name(token): Name) -> Result<Json<Subscription>> {
    let access = context.access_to_manage(&token).await?;
    let deliveries = context.app.store.delivery_log(&access).await?.into_iter().map(|(row, _)| Delivery {
        kind: *row.kind,
        change_id: row.change_id,
        state: *row.state,
        attempts: row.attempts,
        outcome: row.outcome,
        created_at: row.created_at,
        attempted_at: row.attempted_at,
    });
    let row = access.subscription;
    let (packages, use_case) = match row.following.0 {
        Following::Everything => (Vec::new(), None),
        Following::UseCase(use_case) => (Vec::new(), Some(use_case)),
        Following::Packages(names) => (names, None),
    };
    Ok(Json(Subscription {
        channel: *row.channel,
        state: *row.state,
        packages,
        use_case,
        regressions_only: row.regressions_only,
        daily: row.daily,
        next_attempt_at: row.due_at,
        deliveries: deliveries.collect(),
    }))
}

/// Delete a subscription
#[utoipa::path(delete, path = "/api/v1/subscriptions/{token}", tag = "Changes", params(("token" = String, Path)),
    responses((status = 204, description = "Its address is forgotten."), (status = 404, description = "No such token.")))]
pub async fn delete_subscription(context: RequestContext, Name(token): Name) -> Result<StatusCode> {
    context.app.store.unsubscribe(&context.access_to_manage(&token).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a test message
#[utoipa::path(post, path = "/api/v1/subscriptions/{token}/test", tag = "Changes", params(("token" = String, Path)), responses(
    (status = 202, description = "It is on its way, and will show in the delivery log."),
    (status = 404, description = "No such token."),
    (status = 409, description = "The subscription is unconfirmed or paused."),
))]
pub async fn test_subscription(context: RequestContext, Name(token): Name) -> Result<StatusCode> {
    context.send_test(&context.access_to_manage(&token).await?).await?;
    Ok(StatusCode::ACCEPTED)
}
