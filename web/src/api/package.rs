//! One package.

use axum::{
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, Utc};
use piprobe_shared::{PackageName, PackageSpec, Report, Verdict, change::Difference};
use piprobe_store::browse::Extras;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    json,
    parameters::{PackageParameter, PiParameter},
};
use crate::{
    http::{Name, RequestContext, Result, json_body},
    query::{detail::Detail, item::Item},
};

#[derive(Serialize, ToSchema)]
struct Package<'a> {
    #[serde(flatten)]
    item: Item<'a>,
    /// Null until this version has been probed on this Pi.
    report: Option<Report>,
    #[serde(flatten)]
    detail: Detail<'a>,
}

/// Get a package with its report
///
/// A version and Pi that have not been probed together are `pending`, and are put at the front of the queue.
/// Another version's verdict is never given in their place.
#[utoipa::path(get, path = "/api/v1/packages/{name}", tag = "Packages",
    params(PackageParameter, ("version" = Option<String>, Query, description = "A version or an npm range. The default is the latest."), PiParameter),
    responses((status = 200, description = "The package.", body = Package), (status = 404, description = "No such package, version or Pi.")))]
pub async fn get_package(context: RequestContext, name: Name) -> Result<Response> {
    let pinned = context
        .pin(&name.spec(&context.params)?, context.params.get("pi"), Extras { downloads: true, readme: false })
        .await?;
    let snapshot = context.app.catalog.snapshot();
    let (report, detail) = (context.report(&pinned).await?, Detail::new(&pinned, &snapshot));
    json(&Package { item: Item::new(&pinned.package, pinned.pi.as_deref()), report, detail })
}

#[derive(Deserialize, ToSchema)]
struct PackageRequest {
    #[schema(
        max_length = 214,
        pattern = r"^(@[A-Za-z0-9_~-][A-Za-z0-9._~-]*/[A-Za-z0-9_~-]|[A-Za-z0-9~])[A-Za-z0-9._~-]*$"
    )]
    name: String,
}

#[derive(Serialize, ToSchema)]
struct Accepted<'a> {
    name: &'a str,
    /// Where the package will appear.
    url: &'a str,
}

/// Ask for a package
///
/// It is fetched from the registry and probed ahead of other work. Each address may ask for 30 at once, and 120 an hour.
#[utoipa::path(post, path = "/api/v1/packages", tag = "Packages", request_body = PackageRequest,
    responses((status = 202, description = "It will be fetched.", body = Accepted), (status = 404, description = "The operator has hidden it.")))]
pub async fn request_package(context: RequestContext, body: Bytes) -> Result<Response> {
    let name: PackageName = json_body::<PackageRequest>(&body)?.name.parse()?;
    context.request_package(&name).await?;
    let url = format!("/api/v1/packages/{name}");
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, url.as_str())], json(&Accepted { name: name.as_str(), url: &url })?)
        .into_response())
}

#[derive(Serialize, ToSchema)]
struct Readme {
    /// As the package supplied it. Null when it has none.
    markdown: Option<String>,
    /// Sanitised, with its links resolved.
    html: Option<String>,
}

/// Get a package's README
#[utoipa::path(get, path = "/api/v1/readmes/{name}", tag = "Packages", params(PackageParameter),
    responses((status = 200, description = "The latest version's README.", body = Readme), (status = 404, description = "No such package.")))]
pub async fn get_readme(context: RequestContext, name: Name) -> Result<Response> {
    let spec = PackageSpec { name: name.package()?, wanted: None };
    let records = context.pin(&spec, None, Extras { downloads: false, readme: true }).await?.records;
    let html = context.app.readmes.html(&records, false).await?.map(String::from);
    json(&Readme { markdown: records.readme, html })
}

#[derive(Serialize, ToSchema)]
struct VersionDiff<'a> {
    from: Item<'a>,
    to: Item<'a>,
    /// Null until both versions have been probed.
    differences: Option<&'a [Difference]>,
}

/// Compare the behaviour of two versions
///
/// A version that has no report is queued.
#[utoipa::path(get, path = "/api/v1/diffs/{name}", tag = "Packages",
    params(
        PackageParameter,
        ("from" = Option<String>, Query, description = "The default is the version before `to`."),
        ("to" = Option<String>, Query, description = "The default is the latest version."),
        PiParameter,
    ),
    responses((status = 200, description = "What changed.", body = VersionDiff), (status = 404, description = "No such package, version or Pi.")))]
pub async fn get_diff(context: RequestContext, name: Name) -> Result<Response> {
    let diff = context.version_diff(name.package()?).await?;
    let [from, to] = [&diff.from, &diff.to].map(|pinned| Item::new(&pinned.package, pinned.pi.as_deref()));
    json(&VersionDiff { from, to, differences: diff.differences.as_deref() })
}

#[derive(Serialize, ToSchema)]
struct History<'a> {
    /// Newest first.
    items: Vec<PastVerdict<'a>>,
}

#[derive(Serialize, ToSchema)]
struct PastVerdict<'a> {
    version: &'a str,
    pi_version: &'a str,
    verdict: Verdict,
    summary: &'a str,
    rules_version: i32,
    recorded_at: DateTime<Utc>,
}

/// List the verdicts that a package has had
#[utoipa::path(get, path = "/api/v1/history/{name}", tag = "Packages", params(PackageParameter),
    responses((status = 200, description = "The last 50.", body = History), (status = 404, description = "No such package.")))]
pub async fn get_history(context: RequestContext, name: Name) -> Result<Response> {
    let pinned = context.pin(&PackageSpec { name: name.package()?, wanted: None }, None, Extras::default()).await?;
    let rows = context.app.store.verdict_history(pinned.package.id).await?;
    let items = rows.iter().map(|row| PastVerdict {
        version: &row.version,
        pi_version: &row.pi_version,
        verdict: *row.verdict,
        summary: &row.summary,
        rules_version: row.rules_version,
        recorded_at: row.recorded_at,
    });
    json(&History { items: items.collect() })
}
