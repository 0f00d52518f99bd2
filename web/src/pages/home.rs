//! The first page: search, the pick for each job, the state of the ecosystem and what changed.

use axum::response::Response;
use piprobe_shared::{UseCase, Verdict, text};
use piprobe_store::{ChangeFilter, ChangePage, subscriptions::Following};
use strum::VariantArray;

use super::{request, status};
use crate::{
    catalog::Snapshot,
    http::{RequestContext, Result},
    ui::{Html, Page, chart, each, format, join, lists, parts::*, search_form, subscribe_button, when},
};

const LEAD: &str = "Each package is run under the real Pi in a sandbox. See whether it works unattended, \
                    what it costs and what else it touches, before you install it.";
const EXAMPLES: [&str; 4] = ["web search", "subagents", "block dangerous commands", "todo"];
const CHANGES_SHOWN: u64 = 6;
/// A catalog this small is shown whole.
const FEW_PACKAGES: usize = 24;
const MOST_USED_SHOWN: usize = 8;

pub async fn show_home(context: RequestContext) -> Result<Response> {
    let (app, snapshot) = (&context.app, context.app.catalog.snapshot());
    let workers = app.workers().await?;
    let changes = app.store.changes(&ChangeFilter::default(), ChangePage::Before(i64::MAX), CHANGES_SHOWN).await?;
    let changes = if changes.is_empty() {
        let why = "When a release of a package or of Pi changes what a package does, it shows here.";
        empty("No verdict has changed yet", why, subscribe_button(&Following::Everything))
    } else {
        join([
            lists::changes(&changes),
            cluster([button_link("/changes", "All changes"), subscribe_button(&Following::Everything)]),
        ])
    };
    let has_downloads = snapshot.most_used().next().is_some_and(|package| package.downloads().is_some());
    let columns = [
        section("packages", if has_downloads { "Most used" } else { "Packages" }, most_used(&snapshot)),
        section("changes", "Recent changes", changes),
    ];
    let body = markup! {
        {status::worker_problems(&workers)}
        {section("picks", "The pick for each job", when(!snapshot.packages.is_empty(), || picks(&snapshot)))}
        {section("ecosystem", "How much works unattended", ecosystem(&snapshot))}
        <div class="halves">{join(columns)}</div>
    };
    let is_waiting = snapshot.packages.is_empty() || snapshot.count(Verdict::Pending) > 0;
    let (hero, follow) = (Some(hero()), Some(Following::Everything));
    Ok(Page { hero, follow, is_waiting, ..Page::new("", LEAD, body) }.respond(&context))
}

fn hero() -> Html {
    let examples = each(EXAMPLES, search_chip);
    markup! {
        <div class="hero">
            <h1>"What Pi packages really do"</h1>
            {note(LEAD)}
            {search_form(None)}
            {cluster([muted("Try"), examples])}
        </div>
    }
}

fn picks(snapshot: &Snapshot) -> Html {
    let use_cases = UseCase::VARIANTS.iter().copied().filter(|&use_case| !snapshot.ranking(use_case).all().is_empty());
    let (shown, rest): (Vec<_>, Vec<_>) =
        use_cases.partition(|&use_case| use_case.is_core() || snapshot.ranking(use_case).best().is_some());
    let rest = each(rest, use_case_chip);
    let rest = when(!rest.is_empty(), || cluster([muted("No pick yet for"), rest]));
    join([bullets("cards", shown.into_iter().map(|use_case| pick(snapshot, use_case))), rest])
}

fn pick(snapshot: &Snapshot, use_case: UseCase) -> Html {
    let ranking = snapshot.ranking(use_case);
    let best = match ranking.best() {
        Some(best) => join([cluster([package_link(&best.name), verdict_badge(best.verdict)]), note(&best.reason())]),
        None if ranking.all().iter().all(|one| one.verdict == Verdict::Pending) => note("Waiting for the first probe."),
        None => note("No package has been shown to do this unattended."),
    };
    markup! {
        <div class="cluster spread"><h3>{use_case_link(use_case)}</h3>{muted(&text::count(ranking.all().len(), "package"))}</div>
        {best}
    }
}

fn ecosystem(snapshot: &Snapshot) -> Html {
    let (probed, pending) = (snapshot.probed(), snapshot.count(Verdict::Pending));
    let working = snapshot.count(Verdict::Ready) + snapshot.count(Verdict::Caveats);
    let figures = match snapshot.headline_pi().filter(|_| probed > 0) {
        Some(pi) => format!(
            "{} of the {} probed on Pi {pi} can run with nobody watching, as they are or with caveats.",
            format::percent(working, probed),
            text::count(probed, "package"),
        ),
        None => "No package has been probed yet.".to_owned(),
    };
    let rest = [
        (pending > 0).then(|| format!("{} still to probe.", text::count(pending, "package"))),
        (!snapshot.missing.is_empty())
            .then(|| format!("Not found in this registry: {}.", text::list(&snapshot.missing, 12))),
    ];
    let rest = rest.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let href = |verdict| Some(format!("/packages?verdict={verdict}"));
    let shares = chart::verdict_shares(|verdict| snapshot.count(verdict), href);
    when(!snapshot.packages.is_empty() || !rest.is_empty(), || {
        markup! { <div class="panel stack"><p class="lead">{figures}</p>{shares}{note(&rest)}</div> }
    })
}

fn most_used(snapshot: &Snapshot) -> Html {
    let total = snapshot.packages.len();
    if total == 0 {
        return empty("The catalog is empty", "Name a package, and it will be fetched and probed.", request::form());
    }
    let shown = snapshot.most_used().take(if total <= FEW_PACKAGES { total } else { MOST_USED_SHOWN });
    join([
        lists::packages(shown),
        cluster([button_link("/packages", &format!("Browse {}", text::count(total, "package")))]),
    ])
}
