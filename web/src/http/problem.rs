//! Errors, as `application/problem+json` for programs and as a page for people.

use axum::{
    body::{Body, to_bytes},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use piprobe_shared::{name::InvalidName, text};
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A request that cannot be answered, with the reason in words for whoever made it.
#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
    retry_after_secs: Option<u64>,
}

/// An error, as RFC 9457 describes.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody<'a> {
    /// Always `about:blank`: the status says what kind of error it is.
    r#type: &'a str,
    title: &'a str,
    status: u16,
    /// The cause, and what to do about it.
    detail: &'a str,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), retry_after_secs: None }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn too_many(what: &str, wait_secs: u64) -> Self {
        let detail =
            format!("Too many {what} from your address. Try again in {}.", text::count(wait_secs as usize, "second"));
        Self { retry_after_secs: Some(wait_secs), ..Self::new(StatusCode::TOO_MANY_REQUESTS, detail) }
    }

    fn to_json(&self) -> String {
        let title = self.status.canonical_reason().unwrap_or("Error");
        let body = ProblemBody { r#type: "about:blank", title, status: self.status.as_u16(), detail: &self.detail };
        serde_json::to_string(&body).unwrap_or_default()
    }
}

/// Our own failure. Its cause goes to the log and not to the visitor.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("a request failed: {error:#}");
        let detail = "The catalog could not answer. The cause is in its log; try again soon.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
    }
}

impl From<InvalidName> for Problem {
    fn from(error: InvalidName) -> Self {
        Self::bad_request(format!("{error}."))
    }
}

/// The body is left to [`present`], which knows who asked.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = self.status.into_response();
        response.headers_mut().extend(self.retry_after_secs.map(|secs| (header::RETRY_AFTER, HeaderValue::from(secs))));
        response.extensions_mut().insert(self);
        response
    }
}

/// Renders an error as HTML.
pub type ErrorPage = fn(&Problem) -> String;

/// Gives every error, axum's own included, a body: the `page`, or else JSON. A page that shows its own error is kept.
pub async fn present(response: Response, page: Option<ErrorPage>) -> Response {
    let is_error = response.status().is_client_error() || response.status().is_server_error();
    let media_type = response.headers().get(header::CONTENT_TYPE);
    if !is_error || media_type.is_some_and(|media_type| !media_type.as_bytes().starts_with(b"text/plain")) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None if parts.status == StatusCode::METHOD_NOT_ALLOWED => {
            Problem::new(parts.status, "This address does not take that method.")
        }
        None => {
            let said = to_bytes(body, 1 << 16).await.unwrap_or_default();
            Problem::new(parts.status, text::one_line(&String::from_utf8_lossy(&said), 300))
        }
    };
    let (media_type, body) = match page {
        Some(page) => ("text/html; charset=utf-8", page(&problem)),
        None => ("application/problem+json", problem.to_json()),
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    Response::from_parts(parts, Body::from(body))
}
