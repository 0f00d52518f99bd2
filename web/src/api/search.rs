//! Lists of packages: by search, and by name.

use axum::{body::Bytes, response::Response};
use piprobe_shared::PackageSpec;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    json,
    parameters::{PiParameter, SearchParameters},
};
use crate::{
    catalog::{FacetCounts, Query},
    http::{Problem, RequestContext, Result, json_body},
    query::{item::Item, search::MAX_LIMIT},
};

const DEFAULT_LIMIT: usize = 20;

#[derive(Serialize, ToSchema)]
struct PackageList<'a> {
    /// How many packages match, over all pages.
    total: usize,
    items: Vec<Item<'a>>,
    /// Null on the last page.
    next_cursor: Option<String>,
    /// For each filter, how many packages each of its values would give.
    #[schema(value_type = HashMap<String, HashMap<String, u64>>)]
    facets: FacetCounts<'a>,
}

/// Search packages
///
/// Each package is at its latest version, on the headline Pi.
#[utoipa::path(get, path = "/api/v1/packages", tag = "Packages", params(SearchParameters),
    responses((status = 200, description = "One page of packages.", body = PackageList)))]
pub async fn list_packages(context: RequestContext) -> Result<Response> {
    let query = Query::from_params(&context.params, DEFAULT_LIMIT)?;
    let indexed = context.indexed_for(&query).await?;
    let results = indexed.search(&query)?;
    json(&PackageList {
        total: results.total,
        items: results.packages.iter().map(|package| Item::new(package, indexed.snapshot.headline_pi())).collect(),
        next_cursor: results.next.map(|cursor| cursor.to_string()),
        facets: results.facets,
    })
}

#[derive(Deserialize, ToSchema)]
struct LookupRequest {
    /// Each is `name`, `name@version` or `npm:name@version`.
    #[schema(max_items = 100)]
    packages: Vec<String>,
    /// A release of Pi. The default is the headline version.
    pi: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Lookup<'a> {
    /// In the order asked for.
    items: Vec<Item<'a>>,
    missing: Vec<Missing<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Missing<'a> {
    /// As it was asked for.
    package: &'a str,
    detail: String,
}

/// Look up several packages
///
/// A pinned version with no report is `pending`, and is queued.
#[utoipa::path(get, path = "/api/v1/lookup", tag = "Packages",
    params(("package" = Option<Vec<String>>, Query, description = "`name` or `name@version`; up to 100."), PiParameter),
    responses((status = 200, description = "Those found and those not.", body = Lookup), (status = 404, description = "No such Pi.")))]
pub async fn look_up(context: RequestContext) -> Result<Response> {
    answer(&context, &context.params.list("package").collect::<Vec<_>>(), context.params.get("pi")).await
}

/// Look up several packages, from a JSON body
#[utoipa::path(post, path = "/api/v1/lookup", tag = "Packages", request_body = LookupRequest,
    responses((status = 200, description = "Those found and those not.", body = Lookup), (status = 404, description = "No such Pi.")))]
pub async fn look_up_many(context: RequestContext, body: Bytes) -> Result<Response> {
    let request: LookupRequest = json_body(&body)?;
    answer(&context, &request.packages.iter().map(String::as_str).collect::<Vec<_>>(), request.pi.as_deref()).await
}

async fn answer(context: &RequestContext, specs: &[&str], pi: Option<&str>) -> Result<Response> {
    if specs.len() > MAX_LIMIT {
        return Err(Problem::bad_request("One look-up takes at most 100 packages."));
    }
    let pi_version = context.pi_version(pi).await?;
    let snapshot = context.app.catalog.snapshot();
    let (mut packages, mut missing) = (Vec::new(), Vec::new());
    for &typed in specs {
        let current = typed.parse::<PackageSpec>().ok().and_then(|spec| snapshot.current(&spec, pi_version.as_deref()));
        let found = match current {
            Some(package) => Ok(package.clone()),
            None => context.find_typed(typed, pi).await?.map(|pinned| pinned.package),
        };
        match found {
            Ok(package) => packages.push(package),
            Err(detail) => missing.push(Missing { package: typed, detail }),
        }
    }
    json(&Lookup { items: packages.iter().map(|package| Item::new(package, pi_version.as_deref())).collect(), missing })
}
