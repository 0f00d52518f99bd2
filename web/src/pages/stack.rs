//! Checking a set of packages together, from their stored reports.

use axum::{
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use piprobe_shared::{
    Verdict,
    stack::{Entry, Source, StackFile, StackReport, export},
    text,
};
use serde_json::Value;

use crate::{
    http::{Name, Params, Problem, Result, Visit},
    query::stack::{self, Prediction},
    ui::{Follow, Html, Page, each, format, lists, maybe, parts::*, when},
};

const LEAD: &str = "Two packages that each work can stop Pi from starting. See how yours behave together.";
/// Proxies commonly refuse a longer address.
const MAX_REDIRECT_BYTES: usize = 4000;
const EXAMPLE_FILE: &str = "{ \"packages\": [\"npm:pi-example@1.2.3\"] }";

pub async fn show_stack(visit: Visit) -> Result<Response> {
    answer(&visit, from_address(&visit.params), visit.params.get("pi"), "").await
}

/// Moves to the stack's own address, unless that would lose something that the file said.
pub async fn check_pasted(visit: Visit, body: Bytes) -> Result<Response> {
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
    let mut response = answer(&visit, file, pi, pasted).await?;
    response.headers_mut().insert(header::CACHE_CONTROL, header::HeaderValue::from_static("no-store"));
    Ok(response)
}

pub async fn export_stack(visit: Visit, Name(file): Name) -> Result<Response> {
    let (media_type, write): (_, fn(&[Entry]) -> String) = match file.as_str() {
        "settings.json" => ("application/json", export::settings_json),
        "orbi.toml" => ("application/toml", export::orbi_toml),
        _ => return Err(Problem::not_found("A stack can be saved as settings.json or orbi.toml.")),
    };
    let prediction = visit.predict(from_address(&visit.params)?, visit.params.get("pi")).await?;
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

async fn answer(visit: &Visit, file: Result<StackFile>, pi: Option<&str>, pasted: &str) -> Result<Response> {
    let (prediction, problem) = match file {
        Ok(file) => (Some(visit.predict(file, pi).await?), None),
        Err(problem) => (None, Some(problem)),
    };
    let prediction = prediction.filter(|prediction| !prediction.listed.is_empty() || !pasted.is_empty());
    let names = prediction
        .iter()
        .flat_map(|prediction| &prediction.listed)
        .filter(|entry| matches!(entry.source, Source::Npm(_)));
    let names: Vec<_> = names.map(|entry| entry.source.name().to_owned()).collect();
    let follow = (!names.is_empty()).then_some(Follow::Packages(names));
    let body = [
        page_heading("Check a stack", LEAD, maybe(follow.as_ref(), Follow::control)),
        maybe(problem.as_ref(), |problem| notice("bad", "That cannot be read", paragraph(&problem.detail))),
        maybe(prediction.as_ref(), |prediction| result(visit, prediction, pi)),
        section("edit", if prediction.is_some() { "Change the stack" } else { "Your packages" }, {
            // A file may hold more than packages, so it is shown again only for mending.
            forms(visit, prediction.as_ref(), pi, if problem.is_some() { pasted } else { "" })
        }),
    ];
    let page = Page {
        title: "Check a stack".to_owned(),
        description: prediction.as_ref().map_or(LEAD, |prediction| &prediction.report.summary).to_owned(),
        body: body.into_iter().collect(),
        follow,
        is_waiting: pasted.is_empty()
            && prediction.as_ref().is_some_and(|prediction| prediction.report.verdict == Verdict::Pending),
        is_unlisted: prediction.is_some(),
        ..Page::default()
    };
    Ok((problem.map_or(StatusCode::OK, |problem| problem.status), page.respond(visit)).into_response())
}

fn forms(visit: &Visit, prediction: Option<&Prediction>, pi: Option<&str>, pasted: &str) -> Html {
    let shelf = visit.app.catalog.shelf();
    let kept = prediction
        .iter()
        .flat_map(|prediction| &prediction.listed)
        .filter(|entry| !matches!(entry.source, Source::Local(_)));
    let versions = crate::query::pi::newest_first(
        shelf.pi_versions.iter().chain(prediction.map(|prediction| &prediction.report.pi_version)),
    );
    let pi_field = when(shelf.headline_pi().is_some(), || {
        select("On Pi", "pi", versions, pi.or(shelf.headline_pi()).unwrap_or_default())
    });
    markup! {
        <div class="halves">
            <form class="panel stack" action="/stack">
                {heading("Pick packages")}
                {note("Add them in the order in which Pi should load them.")}
                {each(kept, |entry| hidden("package", &stack::pick(entry)))}
                <div class="inline-form">{package_field("Add a package", "package")}{pi_field.clone()}<button class="primary">"Check"</button></div>
            </form>
            <form class="panel stack" method="post" action="/stack">
                {heading("Or paste a file")}
                <label class="field">
                    "settings.json, orbi.toml or a list of names. Only its packages are read, and the file is not kept."
                    <textarea name="file" rows="7" required spellcheck="false" placeholder=EXAMPLE_FILE>{Html::text(&format!("{}{pasted}", if pasted.is_empty() { "" } else { "\n" }))}</textarea>
                </label>
                <div class="inline-form">{pi_field}<button class="primary">"Check the file"</button></div>
            </form>
        </div>
    }
}

fn result(visit: &Visit, prediction: &Prediction, pi: Option<&str>) -> Html {
    let report = &prediction.report;
    let figures = [
        ("Pi starts", if report.starts { "Yes" } else { "No" }.to_owned()),
        ("Tools added", format::number(report.tools.len())),
        ("Tokens per request", format::number(report.tokens_added)),
        ("Start-up", format::or_unknown(report.startup_ms, format::millis)),
    ];
    let caution = format!(
        "Predicted from each package's own report on Pi {}. To run them together for real, use piprobe check.",
        report.pi_version
    );
    let verdict = markup! {
        <div id="verdict" class=format!("verdict {}", tone(report.verdict))>
            {cluster([verdict_badge(report.verdict), badge("plain", "Predicted")])}
            <p class="lead">{report.summary.as_str()}</p>
            {note(&caution)}
        </div>
    };
    let tools = report.tools.iter().map(|offered| {
        [
            tool_link(&offered.tool.name),
            maybe(offered.package.as_deref(), package_link),
            Html::text(&format::number(offered.tool.tokens)),
        ]
    });
    let sections = [
        verdict,
        facts("figures", figures.map(|(name, figure)| (name, Html::text(&figure)))),
        section("findings", "Findings", findings(report)),
        section("members", "Packages, in load order", members(prediction, pi)),
        section("tools", "What the model is offered", table("Tools", &["Tool", "From", "#Tokens"], tools)),
        section("export", "Share and export", when(!prediction.listed.is_empty(), || exports(visit, prediction, pi))),
    ];
    sections.into_iter().collect()
}

fn findings(report: &StackReport) -> Html {
    let findings = report.findings.iter().map(|finding| {
        let about = [code(finding.code.into()), each(&finding.evidence, |line| muted(line))].into_iter().collect();
        lists::finding(finding.severity, &finding.message, &finding.advice, about, Html::default())
    });
    bullets("rows findings", findings)
}

fn members(prediction: &Prediction, pi: Option<&str>) -> Html {
    let listed = &prediction.listed;
    // Each link repeats the whole stack, so a long one is edited as a file.
    let is_short = listed.len() <= 40;
    let rows = prediction.report.members.iter().zip(listed).map(|(member, entry)| {
        let name = match &entry.source {
            Source::Npm(spec) => {
                let page = format::pinned_url(
                    spec.name.as_str(),
                    member.version.as_deref().unwrap_or_default(),
                    pi.unwrap_or_default(),
                );
                markup! { <a class="name" rel="nofollow" href=page>{spec.name.as_str()}</a> }
            }
            _ => code(&member.source),
        };
        let summary = if prediction.unknown.contains(&member.name) {
            cluster([muted("Not in this catalog."), ask_form(&member.name, "Fetch and probe it")])
        } else {
            markup! { <p class="muted wide">{text::one_line(&member.summary, 260)}</p> }
        };
        let remove = when(is_short, || {
            let without = stack::link("/stack", listed.iter().filter(|other| *other != entry), pi);
            markup! { <a href=without aria-label=format!("Remove {}", member.name)>"Remove"</a> }
        });
        let verdict = member.verdict.map_or_else(|| badge("bad", "Not found"), verdict_badge);
        [cluster([name, muted(member.version.as_deref().unwrap_or_default())]), verdict, summary, remove]
    });
    table("Packages", &["Package", "Alone", "Why", "Edit"], rows)
}

fn exports(visit: &Visit, prediction: &Prediction, pi: Option<&str>) -> Html {
    let file = |name: &str, text: String| {
        let save =
            button_link(&stack::link(&format!("/stack/{name}"), &prediction.pinned, pi), &format!("Download {name}"));
        markup! { <div class="stack">{snippet(name, &text)}{cluster([save])}</div> }
    };
    markup! {
        {snippet("the link to this stack", &format!("{}{}", visit.origin, stack::link("/stack", &prediction.listed, pi)))}
        <div class="halves">
            {file("settings.json", export::settings_json(&prediction.pinned))}
            {file("orbi.toml", export::orbi_toml(&prediction.pinned))}
        </div>
    }
}
