//! Asking npm's services with manners: a rate for each, back-off, retries, and bounds on time and size.

mod failure;
mod pace;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use chrono::{DateTime, Utc};
use piprobe_probe::npm::Registries;
use piprobe_shared::PackageName;
use piprobe_store::crawl::Service;
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderValue},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep},
};
use url::{Origin, Url};

pub use failure::{Cause, Failure};
use pace::Lane;
pub use pace::Pace;

use super::json;

/// Requests in flight for one job.
pub const CONCURRENCY: usize = 8;
const TRIES: u32 = 3;
/// After decompression. The largest packument known is about 39 MB.
const MAX_BODY_MB: usize = 64;
/// Only one body above this size is in memory at a time.
const LARGE_BODY_BYTES: usize = 4 << 20;
/// For the whole of a body, once it has begun.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

/// How long a request may wait out a service's 429s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// Someone is waiting.
    Brief,
    Long,
}

pub struct Request {
    pub service: Service,
    pub url: Url,
    pub patience: Patience,
    pub etag: Option<String>,
    /// Leaves out the operator's token.
    pub anonymous: bool,
    /// Makes it a POST.
    pub body: Option<serde_json::Value>,
}

impl Request {
    pub fn new(service: Service, url: Url) -> Self {
        Self { service, url, patience: Patience::Long, etag: None, anonymous: false, body: None }
    }
}

/// An answer that is a success, a 304 or a 404.
pub struct Reply {
    pub status: StatusCode,
    pub etag: Option<String>,
    pub body: String,
    _large: Option<OwnedSemaphorePermit>,
}

impl Reply {
    /// The JSON object of a success, from a service that has no other use for 404.
    pub fn object(&self) -> Result<json::Object<'_>, Cause> {
        match self.status {
            StatusCode::NOT_FOUND => Err(Cause::Missing(self.status)),
            _ => json::Object::parse(&self.body).ok_or(Cause::Garbled),
        }
    }
}

/// What was asked of one service.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    pub requests: u32,
    /// Those that were answered with 429.
    pub refused: u32,
}

pub struct Client {
    pub registries: Registries,
    pace: Pace,
    user_agent: Option<HeaderValue>,
    lanes: Mutex<HashMap<(Service, Origin), Arc<Lane>>>,
    traffic: Mutex<BTreeMap<Service, Traffic>>,
    large_body: Arc<Semaphore>,
}

impl Client {
    pub fn new(registries: Registries, pace: Pace, contact: Option<&str>) -> anyhow::Result<Self> {
        let user_agent = contact.map(|contact| format!("piprobe/{} ({})", env!("CARGO_PKG_VERSION"), contact.trim()));
        Ok(Self {
            registries,
            pace,
            user_agent: user_agent.map(HeaderValue::try_from).transpose().context("the contact must be one line")?,
            lanes: Mutex::default(),
            traffic: Mutex::default(),
            large_body: Arc::new(Semaphore::new(1)),
        })
    }

    /// Whether a name belongs to the default registry. A name from another may be private, and is sent nowhere else.
    pub fn is_public(&self, name: &str) -> bool {
        name.parse::<PackageName>()
            .is_ok_and(|name| self.registries.for_package(&name) == self.registries.default_url())
    }

    /// The requests since the last call.
    pub fn take_traffic(&self) -> BTreeMap<Service, Traffic> {
        std::mem::take(&mut self.traffic.lock().expect("counting does not panic"))
    }

    /// Asks until `parse` accepts an answer, or asking again is pointless. `parse` runs off the async threads.
    pub async fn call<T, P>(&self, request: Request, parse: P) -> Result<T, Failure>
    where
        T: Send + 'static,
        P: Fn(Reply) -> Result<T, Cause> + Clone + Send + 'static,
    {
        let lane = self.lane(&request);
        let patience_secs = match (request.patience, self.pace) {
            (Patience::Brief, _) => 10,
            (Patience::Long, Pace::Off) => 4 * 60,
            (Patience::Long, Pace::Polite) => 20 * 60,
        };
        let deadline = Instant::now() + Duration::from_secs(patience_secs);
        let mut tries = 0;
        loop {
            lane.turn(deadline).await.map_err(|cause| Failure::at(&request.url, cause))?;
            let parsed = match self.send(&request, &lane).await {
                Err(Cause::Busy) => continue,
                Err(cause) => Err(cause),
                Ok(reply) => {
                    let parse = parse.clone();
                    tokio::task::spawn_blocking(move || parse(reply)).await.unwrap_or(Err(Cause::Garbled))
                }
            };
            tries += 1;
            match parsed {
                Err(cause) if cause.is_transient() && tries < TRIES && Instant::now() < deadline => {
                    sleep(self.pace.retry_delay() * tries).await;
                }
                other => return other.map_err(|cause| Failure::at(&request.url, cause)),
            }
        }
    }

    fn lane(&self, request: &Request) -> Arc<Lane> {
        let mut lanes = self.lanes.lock().expect("finding a lane does not panic");
        let lane = lanes.entry((request.service, request.url.origin()));
        lane.or_insert_with(|| Arc::new(Lane::new(request.service, self.pace))).clone()
    }

    async fn send(&self, request: &Request, lane: &Lane) -> Result<Reply, Cause> {
        let method = if request.body.is_some() { Method::POST } else { Method::GET };
        let mut builder = self.registries.request(method, request.url.clone());
        builder = builder.header(header::ACCEPT, "application/json");
        builder = request.body.iter().fold(builder, |builder, body| builder.json(body));
        builder = request.etag.iter().fold(builder, |builder, etag| builder.header(header::IF_NONE_MATCH, etag));
        builder = self.user_agent.iter().fold(builder, |builder, agent| builder.header(header::USER_AGENT, agent));
        let wait = Duration::from_secs(if request.service == Service::Advisories { 60 } else { 30 });

        let (client, built) = builder.timeout(wait + BODY_TIMEOUT).build_split();
        let mut built = built?;
        if request.anonymous {
            built.headers_mut().remove(header::AUTHORIZATION);
        }

        let sent_at = Instant::now();
        let response = match tokio::time::timeout(wait, client.execute(built)).await {
            Ok(response) => response.map_err(Cause::from),
            Err(_) => Err(Cause::Unreachable("no answer in time".to_owned())),
        };
        let refused = response.as_ref().is_ok_and(|response| response.status() == StatusCode::TOO_MANY_REQUESTS);
        self.count(request.service, refused);
        let response = response.inspect_err(|cause| lane.unreachable(cause))?;
        if refused {
            let pause = lane.back_off(sent_at, retry_after(&response));
            if pause >= Duration::from_secs(5) {
                tracing::info!(
                    "{} asks us to slow down; leaving it for {} s",
                    request.service.label(),
                    pause.as_secs()
                );
            }
            return Err(Cause::Busy);
        }
        lane.answered();
        match response.status().as_u16() {
            200..300 | 304 | 404 => self.read(response).await,
            405 | 501 => Err(Cause::Missing(response.status())),
            _ => Err(Cause::Status(response.status())),
        }
    }

    async fn read(&self, mut response: Response) -> Result<Reply, Cause> {
        const MAX_BYTES: usize = MAX_BODY_MB << 20;
        if response.content_length().is_some_and(|length| length > MAX_BYTES as u64) {
            return Err(Cause::TooLarge(MAX_BODY_MB));
        }
        let (mut body, mut large) = (Vec::new(), None);
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_BYTES {
                return Err(Cause::TooLarge(MAX_BODY_MB));
            }
            if body.len() > LARGE_BODY_BYTES && large.is_none() {
                large = self.large_body.clone().acquire_owned().await.ok();
            }
            body.extend_from_slice(&chunk);
        }
        let etag = response.headers().get(header::ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        Ok(Reply { status: response.status(), etag, body: json::mend(body), _large: large })
    }

    fn count(&self, service: Service, refused: bool) {
        let mut traffic = self.traffic.lock().expect("counting does not panic");
        let traffic = traffic.entry(service).or_default();
        traffic.requests = traffic.requests.saturating_add(1);
        traffic.refused = traffic.refused.saturating_add(refused.into());
    }
}

/// `Retry-After`, in seconds or as a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let until_date = || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}
