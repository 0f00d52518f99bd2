//! The whole catalog as one stream.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{TryStreamExt, stream};
use piprobe_store::dump::DumpLine;
use tower_http::{CompressionLevel, compression::CompressionLayer};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    http::{RequestContext, Result},
};

/// Bounds the reports in memory for one reader.
const PACKAGES_PER_CHUNK: u64 = 40;

pub fn routes() -> OpenApiRouter<App> {
    let routes = OpenApiRouter::new().routes(routes!(get_dump)).route("/api/v1/dump", get(get_dump));
    // The shared middleware compresses only whole bodies, so this stream has its own layer.
    routes.layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
}

/// Download the whole catalog
///
/// One line of JSON for each package, with its metadata and every report. `piprobe import` loads it.
#[utoipa::path(get, path = "/api/v1/dump.ndjson", tag = "Packages",
    responses((status = 200, description = "A stream of lines.", body = DumpLine, content_type = "application/x-ndjson")))]
async fn get_dump(context: RequestContext) -> Result<Response> {
    context.app.limits.admit_dump(context.client)?;
    // An error ends the stream without its last chunk, so no client takes part of a dump for the whole.
    let chunks = stream::try_unfold((context.app, 0), |(app, after)| async move {
        anyhow::Ok(chunk(&app, after).await?.map(|(lines, last)| (lines, (app, last))))
    });
    let body = Body::from_stream(chunks.inspect_err(|error| tracing::error!("a dump was cut short: {error:#}")));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}

/// The lines after the package with this id, and the id of the last of them.
async fn chunk(app: &App, after: i64) -> anyhow::Result<Option<(Vec<u8>, i64)>> {
    let _permit = app.limits.bulk_readers.acquire().await?;
    let page = app.store.dump_page(after, PACKAGES_PER_CHUNK).await?;
    let Some(&(last, _)) = page.last() else { return Ok(None) };
    tokio::task::spawn_blocking(move || {
        let mut lines = Vec::new();
        for (_, line) in page {
            serde_json::to_writer(&mut lines, &line)?;
            lines.push(b'\n');
        }
        Ok(Some((lines, last)))
    })
    .await?
}
