//! The ecosystem on each version of Pi, and what one release broke and fixed.

use axum::response::Response;
use piprobe_shared::text;

use crate::{
    http::{Link, Name, RequestContext, Result, encode_segment},
    query::{
        item::Window,
        pi::{self, PiVersion, Shift},
    },
    ui::{Html, Page, chart, each, parts::*, when},
};

const PAGE_SIZE: usize = 50;

pub fn pi_url(version: &str) -> String {
    format!("/pi/{}", encode_segment(version))
}

pub async fn show_pi_versions(context: RequestContext) -> Response {
    let snapshot = context.app.catalog.snapshot();
    let all = pi::versions(&snapshot);
    let lead = "The latest version of each package is probed on several releases of Pi.";
    let versions = if all.is_empty() {
        empty("No release of Pi is known yet", "They are read from the registry at the first crawl.", Html::default())
    } else {
        each(all.iter().enumerate(), |(at, pi)| overview(pi, comparison(&all, at)))
    };
    let body = markup! { <div class="stack">{page_heading("Pi versions", lead, Html::default())}{versions}</div> };
    Page::new("Pi versions", lead, body).respond(&context)
}

/// Leads to a comparison with the Pi before, or for the oldest with the one after.
fn comparison(all: &[PiVersion], at: usize) -> Html {
    let version = all[at].version;
    match at.checked_sub(1) {
        _ if at + 1 < all.len() => button_link(&pi_url(version), &format!("What Pi {version} broke and fixed")),
        Some(newer) => {
            let against = Link::to(pi_url(version)).with("from", all[newer].version).done();
            button_link(&against, &format!("Compare with Pi {}", all[newer].version))
        }
        None => Html::default(),
    }
}

fn overview(pi: &PiVersion, comparison: Html) -> Html {
    let role = match (pi.headline, pi.tracked) {
        (true, _) => "Lists show its verdicts",
        (_, true) => "Every package is probed on it",
        _ => "Probed on request",
    };
    let about = format!("{role}. {} so far.", text::count(pi.verdicts.values().sum(), "report"));
    markup! {
        <div class="panel stack">
            <div class="cluster spread">
                <div><h2>{format!("Pi {}", pi.version)}</h2>{note(&about)}</div>
                {comparison}
            </div>
            {chart::verdict_shares(|verdict| pi.verdicts.get(&verdict).copied().unwrap_or(0), |_| None)}
        </div>
    }
}

pub async fn show_pi_version(context: RequestContext, Name(version): Name) -> Result<Response> {
    let (snapshot, window) = (context.app.catalog.snapshot(), Window::from_params(&context.params, PAGE_SIZE)?);
    let changes = context.pi_changes(&snapshot, &version, window).await?;
    let (version, from) = (changes.version, changes.from.unwrap_or_default());
    let title = format!("What Pi {version} broke and fixed");
    let lead = match changes.from {
        Some(from) => {
            format!("Compared with Pi {from}, over the {} probed on both.", text::count(changes.compared, "package"))
        }
        None => {
            "It is the oldest Pi that has reports here. Choose a newer one to see what fails on this one.".to_owned()
        }
    };
    let here = |from: &str| Link::to(pi_url(version)).with("from", from);
    let others = pi::versions(&snapshot).into_iter().filter(|other| other.version != version);
    let tabs = each(others, |other| {
        tab(here(other.version).done(), &format!("Against {}", other.version), other.version == from)
    });
    let listed = |id: &str, verb: &str, total: usize, shifts: &[Shift], worse_pi: &str| {
        let body = if total == 0 { note("None.") } else { shift_table(verb, shifts, from, version, worse_pi) };
        when(changes.from.is_some(), || section(id, &format!("{verb}: {}", text::count(total, "package")), body))
    };
    let body = markup! {
        <div class="stack">
            {page_heading(&title, &lead, button_link("/pi", "All Pi versions"))}
            {when(!tabs.is_empty(), || markup! { <nav class="tabs" aria-label="Compare with">{tabs}</nav> })}
        </div>
        {listed("broke", "Broke", changes.broke_total, &changes.broke, version)}
        {listed("fixed", "Fixed", changes.fixed_total, &changes.fixed, from)}
        {window_pager(here(from), window, changes.broke_total.max(changes.fixed_total))}
    };
    Ok(Page::new(&title, &lead, body).respond(&context))
}

fn shift_table(label: &str, shifts: &[Shift], from: &str, to: &str, worse_pi: &str) -> Html {
    let rows = shifts.iter().map(|shift| {
        [
            cluster([pinned_link(shift.name, shift.name, shift.version, worse_pi), muted(shift.version)]),
            verdict_badge(shift.from),
            verdict_badge(shift.to),
            wide([note(&text::one_line(&shift.summary, 260))]),
        ]
    });
    table(label, &["Package", &format!("On {from}"), &format!("On {to}"), &format!("What happens on {worse_pi}")], rows)
}
