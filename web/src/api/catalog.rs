//! Views across packages: use cases, tools, Pi's releases and the catalog's own state.

use axum::response::Response;
use piprobe_shared::UseCase;
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{json, parameters::WindowParameters};
use crate::{
    http::{Name, RequestContext, Result},
    query::{
        item::Window,
        pi::{self, PiChanges, PiVersion},
        status::Status,
        tool::{self, ToolOwners},
        use_case::{self, Ranked, UseCaseSummary},
    },
};

const DEFAULT_LIMIT: usize = 50;

#[derive(Serialize, ToSchema)]
#[schema(as = JobList)]
struct UseCaseList<'a> {
    items: Vec<UseCaseSummary<'a>>,
}

/// List the use cases, with the picks for each
#[utoipa::path(get, path = "/api/v1/use-cases", tag = "Use cases and tools",
    responses((status = 200, description = "Every use case.", body = UseCaseList)))]
pub async fn list_use_cases(context: RequestContext) -> Result<Response> {
    let snapshot = context.app.catalog.snapshot();
    json(&UseCaseList { items: UseCase::VARIANTS.iter().map(|&id| use_case::summary(&snapshot, id)).collect() })
}

#[derive(Serialize, ToSchema)]
#[schema(as = JobRanking)]
struct UseCaseRanking<'a> {
    #[serde(flatten)]
    use_case: UseCaseSummary<'a>,
    /// Best first: by outcome, then warnings, then cost, with downloads breaking near ties.
    items: Vec<Ranked<'a>>,
}

/// Rank the packages for one use case
#[utoipa::path(get, path = "/api/v1/use-cases/{id}", tag = "Use cases and tools", params(("id" = UseCase, Path), WindowParameters),
    responses((status = 200, description = "The ranking.", body = UseCaseRanking), (status = 404, description = "No such use case.")))]
pub async fn get_use_case(context: RequestContext, Name(id): Name) -> Result<Response> {
    let (id, window) = (use_case::parse(&id)?, Window::from_params(&context.params, DEFAULT_LIMIT)?);
    let snapshot = context.app.catalog.snapshot();
    json(&UseCaseRanking {
        use_case: use_case::summary(&snapshot, id),
        items: use_case::ranking(&snapshot, id, window),
    })
}

/// List the packages that offer a tool
#[utoipa::path(get, path = "/api/v1/tools/{name}", tag = "Use cases and tools",
    params(("name" = String, Path, description = "The name that the model sees.", example = "web_search"), WindowParameters),
    responses((status = 200, description = "Its packages.", body = ToolOwners), (status = 404, description = "No package offers it.")))]
pub async fn get_tool(context: RequestContext, Name(name): Name) -> Result<Response> {
    json(&tool::owners(&context.app.catalog.snapshot(), &name, Window::from_params(&context.params, DEFAULT_LIMIT)?)?)
}

#[derive(Serialize, ToSchema)]
struct PiVersionList<'a> {
    /// Newest first.
    items: Vec<PiVersion<'a>>,
}

/// List the versions of Pi that packages are probed on
#[utoipa::path(get, path = "/api/v1/pi-versions", tag = "Pi",
    responses((status = 200, description = "Each with its count of verdicts.", body = PiVersionList)))]
pub async fn list_pi_versions(context: RequestContext) -> Result<Response> {
    json(&PiVersionList { items: pi::versions(&context.app.catalog.snapshot()) })
}

/// See what a version of Pi broke and fixed
#[utoipa::path(get, path = "/api/v1/pi-versions/{version}", tag = "Pi",
    params(
        ("version" = String, Path, description = "A release of Pi."),
        ("from" = Option<String>, Query, description = "The Pi to compare with. The default is the tracked one before."),
        WindowParameters,
    ),
    responses((status = 200, description = "The packages whose verdict moved.", body = PiChanges), (status = 404, description = "Nothing was probed on it.")))]
pub async fn get_pi_version(context: RequestContext, Name(version): Name) -> Result<Response> {
    let snapshot = context.app.catalog.snapshot();
    json(&context.pi_changes(&snapshot, &version, Window::from_params(&context.params, DEFAULT_LIMIT)?).await?)
}

/// Get the queue, the coverage and the last crawl
#[utoipa::path(get, path = "/api/v1/status", tag = "Operations",
    responses((status = 200, description = "The catalog's state.", body = Status)))]
pub async fn get_status(context: RequestContext) -> Result<Response> {
    json(&context.app.status().await?)
}
