//! Search results, with their filters and orders as links.

use axum::response::Response;
use piprobe_shared::{PackageSpec, UseCase, Verdict, text};
use strum::VariantArray;

use crate::{
    catalog::{Facet, FacetCounts, Query, Results, Snapshot, Sort},
    http::{RequestContext, Result},
    query::detail::Snippets,
    ui::{Html, Page, each, format, lists, maybe, parts::*, when},
};

const PAGE_SIZE: usize = 20;
/// A facet with more values folds the rest away.
const VALUES_SHOWN: usize = 9;

pub async fn show_search(context: RequestContext) -> Result<Response> {
    let query = Query::from_params(&context.params, PAGE_SIZE)?;
    let indexed = context.indexed_for(&query).await?;
    let results = indexed.search(&query)?;
    let count = text::count(results.total, "package");
    let (title, heading) = match text::one_line(&query.text, 80) {
        words if words.is_empty() => ("Packages".to_owned(), count),
        words => (format!("Search: {words}"), format!("{count} for “{words}”")),
    };
    let here = query.link(query.sort, None);
    let next = results.next.map(|cursor| (here.clone().with("cursor", &cursor.to_string()).done(), "Next page"));
    let first = query.after.map(|_| (here.done(), "First page"));
    let body = markup! {
        <div class="browse">
            <div class="stack">
                <div class="cluster spread"><h1 id="total">{heading}</h1><a class="button to-filters" href="#filters">"Filters"</a></div>
                {use_case_pick(&query, &indexed.snapshot)}
                {when(results.total > 1, || orders(&query))}
                {chosen(&query, &results.facets)}
                {lists::packages(results.packages.iter().copied())}
                {pager(first, "", next)}
                {search_advice(&query, &results, &indexed.snapshot)}
            </div>
            <nav id="filters" aria-label="Filters">{each(Facet::VARIANTS, |&facet| values(&query, facet, &results.facets))}</nav>
        </div>
    };
    let is_waiting = results.packages.iter().any(|package| package.verdict == Verdict::Pending);
    let is_unlisted = !query.text.is_empty() || !query.filter.is_empty() || query.after.is_some();
    let page = Page::new(&title, "Pi packages with their verdicts, by job, cost and side effects.", body);
    Ok(Page { search: Some(&query), is_waiting, is_unlisted, ..page }.respond(&context))
}

/// The first pick, for a search that names a job.
fn use_case_pick(query: &Query, snapshot: &Snapshot) -> Html {
    if !query.filter.is_empty() || query.after.is_some() || snapshot.named(&query.text).is_some() {
        return Html::default();
    }
    let words = format!(" {} ", query.text.to_lowercase().replace(['-', '_'], " "));
    let named =
        UseCase::VARIANTS.iter().find(|use_case| words.contains(&format!(" {} ", use_case.label().to_lowercase())));
    maybe(named.and_then(|&use_case| Some((use_case, snapshot.ranking(use_case).best()?))), |(use_case, best)| {
        let snippets =
            snapshot.named(&best.name).and_then(|package| Snippets::new(&package.name, package.version.as_deref()));
        let all = link(&format!("/use-case/{use_case}"), "All picks");
        markup! {
            <div id="pick" class="panel stack tight">
                <div class="cluster spread"><p class="eyebrow">{format!("First pick for {}", use_case.label())}</p>{all}</div>
                {cluster([package_link(&best.name), verdict_badge(best.verdict)])}
                {note(&best.reason())}
                {maybe(snippets, |snippets| snippet("the install command", &snippets.pi_install))}
            </div>
        }
    })
}

fn orders(query: &Query) -> Html {
    let has_words = !query.text.is_empty();
    let current = if query.sort == Sort::Relevance && !has_words { Sort::Downloads } else { query.sort };
    let orders = Sort::VARIANTS.iter().filter(|&&sort| has_words || sort != Sort::Relevance);
    let orders = each(orders, |&sort| tab(query.link(sort, None).done(), sort.label(), sort == current));
    markup! { <nav class="tabs" aria-label="Order">{orders}</nav> }
}

fn chosen(query: &Query, counts: &FacetCounts) -> Html {
    cluster(query.filter.iter().map(|(facet, value)| {
        let label = counts.of(*facet).find(|(known, ..)| known == value).map_or(value.as_str(), |(_, label, _)| label);
        let label = format!("{}: {}", facet.title(), text::one_line(label, 60));
        let href = query.link(query.sort, Some((*facet, value))).done();
        markup! { <a class="chip chosen" href=href aria-label=format!("Remove the filter {label}")>{label.as_str()}</a> }
    }))
}

fn values(query: &Query, facet: Facet, counts: &FacetCounts) -> Html {
    let mut values: Vec<_> =
        counts.of(facet).filter(|(value, _, count)| *count > 0 || query.has(facet, value)).collect();
    if facet == Facet::UseCase {
        values.sort_by_key(|&(value, _, count)| (!query.has(facet, value), std::cmp::Reverse(count)));
    }
    let choices = |values: &[(&str, &str, u64)]| {
        each(values, |&(value, label, count)| {
            let (href, is_chosen) = (query.link(query.sort, Some((facet, value))).done(), query.has(facet, value));
            markup! { <a href=href aria-current=is_chosen.then_some("true")>{label}<span>{format::number(count)}</span></a> }
        })
    };
    let (shown, folded) = values.split_at(values.len().min(VALUES_SHOWN));
    let folded =
        when(!folded.is_empty(), || disclosure(Html::text(&format!("{} more", folded.len())), choices(folded)));
    when(!shown.is_empty(), || markup! { <div class="facet"><h2>{facet.title()}</h2>{choices(shown)}{folded}</div> })
}

/// What to try when the list is empty, or lacks the package whose name was typed.
fn search_advice(query: &Query, results: &Results, snapshot: &Snapshot) -> Html {
    let name = query.text.parse::<PackageSpec>().ok().map(|spec| spec.name.to_string());
    let unlisted =
        name.filter(|name| snapshot.named(name).is_none() && (results.total == 0 || name.contains(['-', '/'])));
    let not_listed = unlisted.as_ref().map(|name| {
        let place =
            if snapshot.missing.contains(name) { "was not found in this registry" } else { "is not in this catalog" };
        format!("A package called {name} {place}.")
    });
    let ask = maybe(unlisted, |name| ask_form(&name, "Fetch and probe it"));
    match (results.total, not_listed) {
        (0, _) if !query.filter.is_empty() => {
            let unfiltered = Query { filter: Vec::new(), ..query.clone() }.link(query.sort, None).done();
            let clear = button_link(&unfiltered, "Clear the filters");
            empty("No package passes these filters", "Take one off, or clear them all.", clear)
        }
        (0, Some(not_listed)) => empty("Nothing matches", &not_listed, ask),
        (0, None) if snapshot.packages.is_empty() => {
            empty("The catalog is empty", "Name a package to begin.", super::request::form())
        }
        (0, None) => {
            empty("Nothing matches", "Try fewer words, or name the job.", button_link("/request", "Ask for a package"))
        }
        (_, Some(not_listed)) => cluster([muted(&not_listed), ask]),
        (_, None) => Html::default(),
    }
}
