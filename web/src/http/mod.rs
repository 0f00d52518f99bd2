//! What every request passes through: limits, one shape for errors, security headers, ETags and compression.

mod assets;
mod body;
mod client;
mod context;
mod limits;
mod params;
mod problem;
mod traffic;

use std::time::{Duration, Instant};

pub use assets::asset_url;
use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
pub use client::Client;
pub use context::{Name, RequestContext, json_body};
pub use limits::Limits;
pub use params::{Link, Params, encode_segment, one_of, refuse};
pub use problem::{Problem, ProblemBody, Result};
use tower_http::catch_panic::CatchPanicLayer;
pub use traffic::Traffic;

use crate::App;

/// A stack of 500 pinned packages fits.
const MAX_URL_BYTES: usize = 32 << 10;
/// The largest settings file that a stack check reads, with room for a form's encoding.
const MAX_BODY_BYTES: usize = 2 << 20;
/// Frees what a stalled upload or database holds. A response that has begun to stream is not cut.
const TIME_LIMIT: Duration = Duration::from_secs(40);

macro_rules! content_policy {
    ($images:literal) => {
        HeaderValue::from_static(concat!(
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'",
            $images,
            "; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ))
    };
}

/// For the page of a visitor who has asked to see a README's images.
pub const POLICY_WITH_IMAGES: HeaderValue = content_policy!(" https:");

const DEFAULT_HEADERS: [(HeaderName, HeaderValue); 4] = [
    (header::CONTENT_SECURITY_POLICY, content_policy!("")),
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
    (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
];

const CORS_HEADERS: [(HeaderName, HeaderValue); 2] = [
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("etag, retry-after")),
];

pub fn wrap(routes: Router<App>, app: App, error_page: problem::ErrorPage) -> Router {
    let routes = routes
        .route("/static/{file}", get(assets::get_asset))
        .route("/favicon.ico", get(assets::get_favicon))
        .fallback(async || Problem::not_found("There is nothing at this address."))
        .with_state(app.clone());
    let service = tower::ServiceBuilder::new()
        .layer(middleware::from_fn_with_state((app, error_page), respond))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(CatchPanicLayer::custom(|_| Problem::from(anyhow::anyhow!("a handler panicked")).into_response()))
        .service(routes);
    Router::new().fallback_service(service)
}

async fn respond(
    State((app, error_page)): State<(App, problem::ErrorPage)>,
    mut request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let client = Client::of(&request, &app.settings.trusted_proxies);
    request.extensions_mut().insert(client);
    let (method, uri) = (request.method().clone(), request.uri().clone());
    // Answered as a GET, so that its headers are the same. The outer router drops the body.
    if method == Method::HEAD {
        *request.method_mut() = Method::GET;
    }
    let preferences = body::Preferences::of(&method, request.headers());
    let reads = is_read(&method, uri.path());
    let is_preflight =
        method == Method::OPTIONS && request.headers().contains_key(header::ACCESS_CONTROL_REQUEST_METHOD);
    let response = match admit(&app, &request, client) {
        Err(problem) => problem.into_response(),
        Ok(()) if is_preflight => preflight(uri.path()),
        Ok(()) => tokio::time::timeout(TIME_LIMIT, next.run(request)).await.unwrap_or_else(|_| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The request took too long. Try again.").into_response()
        }),
    };
    let error_page = (!is_for_programs(uri.path())).then_some(error_page);
    let mut response = preferences.apply(problem::present(response, error_page).await).await;
    let cors = (reads && is_for_programs(uri.path())).then_some(CORS_HEADERS);
    for (name, value) in DEFAULT_HEADERS.into_iter().chain(cors.into_iter().flatten()) {
        response.headers_mut().entry(name).or_insert(value);
    }
    app.traffic.record(response.status(), started.elapsed());
    response
}

fn admit(app: &App, request: &Request, client: Client) -> Result<()> {
    if request.uri().path_and_query().is_some_and(|url| url.as_str().len() > MAX_URL_BYTES) {
        return Err(Problem::new(StatusCode::URI_TOO_LONG, "The address is longer than 32 KiB."));
    }
    let declared = request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|bytes: usize| bytes > MAX_BODY_BYTES) {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "The request's body is larger than 2 MiB."));
    }
    // An image proxy fetches every README's badge from a few addresses, and a balancer polls the checks.
    let is_free =
        ["/static/", "/badge/", "/healthz", "/readyz"].iter().any(|free| request.uri().path().starts_with(free));
    if is_free { Ok(()) } else { app.limits.admit(client) }
}

fn is_for_programs(path: &str) -> bool {
    ["/api/v1", "/feeds/", "/badge/", "/healthz", "/readyz", "/metrics"].iter().any(|prefix| path.starts_with(prefix))
}

/// Whether pages on other sites may make this request. A subscription is its owner's alone.
fn is_read(method: &Method, path: &str) -> bool {
    let asks_only = path == "/api/v1/check" || path == "/api/v1/lookup";
    let is_private = path.starts_with("/api/v1/subscriptions") || path == "/metrics";
    asks_only || (!is_private && [Method::GET, Method::HEAD, Method::OPTIONS].contains(method))
}

fn preflight(path: &str) -> Response {
    let (methods, request_header) =
        if is_read(&Method::POST, path) { ("GET, HEAD, POST", "content-type") } else { ("GET, HEAD", "if-none-match") };
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, methods),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, request_header),
        (header::ACCESS_CONTROL_MAX_AGE, "86400"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}
