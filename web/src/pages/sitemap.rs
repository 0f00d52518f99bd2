//! What search engines should and should not read.

use std::fmt::Write;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use piprobe_shared::UseCase;
use strum::VariantArray;

use crate::{
    http::{Problem, RequestContext, Result},
    ui::{Html, format},
};

/// The protocol allows 50,000 addresses in a file.
const PACKAGES_PER_FILE: usize = 45_000;
const FIXED_PAGES: [&str; 9] =
    ["/", "/packages", "/stack", "/compare", "/changes", "/pi", "/status", "/verdicts", "/api/docs"];

/// One file while that is enough, and then an index of numbered parts.
pub async fn get_sitemap(context: RequestContext) -> Result<Response> {
    let snapshot = context.app.catalog.snapshot();
    let origin = Html::text(&context.origin).into_string();
    let parts = snapshot.packages.len().div_ceil(PACKAGES_PER_FILE).max(1);
    let mut entries = String::new();
    let mut add = |element: &str, path: &str, modified: &str| {
        _ = writeln!(entries, "<{element}><loc>{origin}{path}</loc>{modified}</{element}>")
    };
    let root = match context.params.parsed::<usize>("part", "a whole number")?.or((parts == 1).then_some(0)) {
        None => {
            (0..parts).for_each(|part| add("sitemap", &format!("/sitemap.xml?part={part}"), ""));
            "sitemapindex"
        }
        Some(part) if part >= parts => return Err(Problem::not_found("The sitemap has no such part.")),
        Some(part) => {
            if part == 0 {
                FIXED_PAGES.iter().for_each(|path| add("url", path, ""));
                UseCase::VARIANTS.iter().for_each(|use_case| add("url", &format!("/use-case/{use_case}"), ""));
            }
            for package in snapshot.packages.iter().skip(part * PACKAGES_PER_FILE).take(PACKAGES_PER_FILE) {
                let modified = package.published_at.map(|at| format!("<lastmod>{}</lastmod>", at.date_naive()));
                add("url", &format::package_url(&package.name), &modified.unwrap_or_default());
            }
            "urlset"
        }
    };
    let xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{root} xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n{entries}</{root}>\n"
    );
    Ok(([(header::CONTENT_TYPE, "application/xml")], xml).into_response())
}

/// Keeps bots off filters, which combine without end, and off pinned versions, which queue probes.
pub async fn get_robots(context: RequestContext) -> String {
    let closed = ["/packages?", "/package/*?", "/diff/", "/compare?", "/stack?", "/stack/", "/subscribe", "/api/v1/"];
    let rules: String = closed.iter().flat_map(|path| ["Disallow: ", path, "\n"]).collect();
    format!("User-agent: *\n{rules}Sitemap: {}/sitemap.xml\n", context.origin)
}
