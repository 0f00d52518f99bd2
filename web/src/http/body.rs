//! ETags and compression, for every response that is not a stream.

use axum::{
    body::{Body, HttpBody, to_bytes},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::Response,
};
use sirocco::{Format, deflate::Level};

/// A shorter body fits one packet as it is.
const COMPRESSED_FROM_BYTES: usize = 512;

/// What a request says about the body that it wants.
pub struct Preferences {
    is_read: bool,
    known_tags: Option<HeaderValue>,
    takes_gzip: bool,
}

impl Preferences {
    pub fn of(method: &Method, headers: &HeaderMap) -> Self {
        let codings =
            headers.get(header::ACCEPT_ENCODING).and_then(|codings| codings.to_str().ok()).unwrap_or_default();
        let takes_gzip = codings.split(',').any(|coding| {
            let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
            name.trim().eq_ignore_ascii_case("gzip") && weight.trim().trim_start_matches("q=").parse() != Ok(0.0_f32)
        });
        let is_read = method == Method::GET || method == Method::HEAD;
        Self { is_read, known_tags: headers.get(header::IF_NONE_MATCH).cloned(), takes_gzip }
    }

    pub async fn apply(self, response: Response) -> Response {
        if response.body().size_hint().exact().is_none_or(|bytes| bytes == 0) {
            return response;
        }
        let (mut parts, body) = response.into_parts();
        let mut bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.headers.append(header::VARY, HeaderValue::from_static("accept-encoding"));
        if self.is_read && parts.status == StatusCode::OK {
            // Weak, so that it stands for the compressed form too.
            let tag = format!("W/\"{:x}-{:08x}\"", bytes.len(), crc32fast::hash(&bytes));
            let is_known = self.knows(&tag[2..]);
            parts.headers.extend(HeaderValue::try_from(tag).map(|tag| (header::ETAG, tag)));
            if is_known {
                parts.status = StatusCode::NOT_MODIFIED;
                return Response::from_parts(parts, Body::empty());
            }
        }
        let is_packed = parts.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind == "image/png");
        if self.takes_gzip && bytes.len() >= COMPRESSED_FROM_BYTES && !is_packed {
            bytes = sirocco::compress(Format::Gzip, Level::FASTEST, &bytes).into();
            parts.headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        Response::from_parts(parts, Body::from(bytes))
    }

    fn knows(&self, tag: &str) -> bool {
        let known = self.known_tags.as_ref().and_then(|known| known.to_str().ok()).unwrap_or_default();
        known.split(',').map(str::trim).any(|known| known == "*" || known.trim_start_matches("W/") == tag)
    }
}
