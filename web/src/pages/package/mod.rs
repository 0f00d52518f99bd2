//! One version of a package on one version of Pi: its verdict first, then the evidence.

mod effects;
mod evidence;
mod history;
mod provides;
mod sidebar;

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
pub use history::show_diff;
use piprobe_shared::{PackageName, Report, text};
use piprobe_store::{browse::Extras, entity::package::State, subscriptions::Following};

use crate::{
    http::{Link, Name, POLICY_WITH_IMAGES, RequestContext, Result},
    query::{
        detail::Detail,
        pin::{Absent, Pinned, ProbeState},
    },
    ui::{Html, Page, chart, each, format, join, lists, maybe, parts::*, subscribe_button, when},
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

pub async fn show_package(context: RequestContext, name: Name) -> Result<Response> {
    let (spec, pi) = (name.spec(&context.params)?, context.params.get("pi"));
    let pinned = match context.find(&spec, pi, Extras { downloads: true, readme: true }).await? {
        Ok(pinned) => pinned,
        Err(absent) => return Ok(absent_page(&context, &spec.name, &absent)),
    };
    let snapshot = context.app.catalog.snapshot();
    let (report, detail) = (context.report(&pinned).await?, Detail::new(&pinned, &snapshot));
    let wanted = spec.wanted.as_deref().unwrap_or_default();
    let here = Link::to(format::pinned_url(spec.name.as_str(), wanted, pi.unwrap_or_default()));
    let extent = Extent { whole: (!context.params.flag("full")?).then(|| here.clone().with("full", "on").done()) };
    let with_images = context.params.flag("images")?;
    let stalled =
        if report.is_none() { super::status::worker_problems(&context.app.workers().await?) } else { Html::default() };

    let probed = |show: &dyn Fn(&Report) -> Html| maybe(report.as_ref(), show);
    let sections = [
        ("findings", "Findings", probed(&|report| evidence::findings(report, &extent))),
        ("jobs", "Jobs", probed(&evidence::use_cases)),
        ("alternatives", "Alternatives", provides::alternatives(&pinned, &detail)),
        ("tools", "Tools", probed(&|report| provides::tools(report, &extent))),
        ("contents", "Contents", probed(&|report| provides::contents(report, &extent))),
        ("clashes", "Clashes", provides::clashes(&pinned, &detail)),
        ("effects", "Side effects", probed(&|report| effects::effects(report, &extent))),
        ("terminal", "Terminal", probed(&|report| maybe(report.screen.as_ref(), chart::screen))),
        ("runs", "Transcript", probed(&|report| evidence::runs(report, &extent))),
        ("versions", "Versions", history::versions(&pinned, &detail, &extent)),
        ("probe", "Probe", probed(&evidence::method)),
        ("readme", "README", readme(&context, &pinned, here, with_images).await?),
    ];
    let contents =
        each(sections.iter().filter(|(.., body)| !body.is_empty()), |(id, title, _)| link(&format!("#{id}"), title));
    let follow = Following::Packages(vec![pinned.package.name.clone()]);
    let body = markup! {
        {heading(&pinned, &follow)}
        <div class="package">
            <div class="stack">{verdict(&pinned, report.as_ref())}{stalled}{notices(&pinned, &detail)}{sidebar::install(&detail)}</div>
            {sidebar::sidebar(&context, &pinned, &detail, report.as_ref())}
            <div class="sections">
                {when(report.is_some(), || markup! { <nav class="tabs" aria-label="On this page">{contents}</nav> })}
                {each(sections, |(id, title, body)| section(id, title, body))}
            </div>
        </div>
    };
    let package = &pinned.package;
    let title = format!("{} {}: {}", package.name, package.version(), package.verdict.label());
    let page = Page::new(&title, &format!("{} {}", package.summary(), package.description), body);
    let is_waiting = matches!(pinned.probe, ProbeState::Fetching | ProbeState::Queued);
    let page = Page { follow: Some(follow), is_waiting, is_unlisted: !package.is_shown(), ..page };
    let mut response = page.respond(&context);
    response.headers_mut().extend(with_images.then_some((header::CONTENT_SECURITY_POLICY, POLICY_WITH_IMAGES)));
    Ok(response)
}

fn absent_page(context: &RequestContext, name: &PackageName, absent: &Absent) -> Response {
    let snapshot = context.app.catalog.snapshot();
    let meant = || {
        maybe(snapshot.closest(name.as_str()), |meant| {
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
    let page = super::error_page(StatusCode::NOT_FOUND, title, &absent.explain(name), join(actions));
    (StatusCode::NOT_FOUND, page.respond(context)).into_response()
}

fn heading(pinned: &Pinned, follow: &Following) -> Html {
    let package = &pinned.package;
    let spec =
        if pinned.is_latest() { package.name.clone() } else { format!("{}@{}", package.name, package.version()) };
    let with = |path: &str, label: &str| button_link(&Link::to(path).with("package", &spec).done(), label);
    markup! {
        <div class="page-heading">
            <div>
                <div class="cluster"><h1 class="name">{package.name.as_str()}</h1>{muted(package.version())}{lists::withdrawal(package)}</div>
                {note(&text::one_line(&package.description, 260))}
            </div>
            {cluster([with("/compare", "Compare"), with("/stack", "Start a stack"), subscribe_button(follow)])}
        </div>
    }
}

fn verdict(pinned: &Pinned, report: Option<&Report>) -> Html {
    let package = &pinned.package;
    let footing = match (report, pinned.probe) {
        (Some(report), _) => cluster([
            muted(&format!("Probed {} on Pi {}.", format::ago(report.probe.probed_at), report.pi_version)),
            link("/verdicts#verdicts", &format!("What “{}” means", package.verdict.label())),
        ]),
        (_, ProbeState::Parked) => note("This is piprobe's failure, and says nothing about the package."),
        (_, ProbeState::RateLimited) => {
            note("It was not queued, because you have asked for many probes. Come back in a minute.")
        }
        (_, ProbeState::Unavailable) => note("The registry does not serve this version, so it cannot be probed."),
        (_, ProbeState::Fetching) => note("It will be probed as soon as the registry has answered."),
        (_, ProbeState::Queued | ProbeState::Done) => {
            let pinned_page =
                format::pinned_url(&package.name, package.version(), pinned.pi.as_deref().unwrap_or_default());
            if pinned.is_named {
                note("It is at the front of the queue.")
            } else {
                cluster([muted("It is in the queue."), link(&pinned_page, "Probe it next")])
            }
        }
    };
    markup! {
        <div id="verdict" class=format!("verdict {}", tone(package.verdict))>
            {cluster([verdict_badge(package.verdict), when(report.is_some_and(|report| report.probe.flaky), || badge("warn", "Two runs disagreed"))])}
            <p class="lead">{prose(&text::clip(&package.summary(), 1000))}</p>
            {footing}
        </div>
    }
}

fn notices(pinned: &Pinned, detail: &Detail) -> Html {
    let package = &pinned.package;
    let gone = if detail.security_hold {
        "The registry took this package down for security reasons."
    } else {
        "The registry no longer serves this package. Its history is kept here."
    };
    let advisories = detail.advisories.iter().take(20).map(|advisory| {
        let title = outside_link(advisory.url.as_deref().unwrap_or_default(), &advisory.title);
        join([title, muted(&format!(" ({}, in {}@{})", advisory.severity, advisory.package, advisory.version))])
    });
    let notices = [
        when(package.state == State::Unpublished, || notice("bad", "Unpublished", paragraph(gone))),
        when(package.state == State::NotFound && package.version.is_some(), || {
            notice("bad", "Not found in this registry", paragraph(gone))
        }),
        maybe(package.deprecated.as_ref(), |message| {
            notice("warn", "Deprecated by its author", paragraph(&text::clip(message, 600)))
        }),
        maybe(detail.latest_version.filter(|_| !pinned.is_latest()), |latest| {
            let changes =
                Link::to(format!("/diff/{}", package.name)).with("from", package.version()).with("to", latest).done();
            let links = [
                link(&format::package_url(&package.name), &format!("See {latest}")),
                link(&changes, "What changed in behaviour"),
            ];
            notice("info", "This is not the latest version", cluster(links))
        }),
        when(pinned.is_latest() && !detail.advisories.is_empty(), || {
            notice("warn", "Security advisories in its dependency tree", bullets("differences", advisories))
        }),
    ];
    join(notices)
}

async fn readme(context: &RequestContext, pinned: &Pinned, here: Link, with_images: bool) -> Result<Html> {
    let Some(html) = context.app.readmes.html(&pinned.records, with_images).await? else { return Ok(Html::default()) };
    let held = when(!with_images && html.has_images(), || {
        let show = format!("{}#readme", here.with("images", "on").done());
        cluster([muted("Images are held back, since their hosts would see your visit."), link(&show, "Show images")])
    });
    let source = when(!pinned.is_latest(), || note("This is the README of the latest version."));
    Ok(markup! { {source}{held}<div class="readme panel">{Html::sanitised(html)}</div> })
}
