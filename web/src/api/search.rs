//! Lists of packages: by search, and by name.

use axum::{body::Bytes, response::Response};
use piprobe_shared::PackageSpec;
use piprobe_store::browse::Extras;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    json,
    parameters::{PiParameter, SearchParameters},
};
use crate::{
    catalog::{FacetCounts, Query},
    http::{Problem, Result, Visit, json_body},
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
pub async fn list_packages(visit: Visit) -> Result<Response> {
    let query = Query::from_params(&visit.params, DEFAULT_LIMIT)?;
    let snapshot = visit.app.catalog.snapshot_for(&query).await?;
    let results = snapshot.search(&query)?;
    json(&PackageList {
        total: results.total,
        items: results.cards.iter().map(|card| Item::new(card, snapshot.shelf.headline_pi())).collect(),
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
pub async fn look_up(visit: Visit) -> Result<Response> {
    answer(&visit, &visit.params.list("package").collect::<Vec<_>>(), visit.params.get("pi")).await
}

/// Look up several packages, from a JSON body
#[utoipa::path(post, path = "/api/v1/lookup", tag = "Packages", request_body = LookupRequest,
    responses((status = 200, description = "Those found and those not.", body = Lookup), (status = 404, description = "No such Pi.")))]
pub async fn look_up_many(visit: Visit, body: Bytes) -> Result<Response> {
    let request: LookupRequest = json_body(&body)?;
    answer(&visit, &request.packages.iter().map(String::as_str).collect::<Vec<_>>(), request.pi.as_deref()).await
}

async fn answer(visit: &Visit, packages: &[&str], pi: Option<&str>) -> Result<Response> {
    if packages.len() > MAX_LIMIT {
        return Err(Problem::bad_request("One look-up takes at most 100 packages."));
    }
    let pi_version = visit.pi_version(pi).await?;
    let shelf = visit.app.catalog.shelf();
    let (mut cards, mut missing) = (Vec::new(), Vec::new());
    for &package in packages {
        let found = match package.parse::<PackageSpec>() {
            Ok(spec) => match shelf.current(&spec, pi_version.as_deref()) {
                Some(card) => Ok(card.clone()),
                None => visit
                    .find(&spec, pi, Extras::default())
                    .await?
                    .map(|pinned| pinned.card)
                    .map_err(|absent| absent.explain(&spec.name)),
            },
            Err(invalid) => Err(format!("{invalid}.")),
        };
        match found {
            Ok(card) => cards.push(card),
            Err(detail) => missing.push(Missing { package, detail }),
        }
    }
    json(&Lookup { items: cards.iter().map(|card| Item::new(card, pi_version.as_deref())).collect(), missing })
}
