//! What handlers take from a request.

use anyhow::Context;
use axum::{
    extract::{FromRequestParts, Path},
    http::{header, request::Parts, uri::Authority},
};
use piprobe_shared::{PackageName, PackageSpec};
use serde::de::DeserializeOwned;

use super::{Client, Params, Problem, Result};
use crate::App;

/// One request: who asks, with which query, and at which address they see the site.
pub struct RequestContext {
    pub app: App,
    pub client: Client,
    pub params: Params,
    /// Such as `https://piprobe.example`. Without a public URL it comes from the Host header, so never mail it.
    pub origin: String,
    pub path: String,
}

impl FromRequestParts<App> for RequestContext {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let origin = match &app.settings.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None => {
                let host = parts.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
                let is_secure = parts.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
                let scheme = if is_secure { "https" } else { "http" };
                format!("{scheme}://{}", host.as_ref().map_or("localhost", Authority::as_str))
            }
        };
        Ok(Self {
            app: app.clone(),
            client: *parts.extensions.get().context("the request has no client")?,
            params: Params::parse(parts.uri.query().unwrap_or_default().as_bytes()),
            origin,
            path: parts.uri.path().to_owned(),
        })
    }
}

/// The rest of the path, where a scoped name may keep its slash or have it encoded.
pub struct Name(pub String);

impl Name {
    pub fn package(&self) -> Result<PackageName> {
        self.0.parse().map_err(|error| Problem::not_found(format!("{error}.")))
    }

    /// The package at the version in the query, or in the path as `name@version`.
    pub fn spec(&self, params: &Params) -> Result<PackageSpec> {
        let spec: PackageSpec = self.0.parse().map_err(|error| Problem::not_found(format!("{error}.")))?;
        Ok(PackageSpec { wanted: params.get("version").map(str::to_owned).or(spec.wanted), ..spec })
    }
}

impl FromRequestParts<App> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let segments = Path::<Vec<String>>::from_request_parts(parts, app).await;
        let Path(segments) = segments.map_err(|_| Problem::not_found("The address is not valid UTF-8."))?;
        Ok(Self(segments.join("/").trim_end_matches('/').to_owned()))
    }
}

/// Reads a JSON object, with or without a byte-order mark.
pub fn json_body<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // serde would also fill a struct from an array.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::bad_request("The body must be a JSON object."));
    }
    serde_json::from_slice(body).map_err(|error| {
        let cause = piprobe_shared::text::one_line(&error.to_string(), 300);
        Problem::bad_request(format!("The body cannot be read: {cause}."))
    })
}
