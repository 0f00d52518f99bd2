//! The queue, the coverage and the last crawl.

use axum::response::Response;
use piprobe_shared::text;
use piprobe_store::{crawl::CrawlStatus, entity::probe::Reason};

use super::pi::pi_url;
use crate::{
    http::{RequestContext, Result},
    query::status::{Status, Workers},
    ui::{Html, Page, chart, each, format, join, maybe, parts::*, when},
};

const LEAD: &str = "How complete and how fresh this catalog is.";

pub async fn show_status(context: RequestContext) -> Result<Response> {
    let status = context.app.status().await?;
    let owed: i64 = status.queue.values().sum();
    let figures = [
        ("Packages", Html::text(&format::number(status.packages))),
        ("Probed", Html::text(&format::percent(status.probed, status.packages))),
        ("In the queue", Html::text(&format::number(owed))),
        ("Probes at once", Html::text(&format::number(status.workers.slots))),
        ("Last crawl", status.crawl.last_crawl_at.map_or_else(|| Html::text("Not yet"), time)),
    ];
    let is_idle = owed > 0 && status.workers.working + status.workers.stopped == 0;
    let idle =
        paragraph("Probes are waiting. Start `piprobe worker`, or `piprobe serve` with PIPROBE_WORKERS above 0.");
    let given_up = format!("Given up on: {}", text::count(status.parked_total as usize, "probe"));
    let not_found = cluster(status.not_found.iter().map(|name| package_link(name)));
    let body = [
        page_heading("Status", LEAD, button_link("/request", "Ask for a package")),
        worker_problems(&status.workers),
        when(is_idle, || notice("warn", "No worker is running", idle)),
        facts("figures", figures),
        section("coverage", "Coverage", coverage(&status)),
        section("crawl", "Crawl", crawl(&status.crawl)),
        section("queue", "Queue, most urgent first", queue(&status)),
        section("parked", &given_up, parked(&status)),
        section("not-found", "Not found in this registry", not_found),
    ];
    let is_waiting = owed > 0 || status.crawl.queued > 0 || !status.crawl.progress.is_empty();
    Ok(Page { is_waiting, ..Page::new("Status", LEAD, join(body)) }.respond(&context))
}

/// Why nothing is being probed, with the fix.
pub fn worker_problems(workers: &Workers) -> Html {
    let title = if workers.working == 0 { "Packages are not being probed" } else { "A worker has stopped taking jobs" };
    each(&workers.problems, |problem| notice("bad", title, preformatted(problem)))
}

fn coverage(status: &Status) -> Html {
    let found = match status.crawl.coverage {
        Some(coverage) => {
            let (have, total) = (coverage.in_catalog, coverage.search_total);
            let sentence = format!(
                "The registry's search counts {} with the pi-package keyword, and has shown {} of them. The catalog has {} ({}).",
                text::count(total as usize, "package"),
                format::number(coverage.shown_by_search),
                format::number(have),
                format::percent(have as usize, total as usize),
            );
            join([paragraph(&sentence), chart::bar("accent", have as f64 / total.max(1) as f64)])
        }
        None => note(
            "The catalog holds the packages that were named to it. No search of the registry has measured how many more there are.",
        ),
    };
    let (probed, all) = (format::number(status.probed), text::count(status.packages, "package"));
    let probed = format!("{probed} of {all} have a verdict for their latest version.");
    let versions = each(&status.pi_versions, |pi| link(&pi_url(pi), &format!("Pi {pi}")));
    markup! {
        <div class="panel stack">
            {found}
            {paragraph(&probed)}
            {chart::bar("accent", status.probed as f64 / status.packages.max(1) as f64)}
            {when(!versions.is_empty(), || cluster([muted("Probed on"), versions]))}
        </div>
    }
}

fn crawl(crawl: &CrawlStatus) -> Html {
    let running = each(&crawl.progress, |progress| {
        let left = progress.seconds_left.map(|seconds| format!(", {} left", format::span(seconds))).unwrap_or_default();
        let [done, total] = [progress.done, progress.total].map(format::number);
        let line = format!("{}: {done} of {total}{left}.", progress.stage.label());
        join([paragraph(&line), chart::bar("accent", progress.done as f64 / progress.total.max(1) as f64)])
    });
    let problems = each(&crawl.problems, |problem| {
        let title = format!("Working without {}", problem.service.label());
        notice("warn", &title, paragraph(&format!("For now {}.", problem.message)))
    });
    let queued =
        when(crawl.queued > 0, || note(&format!("{} still to read.", text::count(crawl.queued as usize, "package"))));
    join([running, queued, problems])
}

fn queue(status: &Status) -> Html {
    let label = |reason| match reason {
        Reason::Requested => "Asked for by name",
        Reason::NewRelease => "New releases",
        Reason::PiRelease => "A new release of Pi",
        Reason::DependencyChanged => "A dependency changed",
        Reason::Reprobe => "Probed again by the operator",
        Reason::Backfill => "Not probed before",
        Reason::Recheck => "Rechecks of dependencies and old observations",
    };
    let owed = status.queue.iter().rev().filter(|(_, count)| **count > 0);
    match chart::bars(owed.map(|(&reason, &count)| (Html::text(label(reason)), "accent", count)).collect()) {
        none if none.is_empty() => note("Nothing is waiting."),
        bars => bars,
    }
}

fn parked(status: &Status) -> Html {
    let rows = status.parked.iter().map(|probe| {
        let error = maybe(probe.error.as_ref(), |error| wide([note(&text::one_line(error, 400))]));
        [cluster([package_link(&probe.name), muted(&probe.version)]), Html::text(&probe.pi_version), error]
    });
    table("Probes that gave no result", &["Package", "Pi", "Why there is no result"], rows)
}
