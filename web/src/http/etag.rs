//! Conditional requests for every response that is not a stream.

use axum::{
    body::{Body, HttpBody, to_bytes},
    http::{HeaderValue, StatusCode, header},
    response::Response,
};

/// Adds an ETag, and answers 304 when the client has it. The tag is weak, since compression comes later.
pub async fn tag(response: Response, known: Option<&HeaderValue>) -> Response {
    if response.status() != StatusCode::OK || response.body().size_hint().exact().is_none() {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let tag = format!("W/\"{:x}-{:08x}\"", bytes.len(), crc32fast::hash(&bytes));
    let mut known = known.and_then(|known| known.to_str().ok()).into_iter().flat_map(|known| known.split(','));
    let is_known = known.any(|known| known.trim() == "*" || known.trim().trim_start_matches("W/") == &tag[2..]);
    parts.headers.extend(HeaderValue::try_from(tag).map(|tag| (header::ETAG, tag)));
    if is_known {
        parts.status = StatusCode::NOT_MODIFIED;
        parts.headers.remove(header::CONTENT_LENGTH);
        return Response::from_parts(parts, Body::empty());
    }
    Response::from_parts(parts, Body::from(bytes))
}
