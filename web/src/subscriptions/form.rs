//! The page on which people subscribe.

use axum::{
    body::Bytes,
    response::{IntoResponse, Response},
};
use piprobe_shared::text;
use piprobe_store::entity::subscription::Channel;

use super::Keys;
use crate::{
    feeds::ChangeSelection,
    http::{Params, Problem, RequestContext, Result},
    ui::{Html, Page, each, join, maybe, parts::*, when},
};

const HOOKS: [(Channel, &str); 3] =
    [(Channel::Webhook, "Signed JSON"), (Channel::Slack, "Slack"), (Channel::Discord, "Discord")];

pub async fn show_form(context: RequestContext) -> Result<Response> {
    Ok(form_page(&context, &ChangeSelection::from_params(&context.params)?.for_subscription()?, &context.params, None))
}

pub async fn submit_form(context: RequestContext, body: Bytes) -> Result<Response> {
    let form = Params::parse(&body);
    let selection = ChangeSelection::from_params(&form)?.for_subscription()?;
    let channel = form.keyword("channel")?.ok_or_else(|| Problem::bad_request("Choose a webhook or e-mail."))?;
    let address = form.get("address").unwrap_or_default();
    let next_steps = match context.subscribe(channel, address, &selection, form.flag("daily")?).await {
        Ok(Some(keys)) => webhook_steps(channel, &keys),
        Ok(None) => paragraph(
            "Open the link in the message that we are sending to that address. Nothing else is sent until you do.",
        ),
        Err(problem) => {
            return Ok((problem.status, form_page(&context, &selection, &form, Some(&problem))).into_response());
        }
    };
    Ok(short_page(&context, "One step left", "", next_steps))
}

pub fn short_page(context: &RequestContext, title: &str, lead: &str, body: Html) -> Response {
    let body = markup! { <div class="narrow stack">{page_heading(title, lead, Html::default())}{body}</div> };
    Page { is_unlisted: true, ..Page::new(title, "", body) }.respond(context)
}

fn checkbox(name: &str, label: &str, checked: bool) -> Html {
    markup! { <label class="check"><input type="checkbox" name=name value="true" checked=checked /><span>{label}</span></label> }
}

pub fn options(regressions_only: bool, daily: Option<bool>) -> Html {
    let daily = maybe(daily, |daily| checkbox("daily", "One digest a day", daily));
    join([checkbox("regressions_only", "Regressions only", regressions_only), daily])
}

/// `typed` is what the visitor has just sent, which the form shows again after an error.
fn form_page(
    context: &RequestContext,
    selection: &ChangeSelection,
    typed: &Params,
    problem: Option<&Problem>,
) -> Response {
    let following = selection.following();
    let lead = format!("Hear about changes to {} before you upgrade. No account is needed.", following.label());

    let subject = each(&selection.packages, |name| hidden("package", name));
    let subject = join([subject, hidden("use_case", selection.use_case.map_or("", Into::into))]);
    let chosen = typed.keyword::<Channel>("channel").ok().flatten().filter(|_| problem.is_some());
    let address_for =
        |email: bool| typed.get("address").filter(|_| chosen.is_some_and(|it| (it == Channel::Email) == email));

    let email = when(context.app.settings.subscriptions.email, || {
        markup! {
            <form class="panel stack" method="post" action="/subscribe">
                <h2>"E-mail"</h2>
                {subject.clone()}
                {hidden("channel", "email")}
                <label class="field">"E-mail address"<input type="email" name="address" required autocomplete="email" value=address_for(true) /></label>
                {options(selection.regressions_only, typed.flag("daily").ok())}
                <div class="cluster"><button class="primary">"Subscribe by e-mail"</button></div>
            </form>
        }
    });
    let formats = each(HOOKS, |(channel, label)| {
        markup! { <option value=channel.to_string() selected={chosen == Some(channel)}>{label}</option> }
    });
    let feed = |label: &str, regressions_only| {
        let path = ChangeSelection { regressions_only, ..selection.clone() }.link("/feeds/changes.atom");
        markup! { {link(&path, label)}{snippet("the feed's address", &format!("{}{path}", context.origin))} }
    };
    let unknown = context.not_in_catalog(selection);
    let unknown = when(!unknown.is_empty(), || {
        let advice = markup! { <p>"Check the spelling, or "{link("/request", "ask for the package")}". Until then there is nothing to hear."</p> };
        notice("warn", &format!("Not in the catalog: {}", text::list(&unknown, 5)), advice)
    });
    let body = markup! {
        <div class="narrow stack">
            {page_heading("Subscribe", &lead, Html::default())}
            {maybe(problem, |problem| notice("bad", "Not subscribed", paragraph(&problem.detail)))}
            {unknown}
            {email}
            <form class="panel stack" method="post" action="/subscribe">
                <h2>"Webhook"</h2>
                {subject}
                <div class="inline-form">
                    <label class="field grow">"URL"<input type="url" name="address" required autocomplete="off" placeholder="https://" value=address_for(false) /></label>
                    <label class="field">"Format"<select name="channel">{formats}</select></label>
                </div>
                {options(selection.regressions_only, None)}
                <div class="cluster"><button class="primary">"Add the webhook"</button></div>
            </form>
            <section class="panel stack"><h2>"Atom"</h2>{feed("All changes", false)}{feed("Regressions only", true)}</section>
            {note("A regression is a worse verdict or outcome, a lost tool, a jump in tokens, or a new host, install script, warning or secret read. It is announced only after a second probe has shown it.")}
        </div>
    };
    Page { follow: Some(following), is_unlisted: true, ..Page::new("Subscribe", &lead, body) }.respond(context)
}

fn webhook_steps(channel: Channel, keys: &Keys) -> Html {
    let signed = when(channel == Channel::Webhook, || {
        let about = "Requests are signed with this secret, as the Standard Webhooks specification describes. It is not shown again.";
        join([paragraph(about), snippet("the signing secret", &keys.secret)])
    });
    let step = match channel {
        Channel::Webhook => {
            "We are sending your endpoint a subscription.verify event. It confirms by answering with the value of data.challenge, or you can open data.confirm_url."
        }
        _ => "We are posting a link in the channel. Open it, and confirm.",
    };
    markup! {
        {paragraph(step)}
        {signed}
        {paragraph("Keep this link. It is the only way to test, change or delete the subscription.")}
        {snippet("the link", &keys.manage_url)}
        {cluster([button_link(&keys.manage_url, "Open the subscription")])}
    }
}
