//! The pages behind a secret link.

use axum::{
    body::Bytes,
    response::{IntoResponse, Redirect, Response},
};
use piprobe_store::{
    entity::{
        change,
        delivery::{self, Kind},
        subscription::{Channel, State},
    },
    subscriptions::Access,
};

use super::form::{options, short_page};
use crate::{
    http::{Name, Params, Problem, RequestContext, Result},
    ui::{Html, Page, join, maybe, parts::*, when},
};

pub async fn show_subscription(context: RequestContext, Name(token): Name) -> Result<Response> {
    let access = context.access(&token).await?;
    let (row, path) = (&access.subscription, format!("/subscriptions/{token}"));
    let what = if row.regressions_only { "Regressions in" } else { "Changes to" };
    let lead = format!("{what} {}, {}.", row.following.label(), route(*row.channel));
    let action = |name: &str, label: &str, class: &str| {
        markup! { <form method="post" action=path.as_str()><button class=class name="action" value=name>{label}</button></form> }
    };
    if access.may_confirm() {
        let body = [
            note("If you did not ask for this, close the page. Nothing more will be sent."),
            action("confirm", "Confirm", "primary"),
        ];
        return Ok(short_page(&context, "Confirm the subscription", &lead, join(body)));
    }
    if !access.may_manage() {
        let body = note("Whoever added the webhook has the link that changes or deletes it.");
        return Ok(short_page(&context, "Confirmed", &lead, body));
    }
    let log = context.app.store.delivery_log(&access).await?;
    let is_waiting = log.first().is_some_and(|(row, _)| *row.kind != Kind::Change && row.attempts == 0);
    let retry = row
        .due_at
        .filter(|_| row.failures > 0)
        .map(|at| format!("The last attempt failed. The next is at {} UTC.", at.format("%Y-%m-%d %H:%M")));
    let (tone, state, explanation) = match *row.state {
        State::Active => ("good", "Active", retry.as_deref().unwrap_or_default()),
        State::Unconfirmed => (
            "warn",
            "Not confirmed yet",
            "The log below shows what became of the request to confirm. After three days the subscription is deleted.",
        ),
        State::Paused => (
            "bad",
            "Paused",
            "Deliveries kept failing. What was waiting then is sent when you resume; later changes are in the feed.",
        ),
    };
    let actions = [
        when(access.is_active(), || action("test", "Send a test", "")),
        when(*row.state == State::Paused, || action("resume", "Resume", "primary")),
        button_link(&format!("{path}/unsubscribe"), "Unsubscribe"),
    ];
    let log =
        table("Deliveries", &["Message", "State", "#Attempts", "Last attempt", "Result"], log.iter().map(log_row));
    let body = markup! {
        <div class="stack">
            {page_heading("Your subscription", &lead, join(actions))}
            {notice(tone, state, paragraph(explanation))}
            <form class="panel stack" method="post" action=path.as_str()>
                {options(row.regressions_only, (*row.channel == Channel::Email).then_some(row.daily))}
                <div class="cluster"><button name="action" value="save">"Save"</button></div>
            </form>
            {section("deliveries", "Deliveries", log)}
        </div>
    };
    Ok(Page { is_waiting, is_unlisted: true, ..Page::new("Your subscription", "", body) }.respond(&context))
}

pub async fn change_subscription(context: RequestContext, Name(token): Name, body: Bytes) -> Result<Response> {
    let (access, form, store) = (context.access(&token).await?, Params::parse(&body), &context.app.store);
    match form.get("action") {
        Some("confirm") if access.may_confirm() => store.confirm(&access).await?,
        // The button was clicked twice.
        Some("confirm") if access.is_active() => {}
        Some("save") if access.may_manage() => {
            store.set_options(&access, form.flag("regressions_only")?, form.flag("daily")?).await?
        }
        Some("resume") if access.may_manage() => store.resume(&access).await?,
        Some("test") if access.may_manage() => context.send_test(&access).await?,
        _ => return Err(Problem::bad_request("This link cannot do that.")),
    }
    Ok(Redirect::to(&format!("/subscriptions/{token}")).into_response())
}

pub async fn ask_to_unsubscribe(context: RequestContext, Name(token): Name) -> Result<Response> {
    let Access { subscription, .. } = context.access_to_manage(&token).await?;
    let lead =
        format!("Stop hearing about changes to {} {}.", subscription.following.label(), route(*subscription.channel));
    let form = markup! { <form method="post" action=context.path.as_str()><button class="primary">"Unsubscribe"</button></form> };
    Ok(short_page(&context, "Unsubscribe", &lead, form))
}

/// Also the target of a mail program's one-click request (RFC 8058), which must not be redirected and may be repeated.
pub async fn unsubscribe(context: RequestContext, Name(token): Name) -> Result<Response> {
    let lead = match context.app.store.access(&token).await? {
        Some(access) if !access.may_manage() => return Err(super::no_such_link()),
        Some(access) => {
            context.app.store.unsubscribe(&access).await.map(|()| "The subscription and its address are deleted.")?
        }
        None => "This link opens no subscription. If messages still come, use the link in the latest one.",
    };
    Ok(short_page(&context, "Unsubscribed", lead, Html::default()))
}

fn route(channel: Channel) -> &'static str {
    match channel {
        Channel::Webhook => "by webhook",
        Channel::Slack => "in Slack",
        Channel::Discord => "in Discord",
        Channel::Email => "by e-mail",
    }
}

fn log_row((row, change): &(delivery::Model, Option<change::Model>)) -> [Html; 5] {
    let message = match (*row.kind, change) {
        (_, Some(row)) => link(&row.change.link(""), &row.change.title()),
        (Kind::Confirmation, _) => Html::text("Request to confirm"),
        _ => Html::text("Test"),
    };
    let state = match *row.state {
        delivery::State::Pending => badge("waiting", "Waiting"),
        delivery::State::Sent => badge("good", "Sent"),
        delivery::State::Failed => badge("bad", "Failed"),
    };
    let attempts = Html::text(&row.attempts.to_string());
    [message, state, attempts, maybe(row.attempted_at, time), maybe(row.outcome.as_deref(), Html::text)]
}
