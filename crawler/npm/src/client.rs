//! The HTTP client for npm's services: rate limits, back-off, retries, and bounds on time and size.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use chrono::{DateTime, Utc};
use piprobe_shared::{PackageName, Service};
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout},
};
use url::{Origin, Url};

use crate::{Cause, Failure, Pace, Registries, pace::RateLimiter};

/// After decompression. The largest packument known is about 39 MB.
const MAX_BODY_MB: usize = 64;
/// The crawler holds only one body above this size in memory at a time.
const LARGE_BODY_BYTES: usize = 4 << 20;
/// For the whole of a body that the crawler reads, once it has begun.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
const INSTALL_RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(2)];

/// How long a request may wait out a service's 429s.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// An install is waiting. The request is not rate limited, and a 429 is retried like any other failure.
    Install,
    /// A user is waiting.
    Brief,
    Long,
}

pub struct Request {
    pub service: Service,
    pub url: Url,
    pub patience: Patience,
    pub accept: &'static str,
    pub max_mb: usize,
    pub etag: Option<String>,
    /// Leaves out the operator's token.
    pub anonymous: bool,
    /// Makes it a POST.
    pub body: Option<serde_json::Value>,
}

impl Request {
    pub fn new(service: Service, url: Url) -> Self {
        let (patience, accept, max_mb) = (Patience::Long, "application/json", MAX_BODY_MB);
        Self { service, url, patience, accept, max_mb, etag: None, anonymous: false, body: None }
    }
}

/// An answer that is a success, a 304 or a 404.
pub struct Reply {
    pub status: StatusCode,
    pub etag: Option<String>,
    pub body: Vec<u8>,
}

/// What was asked of one service.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    pub requests: u32,
    /// Those that were answered with 429.
    pub refused: u32,
}

/// Clones share their rate limits and their counts.
#[derive(Clone)]
pub struct Client {
    pub registries: Registries,
    pace: Pace,
    user_agent: Option<HeaderValue>,
    limiters: Arc<Mutex<Limiters>>,
    traffic: Arc<Mutex<BTreeMap<Service, Traffic>>>,
    large_body: Arc<Semaphore>,
}

type Limiters = HashMap<(Service, Origin), Arc<RateLimiter>>;

impl Client {
    /// A client that leaves no gaps between requests.
    pub fn new(registries: Registries) -> Self {
        let (user_agent, limiters, traffic) = Default::default();
        Self { registries, pace: Pace::Off, user_agent, limiters, traffic, large_body: Arc::new(Semaphore::new(1)) }
    }

    /// A client for a crawl. `contact` goes in the User-Agent.
    pub fn paced(registries: Registries, pace: Pace, contact: Option<&str>) -> anyhow::Result<Self> {
        let user_agent = contact.map(|contact| format!("piprobe/{} ({})", env!("CARGO_PKG_VERSION"), contact.trim()));
        let user_agent = user_agent.map(HeaderValue::try_from).transpose().context("the contact must be one line")?;
        Ok(Self { pace, user_agent, ..Self::new(registries) })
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

    /// A file that an install needs, or None when the server does not have it.
    pub async fn download(&self, url: Url, accept: &'static str, max_mb: usize) -> Result<Option<Vec<u8>>, Failure> {
        let request = Request { patience: Patience::Install, accept, max_mb, ..Request::new(Service::Registry, url) };
        match self.call(request, |reply| Ok(reply.status.is_success().then_some(reply.body))).await {
            Err(failure) if failure.cause == Cause::Status(StatusCode::GONE) => Ok(None),
            other => other,
        }
    }

    /// Asks until `parse` accepts an answer, or asking again is pointless. `parse` runs off the async threads.
    pub async fn call<T, P>(&self, request: Request, parse: P) -> Result<T, Failure>
    where
        T: Send + 'static,
        P: Fn(Reply) -> Result<T, Cause> + Clone + Send + 'static,
    {
        let paced_delays = [1, 2].map(|n| self.pace.retry_delay() * n);
        let (delays, patience_secs) = match (request.patience, self.pace) {
            (Patience::Install, _) => (INSTALL_RETRY_DELAYS, None),
            (Patience::Brief, _) => (paced_delays, Some(10)),
            (Patience::Long, Pace::Off) => (paced_delays, Some(4 * 60)),
            (Patience::Long, Pace::Polite) => (paced_delays, Some(20 * 60)),
        };
        let deadline = patience_secs.map(|secs| Instant::now() + Duration::from_secs(secs));
        let mut delays = delays.into_iter();
        let mut failure = loop {
            let response = match deadline {
                None => self.send(&request, None).await,
                Some(deadline) => match self.send_paced(&request, deadline).await {
                    Ok(response) => response,
                    Err(cause) => break cause.into(),
                },
            };
            let failure = match async { self.read(&request, response?, parse.clone()).await }.await {
                Ok(parsed) => return Ok(parsed),
                Err(failure) => failure,
            };
            match delays.next() {
                Some(delay) if failure.cause.is_transient() && deadline.is_none_or(|end| Instant::now() < end) => {
                    sleep(delay).await;
                }
                _ => break failure,
            }
        };
        failure.origin = Some(request.url.origin().ascii_serialization());
        Err(failure)
    }

    /// Sends within the service's rate limit, and again after each 429. The outer error means that the service is
    /// down, or paused until after `deadline`.
    async fn send_paced(&self, request: &Request, deadline: Instant) -> Result<Result<Response, Failure>, Cause> {
        let Request { service, url, .. } = request;
        let limiter = (self.limiters.lock().expect("finding a limiter does not panic").entry((*service, url.origin())))
            .or_insert_with(|| Arc::new(RateLimiter::new(*service, self.pace)))
            .clone();
        let wait = Duration::from_secs(if *service == Service::Advisories { 60 } else { 30 });
        loop {
            limiter.wait(deadline).await?;
            let sent_at = Instant::now();
            let response = timeout(wait, self.send(request, Some(wait + BODY_TIMEOUT))).await;
            let response = response.unwrap_or_else(|_| Err(Cause::timed_out().into()));
            let refused = response.as_ref().is_ok_and(|response| response.status() == StatusCode::TOO_MANY_REQUESTS);
            self.count(*service, refused);
            match &response {
                Ok(response) if refused => {
                    let pause_secs = limiter.back_off(sent_at, retry_after(response.headers())).as_secs();
                    if pause_secs >= 5 {
                        tracing::info!("{} asks us to slow down; leaving it for {pause_secs} s", service.label());
                    }
                    continue;
                }
                Ok(_) => limiter.answered(),
                Err(failure) => limiter.unreachable(&failure.cause),
            }
            return Ok(response);
        }
    }

    async fn send(&self, request: &Request, time_limit: Option<Duration>) -> Result<Response, Failure> {
        let method = if request.body.is_some() { Method::POST } else { Method::GET };
        let mut builder = self.registries.request(method, request.url.clone()).header(header::ACCEPT, request.accept);
        builder = request.body.iter().fold(builder, |builder, body| builder.json(body));
        builder = request.etag.iter().fold(builder, |builder, etag| builder.header(header::IF_NONE_MATCH, etag));
        builder = self.user_agent.iter().fold(builder, |builder, agent| builder.header(header::USER_AGENT, agent));
        let (client, built) = builder.build_split();
        let mut built = built?;
        *built.timeout_mut() = time_limit;
        if request.anonymous {
            built.headers_mut().remove(header::AUTHORIZATION);
        }
        Ok(client.execute(built).await?)
    }

    async fn read<T: Send + 'static>(
        &self,
        request: &Request,
        mut response: Response,
        parse: impl FnOnce(Reply) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Failure> {
        let (status, max_bytes) = (response.status(), request.max_mb << 20);
        if !matches!(status.as_u16(), 200..300 | 304 | 404) {
            response.error_for_status()?;
            return Err(Cause::Status(status).into());
        }
        if response.content_length().is_some_and(|length| length > max_bytes as u64) {
            return Err(Cause::TooLarge(request.max_mb).into());
        }
        let (mut body, mut permit) = (Vec::new(), None::<OwnedSemaphorePermit>);
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > max_bytes {
                return Err(Cause::TooLarge(request.max_mb).into());
            }
            if body.len() > LARGE_BODY_BYTES && permit.is_none() && request.patience != Patience::Install {
                permit = self.large_body.clone().acquire_owned().await.ok();
            }
            body.extend_from_slice(&chunk);
        }
        let etag = response.headers().get(header::ETAG).and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        let parsed = tokio::task::spawn_blocking(move || parse(Reply { status, etag, body })).await;
        Ok(parsed.unwrap_or(Err(Cause::Malformed))?)
    }

    fn count(&self, service: Service, refused: bool) {
        let mut traffic = self.traffic.lock().expect("counting does not panic");
        let traffic = traffic.entry(service).or_default();
        traffic.requests = traffic.requests.saturating_add(1);
        traffic.refused = traffic.refused.saturating_add(refused.into());
    }
}

/// `Retry-After`, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    let until_date = || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let secs = |value: &str| {
            retry_after(&HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())])).map(|d| d.as_secs())
        };
        assert_eq!(secs("120"), Some(120));
        assert!(secs("Fri, 31 Dec 2100 23:59:59 GMT").is_some_and(|secs| secs > 365 * 86_400));
        assert_eq!([secs("Sun, 06 Nov 1994 08:49:37 GMT"), secs("-1"), secs("soon")], [None; 3]);
    }
}
