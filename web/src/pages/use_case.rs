//! One job: its picks with their reasons, then every package compared.

use axum::response::Response;
use piprobe_shared::{UseCase, Verdict, text};
use piprobe_store::subscriptions::Following;
use strum::VariantArray;

use crate::{
    http::{Link, Name, RequestContext, Result},
    query::{
        item::Window,
        use_case::{self, Ranked, UseCaseSummary},
    },
    ui::{Html, Page, chart, each, format, join, maybe, parts::*, subscribe_button, when},
};

const PAGE_SIZE: usize = 25;

pub async fn show_use_case(context: RequestContext, Name(id): Name) -> Result<Response> {
    let (id, window) = (use_case::parse(&id)?, Window::from_params(&context.params, PAGE_SIZE)?);
    let snapshot = context.app.catalog.snapshot();
    let (use_case, ranking) = (use_case::summary(&snapshot, id), use_case::ranking(&snapshot, id, window));
    let on_pi = snapshot.headline_pi().map(|pi| format!(" on Pi {pi}")).unwrap_or_default();
    let (passing, total) = (format::number(use_case.passing), text::count(use_case.total, "package"));
    let lead = format!("{} {passing} of {total} can be recommended{on_pi}.", use_case.purpose);
    let follow = Following::UseCase(id);
    let actions = [button_link(&format!("/packages?use_case={id}"), "Filter and sort"), subscribe_button(&follow)];
    let others = UseCase::VARIANTS.iter().filter(|&&other| other != id && !snapshot.ranking(other).all().is_empty());
    let others = others.map(|&other| use_case_chip(other));
    let all = [comparison(&ranking), window_pager(Link::to(format!("/use-case/{id}")), window, use_case.total)];
    let body = [
        page_heading(use_case.label, &lead, join(actions)),
        section("picks", "Picks", when(window.offset == 0, || picks(&use_case))),
        section("all", "Every package, best first", join(all)),
        section("tokens", "Tokens added to every request", token_chart(&ranking)),
        section("others", "Other jobs", cluster(others)),
    ];
    let is_waiting = ranking.iter().any(|ranked| ranked.item.verdict == Verdict::Pending);
    let page = Page::new(&format!("{} for Pi", use_case.label), &lead, join(body));
    Ok(Page { follow: Some(follow), is_waiting, ..page }.respond(&context))
}

fn picks(use_case: &UseCaseSummary) -> Html {
    if use_case.picks.is_empty() {
        let why = if use_case.total == 0 {
            "No package in the catalog is for this job."
        } else {
            "No package has been shown to do this job unattended. The table says why."
        };
        return empty("No pick yet", why, button_link("/request", "Ask for a package"));
    }
    let picks = use_case.picks.iter().zip(["First pick", "Second pick", "Third pick"]).map(|(pick, place)| {
        markup! {
            <p class="eyebrow">{place}</p>
            {cluster([package_link(pick.item.name), verdict_badge(pick.item.verdict), outcome_badge(pick.outcome)])}
            {paragraph(&pick.reason)}
            {note(&text::one_line(pick.item.description, 140))}
            {maybe(pick.install.as_ref(), |command| snippet(&format!("the command that installs {}", pick.item.name), command))}
        }
    });
    bullets("cards picks", picks)
}

fn comparison(ranking: &[Ranked]) -> Html {
    let rows = ranking.iter().map(|ranked| {
        let item = &ranked.item;
        let instead = cluster([muted("Instead:"), each(&ranked.alternatives, |name| package_link(name))]);
        let is_probed = item.verdict != Verdict::Pending;
        [
            markup! { <input type="checkbox" name="package" value=item.name aria-label=format!("Compare {}", item.name) /> },
            wide([package_link(item.name), note(&ranked.reason), when(is_probed && !ranked.alternatives.is_empty(), || instead)]),
            when(is_probed, || outcome_badge(ranked.outcome)),
            verdict_badge(item.verdict),
            Html::text(&format::or_unknown(is_probed.then_some(ranked.warnings), format::number)),
            Html::text(&format::or_unknown(item.tokens_added, format::number)),
            Html::text(&format::or_unknown(item.startup_ms, format::millis)),
            Html::text(&format::or_unknown(item.monthly_downloads, format::compact)),
        ]
    });
    let headings = ["Select", "Package", "At this job", "Verdict", "#Warnings", "#Tokens", "#Start-up", "#Downloads"];
    when(!ranking.is_empty(), || {
        markup! {
            <form class="stack" action="/compare">
                {table("Packages for this job", &headings, rows)}
                <div class="cluster"><button>"Compare selected"</button><button formaction="/stack">"Check selected together"</button></div>
            </form>
        }
    })
}

fn token_chart(ranking: &[Ranked]) -> Html {
    let measured = ranking.iter().filter(|ranked| ranked.item.startup_ms.is_some());
    let mut rows: Vec<_> = measured.filter_map(|ranked| Some((ranked.item.tokens_added?, ranked))).collect();
    rows.sort_by_key(|(tokens, _)| *tokens);
    let rows = rows.into_iter().map(|(tokens, ranked)| {
        let label = [package_link(ranked.item.name), when(!ranked.pick, || muted(" (falls short)"))];
        (join(label), if ranked.pick { "accent" } else { "faint" }, tokens)
    });
    chart::bars(rows.collect())
}
