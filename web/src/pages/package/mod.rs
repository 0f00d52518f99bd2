//! One version of a package on one version of Pi: its verdict first, then the evidence.

mod effects;
mod evidence;
mod history;
mod offer;
mod sidebar;

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
pub use history::show_diff;
use piprobe_shared::{PackageName, Report, text};
use piprobe_store::{browse::Extras, entity::package::State};

use crate::{
    http::{Link, Name, POLICY_WITH_IMAGES, Result, Visit},
    query::{
        detail::Detail,
        pin::{Absent, Pinned, ProbeState},
    },
    ui::{Follow, Html, Page, chart, each, format, lists, maybe, parts::*, when},
};

/// How much of a long list or text the page shows. A report can hold megabytes.
#[derive(Clone)]
pub struct Extent {
    /// The address of the page that shows everything. None on that page.
    whole: Option<String>,
}

impl Extent {
    fn most(&self, usual: usize) -> usize {
        if self.whole.is_some() { usual } else { usize::MAX }
    }

    fn clip(&self, text: &str, usual_chars: usize) -> String {
        if self.whole.is_some() { text::clip(text, usual_chars) } else { text.to_owned() }
    }

    /// Leads to the rest of a list that was cut.
    fn rest(&self, total: usize, usual: usize, section: &str) -> Html {
        let whole = self.whole.as_ref().filter(|_| total > usual);
        maybe(whole, |whole| {
            cluster([button_link(&format!("{whole}#{section}"), &format!("Show all {}", format::number(total)))])
        })
    }
}

pub async fn show_package(visit: Visit, name: Name) -> Result<Response> {
    let (spec, pi) = (name.spec(&visit.params)?, visit.params.get("pi"));
    let pinned = match visit.find(&spec, pi, Extras { downloads: true, readme: true }).await? {
        Ok(pinned) => pinned,
        Err(absent) => return Ok(absent_page(&visit, &spec.name, &absent)),
    };
    let shelf = visit.app.catalog.shelf();
    let (report, detail) = (visit.report(&pinned).await?, Detail::new(&pinned, &shelf));
    let here = Link::to(format::pinned_url(
        spec.name.as_str(),
        spec.wanted.as_deref().unwrap_or_default(),
        pi.unwrap_or_default(),
    ));
    let extent = Extent { whole: (!visit.params.flag("full")?).then(|| here.clone().with("full", "on").done()) };
    let with_images = visit.params.flag("images")?;
    let stalled =
        if report.is_none() { super::status::worker_problems(&visit.app.workers().await?) } else { Html::default() };

    let probed = |show: &dyn Fn(&Report) -> Html| maybe(report.as_ref(), show);
    let sections = [
        ("findings", "Findings", probed(&|report| evidence::findings(report, &extent))),
        ("jobs", "Jobs", probed(&evidence::jobs)),
        ("alternatives", "Alternatives", offer::alternatives(&pinned, &detail)),
        ("tools", "Tools", probed(&|report| offer::tools(report, &extent))),
        ("contents", "Contents", probed(&|report| offer::contents(report, &extent))),
        ("clashes", "Clashes", offer::clashes(&pinned, &detail)),
        ("effects", "Side effects", probed(&|report| effects::effects(report, &extent))),
        ("terminal", "Terminal", probed(&|report| maybe(report.screen.as_ref(), chart::screen))),
        ("runs", "Transcript", probed(&|report| evidence::runs(report, &extent))),
        ("versions", "Versions", history::versions(&pinned, &detail, &extent)),
        ("probe", "Probe", probed(&evidence::method)),
        ("readme", "README", readme(&visit, &pinned, here, with_images).await?),
    ];
    let contents =
        each(sections.iter().filter(|(.., body)| !body.is_empty()), |(id, title, _)| link(&format!("#{id}"), title));
    let follow = Follow::Packages(vec![pinned.card.name.clone()]);
    let body = markup! {
        {heading(&pinned, &follow)}
        <div class="package">
            <div class="stack">{verdict(&pinned, report.as_ref())}{stalled}{notices(&pinned, &detail)}{sidebar::install(&detail)}</div>
            {sidebar::sidebar(&visit, &pinned, &detail, report.as_ref())}
            <div class="sections">
                {when(report.is_some(), || markup! { <nav class="tabs" aria-label="On this page">{contents}</nav> })}
                {each(sections, |(id, title, body)| section(id, title, body))}
            </div>
        </div>
    };
    let card = &pinned.card;
    let page = Page {
        title: format!("{} {}: {}", card.name, card.version(), card.verdict.label()),
        description: format!("{} {}", card.summary(), card.description),
        body,
        follow: Some(follow),
        is_waiting: matches!(pinned.probe, ProbeState::Fetching | ProbeState::Queued),
        is_unlisted: !card.is_shown(),
        ..Page::default()
    };
    let mut response = page.respond(&visit);
    response.headers_mut().extend(with_images.then_some((header::CONTENT_SECURITY_POLICY, POLICY_WITH_IMAGES)));
    Ok(response)
}

fn absent_page(visit: &Visit, name: &PackageName, absent: &Absent) -> Response {
    let shelf = visit.app.catalog.shelf();
    let meant = || {
        maybe(shelf.closest(name.as_str()), |meant| {
            button_link(&format::package_url(meant), &format!("Did you mean {meant}?"))
        })
    };
    let (title, actions) = match absent {
        Absent::Unknown => ("Not in the catalog yet", [ask_form(name.as_str(), "Fetch and probe it"), meant()]),
        Absent::NotInRegistry => ("Not found in this registry", [meant(), ask_form(name.as_str(), "Look again")]),
        Absent::NotPi => ("Not a Pi package", [meant(), ask_form(name.as_str(), "Look again")]),
        Absent::NoVersion(_) => (
            "No such version",
            [button_link(&format::package_url(name.as_str()), "See its latest version"), Html::default()],
        ),
    };
    let page = super::dead_end(StatusCode::NOT_FOUND, title, &absent.explain(name), actions.into_iter().collect());
    (StatusCode::NOT_FOUND, page.respond(visit)).into_response()
}

fn heading(pinned: &Pinned, follow: &Follow) -> Html {
    let card = &pinned.card;
    let spec = if pinned.is_latest() { card.name.clone() } else { format!("{}@{}", card.name, card.version()) };
    let with = |path: &str, label: &str| button_link(&Link::to(path).with("package", &spec).done(), label);
    markup! {
        <div class="page-heading">
            <div>
                <div class="cluster"><h1 class="name">{card.name.as_str()}</h1>{muted(card.version())}{lists::withdrawal(card)}</div>
                {note(&text::one_line(&card.description, 260))}
            </div>
            {cluster([with("/compare", "Compare"), with("/stack", "Start a stack"), follow.control()])}
        </div>
    }
}

fn verdict(pinned: &Pinned, report: Option<&Report>) -> Html {
    let card = &pinned.card;
    let footing = match (report, pinned.probe) {
        (Some(report), _) => cluster([
            muted(&format!("Probed {} on Pi {}.", format::ago(report.probe.probed_at), report.pi_version)),
            link("/verdicts#verdicts", &format!("What “{}” means", card.verdict.label())),
        ]),
        (_, ProbeState::Parked) => note("This is piprobe's failure, and says nothing about the package."),
        (_, ProbeState::RateLimited) => {
            note("It was not queued, because you have asked for many probes. Come back in a minute.")
        }
        (_, ProbeState::Unavailable) => note("The registry does not serve this version, so it cannot be probed."),
        (_, ProbeState::Fetching) => note("It will be probed as soon as the registry has answered."),
        (_, ProbeState::Queued | ProbeState::Done) => {
            let hurry = format::pinned_url(&card.name, card.version(), pinned.pi.as_deref().unwrap_or_default());
            if pinned.is_named {
                note("It is at the front of the queue.")
            } else {
                cluster([muted("It is in the queue."), link(&hurry, "Probe it next")])
            }
        }
    };
    markup! {
        <div id="verdict" class=format!("verdict {}", tone(card.verdict))>
            {cluster([verdict_badge(card.verdict), when(report.is_some_and(|report| report.probe.flaky), || badge("warn", "Two runs disagreed"))])}
            <p class="lead">{prose(&text::clip(&card.summary(), 1000))}</p>
            {footing}
        </div>
    }
}

fn notices(pinned: &Pinned, detail: &Detail) -> Html {
    let card = &pinned.card;
    let gone = if detail.security_hold {
        "The registry took this package down for security reasons."
    } else {
        "The registry no longer serves this package. Its history is kept here."
    };
    let advisories = detail.advisories.iter().take(20).map(|advisory| {
        let title = outside_link(advisory.url.as_deref().unwrap_or_default(), &advisory.title);
        [title, muted(&format!(" ({}, in {}@{})", advisory.severity, advisory.package, advisory.version))]
            .into_iter()
            .collect()
    });
    let notices = [
        when(card.state == State::Unpublished, || notice("bad", "Unpublished", paragraph(gone))),
        when(card.state == State::NotFound && card.version.is_some(), || {
            notice("bad", "Not found in this registry", paragraph(gone))
        }),
        maybe(card.deprecated.as_ref(), |message| {
            notice("warn", "Deprecated by its author", paragraph(&text::clip(message, 600)))
        }),
        maybe(detail.latest_version.filter(|_| !pinned.is_latest()), |latest| {
            let changes =
                Link::to(format!("/diff/{}", card.name)).with("from", card.version()).with("to", latest).done();
            let links = [
                link(&format::package_url(&card.name), &format!("See {latest}")),
                link(&changes, "What changed in behaviour"),
            ];
            notice("info", "This is not the latest version", cluster(links))
        }),
        when(pinned.is_latest() && !detail.advisories.is_empty(), || {
            notice("warn", "Security advisories in its dependency tree", bullets("differences", advisories))
        }),
    ];
    notices.into_iter().collect()
}

async fn readme(visit: &Visit, pinned: &Pinned, here: Link, with_images: bool) -> Result<Html> {
    let Some(html) = visit.app.readmes.html(&pinned.records, with_images).await? else { return Ok(Html::default()) };
    let held = when(!with_images && html.has_images(), || {
        let show = format!("{}#readme", here.with("images", "on").done());
        cluster([muted("Images are held back, since their hosts would see your visit."), link(&show, "Show images")])
    });
    let source = when(!pinned.is_latest(), || note("This is the README of the latest version."));
    Ok(markup! { {source}{held}<div class="readme panel">{Html::sanitised(html)}</div> })
}
