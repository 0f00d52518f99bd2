//! Packages side by side.

use std::collections::BTreeSet;

use axum::response::Response;
use itertools::Itertools;
use piprobe_shared::{Report, Severity, text};
use piprobe_store::AbsentEffect;
use strum::VariantArray;

use crate::{
    catalog::PackageSummary,
    http::{Link, Problem, RequestContext, Result},
    query::{detail::Snippets, pi::newest_first},
    ui::{Html, Page, each, format, join, maybe, parts::*, when},
};

pub const MAX_PACKAGES: usize = 6;
const LEAD: &str = "What each package was seen to do, side by side.";
const NAMES_SHOWN: usize = 10;

struct Column {
    /// As the address names it.
    spec: String,
    package: PackageSummary,
    report: Option<Report>,
}

pub async fn show_comparison(context: RequestContext) -> Result<Response> {
    let wanted: Vec<_> = context.params.list("package").chain(context.params.list("packages")).unique().collect();
    if wanted.len() > MAX_PACKAGES {
        return Err(Problem::bad_request(format!("At most {MAX_PACKAGES} packages fit side by side.")));
    }
    let pi = context.params.get("pi");
    let (mut columns, mut problems) = (Vec::new(), Vec::new());
    for written in wanted {
        match context.find_typed(written, pi).await? {
            Ok(pinned) => columns.push(Column {
                spec: written.to_owned(),
                report: context.report(&pinned).await?,
                package: pinned.package,
            }),
            Err(problem) => problems.push(notice("warn", "Left out", paragraph(&problem))),
        }
    }
    let names = text::list(columns.iter().map(|column| &column.package.name), MAX_PACKAGES);
    let together = Link::to("/stack")
        .with_all("package", columns.iter().map(|column| &column.spec))
        .with("pi", pi.unwrap_or_default());
    let table = if columns.is_empty() {
        let advice = "Add a package above, or select some on the page of a job.";
        empty("Nothing to compare yet", advice, button_link("/#picks", "See the jobs"))
    } else {
        grid("Comparison", headings(&columns, pi), rows(&columns))
    };
    let body = markup! {
        <div class="stack compare">
            {page_heading("Compare", LEAD, when(columns.len() > 1, || button_link(&together.done(), "Check them together")))}
            {when(columns.len() < MAX_PACKAGES, || add_form(&columns, pi))}
            {join(problems)}
            {table}
        </div>
    };
    let title = format!("Compare {}", if columns.is_empty() { "packages" } else { &names });
    let is_waiting = columns.iter().any(|column| column.report.is_none());
    Ok(Page { is_waiting, ..Page::new(&title, LEAD, body) }.respond(&context))
}

fn add_form(columns: &[Column], pi: Option<&str>) -> Html {
    markup! {
        <form class="inline-form narrow" action="/compare">
            {each(columns, |column| hidden("package", &column.spec))}
            {package_field("Add a package", "package")}
            {hidden("pi", pi.unwrap_or_default())}
            <button class="primary">"Add"</button>
        </form>
    }
}

fn headings(columns: &[Column], pi: Option<&str>) -> Html {
    let packages = each(columns, |Column { spec, package, .. }| {
        let rest = columns.iter().map(|column| &column.spec).filter(|other| *other != spec);
        let without = Link::to("/compare").with_all("package", rest).with("pi", pi.unwrap_or_default()).done();
        markup! {
            <th scope="col">
                {pinned_link(&package.name, &package.name, package.version(), pi.unwrap_or_default())}
                <div class="cluster small">{muted(package.version())}<a href=without aria-label=format!("Remove {spec}")>"Remove"</a></div>
            </th>
        }
    });
    markup! { <th scope="col">"Package"</th>{packages} }
}

fn rows(columns: &[Column]) -> Html {
    let line = |label: &str, show: &dyn Fn(&Column) -> Html| {
        let or_dash = |content: Html| if content.is_empty() { muted(format::UNKNOWN) } else { content };
        markup! { <tr><th scope="row">{label}</th>{each(columns, |column| cell(None, or_dash(show(column))))}</tr> }
    };
    let probed =
        |label: &str, show: &dyn Fn(&Report) -> Html| line(label, &|column| maybe(column.report.as_ref(), show));
    let figure = |label: &str, show: &dyn Fn(&PackageSummary) -> Option<String>| {
        line(label, &|column| maybe(show(&column.package), |figure| Html::text(&figure)))
    };
    let names = |names: Vec<Html>| match names.len() {
        0 => muted("None"),
        n => {
            let more = when(n > NAMES_SHOWN, || muted(&format!("and {} more", n - NAMES_SHOWN)));
            cluster(names.into_iter().take(NAMES_SHOWN).chain([more]))
        }
    };
    let use_cases: BTreeSet<_> = columns.iter().flat_map(|column| column.package.use_cases()).collect();
    let pis = newest_first(columns.iter().flat_map(|column| column.package.matrix.iter().map(|(pi, _)| pi)));
    let effect = |effect: &AbsentEffect| {
        line(effect.label(), &|column| {
            let package = &column.package;
            let digest = package.digest.as_ref().filter(|_| package.has_run());
            maybe(digest, |digest| {
                if digest.absent_effects.contains(effect) { badge("good", "Yes") } else { badge("warn", "No") }
            })
        })
    };
    let lines = [
        line("Verdict", &|column| join([verdict_badge(column.package.verdict), paragraph(&column.package.summary())])),
        line("Description", &|column| muted(&text::one_line(&column.package.description, 200))),
        each(use_cases, |use_case| {
            line(use_case.label(), &|column| maybe(column.package.outcome(use_case), outcome_badge))
        }),
        probed("Warnings", &warnings),
        figure("Tokens per request", &|package| package.measured_tokens().map(format::number)),
        figure("Start-up", &|package| package.startup_ms().map(format::millis)),
        probed("Install size", &|report| Html::text(&format::size(report.install.bytes))),
        probed("Tools", &|report| names(report.tools.iter().map(|tool| tool_link(&tool.name)).collect())),
        probed("Commands", &|report| {
            names(report.commands.iter().map(|command| code(&format!("/{}", command.name))).collect())
        }),
        probed("Hosts contacted", &|report| {
            let hosts: BTreeSet<_> = report.effects.hosts.iter().map(|effect| &effect.host).collect();
            names(hosts.into_iter().map(|host| code(host)).collect())
        }),
        each(AbsentEffect::VARIANTS, effect),
        each(pis, |pi| line(&format!("On Pi {pi}"), &|column| maybe(column.package.verdict_on(pi), verdict_badge))),
        figure("Downloads a month", &|package| package.downloads().map(format::number)),
        figure("Published", &|package| package.published_at.map(format::ago)),
        figure("Licence", &|package| package.license.clone()),
        line("Install", &|Column { package, spec, .. }| {
            let snippets = Snippets::new(&package.name, package.version.as_deref());
            maybe(snippets, |snippets| snippet(&format!("the command that installs {spec}"), &snippets.pi_install))
        }),
    ];
    join(lines)
}

fn warnings(report: &Report) -> Html {
    let serious = report.findings.iter().filter(|finding| finding.severity <= Severity::Warning);
    let list = bullets("differences", serious.map(|finding| Html::text(&text::one_line(&finding.message, 200))));
    if list.is_empty() { muted("None") } else { list }
}
