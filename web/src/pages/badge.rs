//! A verdict as an image for a README. It holds our own words only.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use piprobe_shared::Verdict;
use piprobe_store::browse::Extras;

use crate::http::{Name, Problem, RequestContext, Result};

const LABEL_WIDTH: usize = 58;

pub async fn get_badge(context: RequestContext, Name(file): Name) -> Result<Response> {
    let name = file.strip_suffix(".svg").ok_or_else(|| Problem::not_found("A badge's address ends in .svg."))?;
    let (spec, pi) = (Name(name.to_owned()).spec(&context.params)?, context.params.get("pi"));
    let snapshot = context.app.catalog.snapshot();
    let verdict = match snapshot.current(&spec, pi.or(snapshot.headline_pi())) {
        Some(package) => package.verdict,
        None => {
            // Badges are not rate-limited, and this one costs queries.
            context.app.limits.admit(context.client)?;
            context.pin(&spec, pi, Extras::default()).await?.package.verdict
        }
    };
    Ok(([(header::CONTENT_TYPE, "image/svg+xml"), (header::CACHE_CONTROL, "public, max-age=300")], svg(verdict))
        .into_response())
}

fn svg(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Ready => "#1a7f4b",
        Verdict::Caveats => "#9a6200",
        Verdict::NeedsSetup => "#1f64c8",
        Verdict::NeedsUi => "#7546c9",
        Verdict::Broken => "#c62f2f",
        Verdict::Suspicious => "#a1124f",
        Verdict::Unproven | Verdict::NotApplicable | Verdict::Pending => "#69707a",
    };
    let words = verdict.label();
    let side = words.len() * 13 / 2 + 14;
    let (width, label_middle, middle) = (LABEL_WIDTH + side, LABEL_WIDTH / 2, LABEL_WIDTH + side / 2);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="piprobe: {words}"><title>piprobe: {words}</title><clipPath id="r"><rect width="{width}" height="20" rx="3"/></clipPath><g clip-path="url(#r)"><rect width="{LABEL_WIDTH}" height="20" fill="#3b4048"/><rect x="{LABEL_WIDTH}" width="{side}" height="20" fill="{colour}"/></g><g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11"><text x="{label_middle}" y="14">piprobe</text><text x="{middle}" y="14">{words}</text></g></svg>"##
    )
}
