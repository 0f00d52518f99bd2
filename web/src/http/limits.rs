//! Rate limits for each client.

use std::{
    net::IpAddr,
    num::NonZeroU32,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use governor::{DefaultKeyedRateLimiter, Quota, clock::Clock};
use tokio::sync::Semaphore;

use super::{Client, Problem, Result};
use crate::Settings;

/// A request for a package or a probe costs seconds of a worker. The burst covers one large stack.
const PROBE_REQUESTS_AT_ONCE: NonZeroU32 = NonZeroU32::new(30).unwrap();
const PROBE_REQUESTS_PER_HOUR: NonZeroU32 = NonZeroU32::new(120).unwrap();
const SUBSCRIPTIONS_PER_HOUR: NonZeroU32 = NonZeroU32::new(30).unwrap();
/// Each dump reads every report.
const DUMPS_PER_HOUR: NonZeroU32 = NonZeroU32::new(12).unwrap();
/// Requests that may be reading hundreds of reports at one moment, which leaves memory and a core for pages.
const BULK_READERS: usize = 1;
/// Clients whose allowance is full again are forgotten after this many checks.
const CHECKS_PER_SWEEP: usize = 10_000;

/// One allowance for each client.
pub struct Limiter {
    clients: DefaultKeyedRateLimiter<IpAddr>,
    checks: AtomicUsize,
    /// Completes "Too many".
    what: &'static str,
}

impl Limiter {
    pub fn new(quota: Quota, what: &'static str) -> Self {
        Self { clients: DefaultKeyedRateLimiter::keyed(quota), checks: AtomicUsize::new(0), what }
    }

    /// Takes one from the client's allowance, or says how long to wait.
    pub fn check(&self, client: Client) -> Result<()> {
        if self.checks.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_PER_SWEEP) {
            self.clients.retain_recent();
        }
        self.clients.check_key(&client.key).map_err(|not_until| {
            let wait = not_until.wait_time_from(self.clients.clock().now()) + Duration::from_secs(1);
            Problem::too_many(self.what, wait.as_secs())
        })
    }
}

pub struct Limits {
    requests: Option<Limiter>,
    /// Limits loopback clients too, since behind a proxy that names no client everyone looks local.
    pub probe_requests: Limiter,
    /// Limits loopback clients too.
    pub subscriptions: Option<Limiter>,
    dumps: Limiter,
    pub bulk_readers: Semaphore,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let probe_quota = Quota::per_hour(PROBE_REQUESTS_PER_HOUR).allow_burst(PROBE_REQUESTS_AT_ONCE);
        let per_minute = NonZeroU32::new(settings.rate_limit);
        Self {
            requests: per_minute.map(|n| Limiter::new(Quota::per_minute(n), "requests")),
            probe_requests: Limiter::new(probe_quota, "requests for probes"),
            subscriptions: per_minute.map(|_| Limiter::new(Quota::per_hour(SUBSCRIPTIONS_PER_HOUR), "subscriptions")),
            dumps: Limiter::new(Quota::per_hour(DUMPS_PER_HOUR), "dumps"),
            bulk_readers: Semaphore::new(BULK_READERS),
        }
    }

    pub fn admit(&self, client: Client) -> Result<()> {
        self.requests.as_ref().filter(|_| !client.is_local).map_or(Ok(()), |requests| requests.check(client))
    }

    pub fn admit_dump(&self, client: Client) -> Result<()> {
        if client.is_local || self.requests.is_none() { Ok(()) } else { self.dumps.check(client) }
    }
}
