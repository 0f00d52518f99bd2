//! The JSON API under `/api/v1`, and its OpenAPI document.

mod catalog;
mod check;
mod dump;
mod package;
mod parameters;
mod search;

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    body::Bytes,
    http::header,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use serde::Serialize;
use utoipa::{
    OpenApi,
    openapi::{self, Content, Ref, RefOr, ResponseBuilder},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    http::{ProblemBody, RequestContext, Result},
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "piprobe",
        description = "What Pi packages were seen to do under the real Pi in a sandbox. Reads need no key. \
                       Every string that comes from a package is untrusted text.",
    ),
    components(schemas(ProblemBody))
)]
struct Document;

/// Errors that any operation can give, besides those that it lists.
const COMMON_ERRORS: [(&str, &str); 6] = [
    ("400", "A parameter or the body is not valid."),
    ("413", "The body is too large."),
    ("414", "The address is too long."),
    ("429", "Too many requests. `Retry-After` says how many seconds to wait."),
    ("500", "The catalog failed."),
    ("503", "The catalog is starting or overloaded."),
];

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(search::list_packages, package::request_package))
        .routes(routes!(package::get_package))
        .routes(routes!(package::get_readme))
        .routes(routes!(package::get_diff))
        .routes(routes!(package::get_history))
        .routes(routes!(search::look_up, search::look_up_many))
        .routes(routes!(catalog::list_use_cases))
        .routes(routes!(catalog::get_use_case))
        .routes(routes!(catalog::get_tool))
        .routes(routes!(catalog::list_pi_versions))
        .routes(routes!(catalog::get_pi_version))
        .routes(routes!(catalog::get_status))
        .routes(routes!(check::check_stack))
        // OpenAPI has no way to say that a scoped name may keep its slash.
        .route("/api/v1/packages/{name}/{rest}", get(package::get_package))
        .route("/api/v1/readmes/{name}/{rest}", get(package::get_readme))
        .route("/api/v1/diffs/{name}/{rest}", get(package::get_diff))
        .route("/api/v1/history/{name}/{rest}", get(package::get_history))
        .merge(dump::routes())
}

/// Adds the OpenAPI document of these routes, and the page that shows it.
pub fn with_reference(documented: OpenApiRouter<App>) -> Router<App> {
    let (router, document) = documented.split_for_parts();
    let document = Arc::new(LazyLock::new(|| complete(document)));
    let for_page = document.clone();
    let to_page = || get(async || Redirect::temporary("/api/docs"));
    router
        .route("/api/v1/openapi.json", get(async move || json(&**document)))
        .route("/api/docs", get(async move |context: RequestContext| crate::pages::show_api(&context, &for_page)))
        .route("/api", to_page())
        .route("/api/v1", to_page())
        .route("/api/v1/docs", to_page())
}

/// Adds what the operations' own annotations leave out.
fn complete(mut document: openapi::OpenApi) -> serde_json::Value {
    for path in document.paths.paths.values_mut() {
        let methods = [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
        methods.into_iter().flatten().for_each(describe_errors);
    }
    let mut document = serde_json::json!(document);
    allow_empty_values(&mut document);
    document
}

/// An empty query parameter counts as absent. utoipa has no field that says so, and a list may be empty as it is.
fn allow_empty_values(document: &mut serde_json::Value) {
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    let operations = paths.filter_map(|path| path.as_object_mut()).flat_map(|path| path.values_mut());
    let parameters = operations.filter_map(|operation| operation.get_mut("parameters")?.as_array_mut()).flatten();
    let is_single =
        |parameter: &serde_json::Value| parameter["required"] != true && parameter["schema"]["type"] != "array";
    for parameter in parameters.filter(|parameter| parameter["in"] == "query" && is_single(parameter)) {
        parameter["allowEmptyValue"] = true.into();
    }
}

fn describe_errors(operation: &mut openapi::path::Operation) {
    let responses = &mut operation.responses.responses;
    for (status, meaning) in COMMON_ERRORS {
        responses.entry(status.to_owned()).or_insert_with(|| ResponseBuilder::new().description(meaning).into());
    }
    for (_, response) in responses.range_mut("400".to_owned()..) {
        if let RefOr::T(response) = response {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content = [("application/problem+json".to_owned(), problem.into())].into();
        }
    }
}

/// Answers with a value that may borrow from the catalog.
fn json(value: &impl Serialize) -> Result<Response> {
    let mut body = Vec::with_capacity(16 << 10);
    serde_json::to_writer(&mut body, value).map_err(anyhow::Error::from)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], Bytes::from(body)).into_response())
}
