//! Predicting a stack.

use axum::{
    body::Bytes,
    http::{HeaderMap, header},
    response::Response,
};
use piprobe_shared::stack::{StackReport, export};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{json, parameters::PiParameter};
use crate::{
    http::{Problem, RequestContext, Result, json_body},
    query::stack,
};

/// Give `packages` or `file`.
#[derive(Deserialize, ToSchema)]
struct CheckRequest {
    /// In load order. Each is a name, a source, or an object with filters as in Pi's settings.
    #[schema(example = json!(["pi-demo", "npm:@acme/pi-tools@1.2.3"]))]
    packages: Option<Vec<Value>>,
    /// The text of a `settings.json`, an `orbi.toml` or a list of names.
    file: Option<String>,
    /// A release of Pi. The default is the headline version.
    pi: Option<String>,
    /// Whatever else a settings file holds.
    #[serde(flatten)]
    #[schema(ignore)]
    other: serde_json::Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
struct Check {
    #[serde(flatten)]
    report: StackReport,
    /// This stack's page.
    url: String,
    /// The stack, pinned, as Pi's settings.
    settings_json: String,
    orbi_toml: String,
}

/// Predict how a set of packages behaves together
///
/// The answer comes from each package's stored report, and nothing is run. The body may also be a `settings.json`
/// or an `orbi.toml` as it is. Pinned versions with no report are queued; nothing else of the request is kept.
#[utoipa::path(post, path = "/api/v1/check", tag = "Stacks", params(PiParameter),
    request_body(content((CheckRequest = "application/json"), (String = "text/plain"))),
    responses((status = 200, description = "The prediction.", body = Check), (status = 404, description = "No such Pi.")))]
pub async fn check_stack(context: RequestContext, headers: HeaderMap, body: Bytes) -> Result<Response> {
    if body.is_empty() {
        return Err(Problem::bad_request("The body is empty. Send a list of packages or a settings file."));
    }
    let is_json =
        headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let (file, pi) = match is_json.then(|| json_body::<CheckRequest>(&body)).transpose()? {
        Some(CheckRequest { file: Some(_), packages: Some(_), .. }) => {
            return Err(Problem::bad_request("Give either packages or file, and not both."));
        }
        Some(CheckRequest { file: Some(text), pi, .. }) => (stack::parse_file(text.as_bytes())?, pi),
        Some(CheckRequest { packages: Some(picks), pi, other, .. }) if other.is_empty() => {
            (stack::parse_picks(picks)?, pi)
        }
        settings => (stack::parse_file(&body)?, settings.and_then(|settings| settings.pi)),
    };
    let pi = pi.as_deref().or(context.params.get("pi"));
    let prediction = context.predict(file, pi).await?;
    json(&Check {
        url: format!("{}{}", context.origin, stack::link("/stack", &prediction.listed, pi)),
        settings_json: export::settings_json(&prediction.pinned),
        orbi_toml: export::orbi_toml(&prediction.pinned),
        report: prediction.report,
    })
}
