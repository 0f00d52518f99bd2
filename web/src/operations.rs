//! What a supervisor, a load balancer and Prometheus ask for.

use std::{fmt::Display, time::Duration};

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    http::{Problem, Result},
};

const DATABASE_PATIENCE: Duration = Duration::from_secs(2);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(check_health)).routes(routes!(check_readiness)).routes(routes!(get_metrics))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Operations", responses((status = 200, description = "It is.", body = String)))]
async fn check_health() -> &'static str {
    "ok\n"
}

/// Whether the process should be sent visitors
#[utoipa::path(get, path = "/readyz", tag = "Operations", responses(
    (status = 200, description = "The database answers and search is open.", body = String),
    (status = 503, description = "Not yet, or not now."),
))]
async fn check_readiness(State(app): State<App>) -> Result<&'static str> {
    let reason = match tokio::time::timeout(DATABASE_PATIENCE, app.store.revision()).await {
        Ok(Ok(_)) if app.catalog.indexed().text.is_some() => return Ok("ready\n"),
        Ok(Ok(_)) => "The search index is being built.",
        _ => "The database does not answer.",
    };
    Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, reason))
}

/// Figures for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "Operations", responses((status = 200, description = "The text format.", body = String)))]
async fn get_metrics(State(app): State<App>) -> impl IntoResponse {
    let mut metrics = Metrics::default();
    metrics.family("http_requests_total", "counter", "Requests answered by this process.");
    app.traffic.by_class().for_each(|(class, count)| metrics.labelled("http_requests_total", "status", class, count));
    metrics.family("http_request_duration_seconds", "histogram", "Time to the start of the response.");
    let mut requests = 0;
    for (bound, count) in app.traffic.within() {
        let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
        metrics.labelled("http_request_duration_seconds_bucket", "le", bound, count);
        requests = count;
    }
    metrics.sample("http_request_duration_seconds_sum", app.traffic.total_seconds());
    metrics.sample("http_request_duration_seconds_count", requests);

    let status = tokio::time::timeout(DATABASE_PATIENCE, app.status()).await.ok().and_then(Result::ok);
    metrics.gauge("database_up", "Whether the database answered this scrape.", u8::from(status.is_some()));
    if let Some(status) = status {
        metrics.family("packages", "gauge", "Listed packages, by their verdict on the headline Pi.");
        status.verdicts.iter().for_each(|(verdict, count)| metrics.labelled("packages", "verdict", verdict, count));
        metrics.family("probes_owed", "gauge", "Probes waiting or running, by reason.");
        status.queue.iter().for_each(|(reason, count)| metrics.labelled("probes_owed", "reason", reason, count));
        metrics.gauge("probes_parked", "Probes given up on.", status.parked_total);
        metrics.gauge("workers", "Worker processes that take jobs.", status.workers.working);
        metrics.gauge("workers_stopped", "Worker processes that are running and take no jobs.", status.workers.stopped);
        metrics.gauge("worker_slots", "Probes that can run at once.", status.workers.slots);
        metrics.gauge("crawl_queued", "Packages whose metadata is still to be read.", status.crawl.queued);
        let last_crawl = status.crawl.last_crawl_at.map_or(0, |at| at.timestamp());
        metrics.gauge("last_crawl_timestamp_seconds", "When a crawl last finished.", last_crawl);
        metrics.gauge("index_backlog", "Packages to check against this process's search index.", status.index_backlog);
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.0)
}

/// Prometheus's text format. Label values are our own keywords, so none needs escaping.
#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP piprobe_{name} {help}\n# TYPE piprobe_{name} {kind}\n");
    }

    fn sample(&mut self, name: &str, value: impl Display) {
        self.0 += &format!("piprobe_{name} {value}\n");
    }

    fn labelled(&mut self, name: &str, label: &str, label_value: impl Display, value: impl Display) {
        self.sample(&format!("{name}{{{label}=\"{label_value}\"}}"), value);
    }

    fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, "gauge", help);
        self.sample(name, value);
    }
}
