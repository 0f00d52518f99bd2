//! Checking a set of packages together, from their stored reports.

mod answer;

use axum::{
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use piprobe_shared::{
    Verdict,
    stack::{Entry, Source, StackFile, export},
};
use piprobe_store::subscriptions::Following;
use serde_json::Value;

use crate::{
    http::{Name, Params, Problem, RequestContext, Result},
    query::{
        pi::newest_first,
        stack::{self, Prediction},
    },
    ui::{Html, Page, each, join, maybe, parts::*, subscribe_button, when},
};

const LEAD: &str = "Two packages that each work can stop Pi from starting. See how yours behave together.";
/// Proxies commonly refuse a longer address.
const MAX_REDIRECT_BYTES: usize = 4000;
const EXAMPLE_FILE: &str = "{ \"packages\": [\"npm:pi-example@1.2.3\"] }";

pub async fn show_stack(context: RequestContext) -> Result<Response> {
    page(&context, from_address(&context.params), context.params.get("pi"), "").await
}

/// Moves to the stack's own address, unless that would lose something that the file said.
pub async fn check_pasted(context: RequestContext, body: Bytes) -> Result<Response> {
    let form = Params::parse(&body);
    let (pasted, pi) = (form.verbatim("file").unwrap_or_default(), form.get("pi"));
    let file = stack::parse_file(pasted.as_bytes());
    if let Ok(file) = &file {
        let has_paths =
            !file.extensions.is_empty() || file.packages.iter().any(|entry| matches!(entry.source, Source::Local(_)));
        let address = stack::link("/stack", &file.packages, pi);
        if !file.packages.is_empty() && file.findings.is_empty() && !has_paths && address.len() <= MAX_REDIRECT_BYTES {
            return Ok(Redirect::to(&address).into_response());
        }
    }
    let mut response = page(&context, file, pi, pasted).await?;
    response.headers_mut().insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    Ok(response)
}

pub async fn export_stack(context: RequestContext, Name(file): Name) -> Result<Response> {
    let (media_type, write): (_, fn(&[Entry]) -> String) = match file.as_str() {
        "settings.json" => ("application/json", export::settings_json),
        "orbi.toml" => ("application/toml", export::orbi_toml),
        _ => return Err(Problem::not_found("A stack can be saved as settings.json or orbi.toml.")),
    };
    let prediction = context.predict(from_address(&context.params)?, context.params.get("pi")).await?;
    let saving = format!("attachment; filename=\"{file}\"");
    Ok(([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &saving)], write(&prediction.pinned))
        .into_response())
}

fn from_address(params: &Params) -> Result<StackFile> {
    let picks = params.all("package").chain(params.all("packages")).flat_map(|pick| match serde_json::from_str(pick) {
        Ok(with_filter @ Value::Object(_)) => vec![with_filter],
        _ => pick.split(',').filter(|name| !name.trim().is_empty()).map(Value::from).collect(),
    });
    stack::parse_picks(picks.collect())
}

async fn page(context: &RequestContext, file: Result<StackFile>, pi: Option<&str>, pasted: &str) -> Result<Response> {
    let (prediction, problem) = match file {
        Ok(file) => (Some(context.predict(file, pi).await?), None),
        Err(problem) => (None, Some(problem)),
    };
    let prediction = prediction.filter(|prediction| !prediction.listed.is_empty() || !pasted.is_empty());
    let listed = prediction.iter().flat_map(|prediction| &prediction.listed);
    let on_npm = listed.filter(|entry| matches!(entry.source, Source::Npm(_)));
    let names: Vec<_> = on_npm.map(|entry| entry.source.name().to_owned()).collect();
    let follow = (!names.is_empty()).then_some(Following::Packages(names));
    let pi_field = pi_field(context, prediction.as_ref());
    let body = [
        page_heading("Check a stack", LEAD, maybe(follow.as_ref(), subscribe_button)),
        maybe(problem.as_ref(), |problem| notice("bad", "That cannot be read", paragraph(&problem.detail))),
        pick_form(prediction.as_ref(), pi_field.clone()),
        maybe(prediction.as_ref(), |prediction| answer::answer(context, prediction, pi)),
        // A file may hold more than packages, so it is shown again only when it has an error to fix.
        section("paste", "Or paste a file", paste_form(if problem.is_some() { pasted } else { "" }, pi_field)),
    ];
    let report = prediction.as_ref().map(|prediction| &prediction.report);
    let is_waiting = pasted.is_empty() && report.is_some_and(|report| report.verdict == Verdict::Pending);
    let page = Page::new("Check a stack", report.map_or(LEAD, |report| &report.summary), join(body));
    let page = Page { follow, is_waiting, is_unlisted: report.is_some(), ..page };
    Ok((problem.map_or(StatusCode::OK, |problem| problem.status), page.respond(context)).into_response())
}

fn pi_field(context: &RequestContext, prediction: Option<&Prediction>) -> Html {
    let snapshot = context.app.catalog.snapshot();
    let chosen = prediction.map(|prediction| &prediction.report.pi_version);
    maybe(snapshot.pi_versions.first(), |headline| {
        select("On Pi", "pi", newest_first(snapshot.pi_versions.iter().chain(chosen)), chosen.unwrap_or(headline))
    })
}

fn pick_form(prediction: Option<&Prediction>, pi_field: Html) -> Html {
    let listed = prediction.iter().flat_map(|prediction| &prediction.listed);
    let kept = listed.filter(|entry| !matches!(entry.source, Source::Local(_)));
    markup! {
        <form class="inline-form narrow" action="/stack">
            {each(kept, |entry| hidden("package", &stack::pick(entry)))}
            {package_field("Add a package, in load order", "package")}
            {pi_field}
            <button class="primary">"Check"</button>
        </form>
    }
}

fn paste_form(pasted: &str, pi_field: Html) -> Html {
    // A browser drops the first line break of a text area.
    let pasted = when(!pasted.is_empty(), || Html::text(&format!("\n{pasted}")));
    markup! {
        <form class="stack narrow" method="post" action="/stack">
            <label class="field">
                "settings.json, orbi.toml or a list of names. Only its packages are read, and the file is not kept."
                <textarea name="file" rows="8" required spellcheck="false" placeholder=EXAMPLE_FILE>{pasted}</textarea>
            </label>
            <div class="inline-form">{pi_field}<button class="primary">"Check the file"</button></div>
        </form>
    }
}
