//! The request that each service receives, and the JSON responses that they share.

use std::collections::HashMap;

use axum::{
    Json,
    body::Bytes,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;

/// A request as a service sees it.
pub struct Call {
    /// Percent-decoded, without the leading slash.
    pub path: String,
    pub query: HashMap<String, String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn number<N: std::str::FromStr>(&self, parameter: &str) -> Option<N> {
        self.query.get(parameter)?.parse().ok()
    }
}

pub fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}

pub fn json_bytes(body: impl Into<Bytes>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}
