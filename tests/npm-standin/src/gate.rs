//! What stands in front of the services: tokens, rate limits, injected faults and the request log.

use std::time::{Duration, Instant};

use axum::{
    http::{StatusCode, header::RETRY_AFTER},
    response::{Html, IntoResponse, Response},
};

use crate::{Settings, http::error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Service {
    Registry,
    Downloads,
    Replication,
}

/// One line of the request log.
#[derive(Debug, Clone)]
pub struct Request {
    pub service: Service,
    pub method: String,
    /// Path and query, percent-decoded: `/@acme/pi-demo`, `/-/v1/search?text=keywords:pi-package&size=250`.
    pub path: String,
    pub authorization: Option<String>,
    pub user_agent: Option<String>,
    pub status: u16,
    pub at: Instant,
}

/// A rate limit: `burst` quick requests, and one more for each `refill` that passes.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub burst: u32,
    pub refill: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// 429 with an HTML page, and `Retry-After` in seconds or absent.
    TooManyRequests(Option<u32>),
    /// This status with an HTML page.
    Status(u16),
    /// 200 with a body that is neither JSON nor a tarball.
    Garbage,
    /// 200 with this JSON, such as `{}`.
    Json(&'static str),
    /// The right answer, late.
    Delay(Duration),
}

/// A fault and the requests that it strikes: by default all of them, until cleared.
#[derive(Debug, Clone)]
pub struct Injection {
    fault: Fault,
    service: Option<Service>,
    path_part: String,
    every: usize,
    left: usize,
    matched: usize,
}

impl From<Fault> for Injection {
    fn from(fault: Fault) -> Self {
        Self { fault, service: None, path_part: String::new(), every: 1, left: usize::MAX, matched: 0 }
    }
}

impl Fault {
    /// Strikes one service.
    pub fn at(self, service: Service) -> Injection {
        Injection { service: Some(service), ..self.into() }
    }

    /// Strikes requests whose decoded path or query holds this text.
    pub fn on(self, path_part: &str) -> Injection {
        Injection::from(self).on(path_part)
    }

    pub(crate) fn response(self) -> Option<Response> {
        let page = |status: u16| {
            let status = StatusCode::from_u16(status).expect("not an HTTP status");
            (status, Html(format!("<!DOCTYPE html><title>{status}</title><h1>{status}</h1>"))).into_response()
        };
        Some(match self {
            Self::TooManyRequests(None) => page(429),
            Self::TooManyRequests(Some(secs)) => ([(RETRY_AFTER, secs.to_string())], page(429)).into_response(),
            Self::Status(status) => page(status),
            Self::Garbage => b"{\"name\":\xff\x00<html>".as_slice().into_response(),
            Self::Json(body) => crate::http::json_bytes(body),
            Self::Delay(_) => return None,
        })
    }
}

impl Injection {
    pub fn on(self, path_part: &str) -> Self {
        Self { path_part: path_part.to_owned(), ..self }
    }

    /// Stops after striking this many requests.
    pub fn times(self, times: usize) -> Self {
        Self { left: times, ..self }
    }

    /// Strikes only each nth request that matches.
    pub fn every(self, nth: usize) -> Self {
        Self { every: nth, ..self }
    }

    fn strikes(&mut self, request: &Request) -> bool {
        let matches = self.service.is_none_or(|s| s == request.service) && request.path.contains(&self.path_part);
        if !matches || self.left == 0 {
            return false;
        }
        self.matched += 1;
        let strikes = self.matched.is_multiple_of(self.every);
        self.left -= usize::from(strikes);
        strikes
    }
}

struct Bucket {
    allowance: Allowance,
    /// When the whole burst is available again.
    full_at: Instant,
    refusals: u32,
}

impl Bucket {
    fn refusal(&mut self, now: Instant) -> Option<Fault> {
        let full_at = self.full_at.max(now) + self.allowance.refill;
        if full_at - now <= self.allowance.refill * self.allowance.burst {
            self.full_at = full_at;
            return None;
        }
        // npm's `Retry-After` is useless in both of the ways seen.
        self.refusals += 1;
        Some(Fault::TooManyRequests((self.refusals % 2 == 1).then_some(0)))
    }
}

pub struct Gate {
    pub token: Option<String>,
    pub injections: Vec<Injection>,
    pub log: Vec<Request>,
    search: Option<Bucket>,
    downloads: Option<Bucket>,
}

impl Gate {
    pub fn new(settings: &Settings) -> Self {
        let bucket = |allowance| Bucket { allowance, full_at: Instant::now(), refusals: 0 };
        Self {
            token: None,
            injections: Vec::new(),
            log: Vec::new(),
            search: settings.search_allowance.map(bucket),
            downloads: settings.downloads_allowance.map(bucket),
        }
    }

    /// The injected fault or rate limit that this request meets.
    pub fn fault(&mut self, request: &Request) -> Option<Fault> {
        let injected = self.injections.iter_mut().find_map(|i| i.strikes(request).then_some(i.fault));
        injected.or_else(|| {
            let bucket = match request.service {
                Service::Registry if request.path.starts_with("/-/v1/search") => &mut self.search,
                Service::Downloads => &mut self.downloads,
                _ => return None,
            };
            bucket.as_mut()?.refusal(request.at)
        })
    }

    pub fn unauthorized(&self, request: &Request) -> Option<Response> {
        let token = self.token.as_ref().filter(|_| request.service == Service::Registry)?;
        (request.authorization != Some(format!("Bearer {token}")))
            .then(|| error(StatusCode::UNAUTHORIZED, "authentication required"))
    }
}
