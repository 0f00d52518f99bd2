//! How often each service may be asked, and how long to back off after a 429.

use std::{sync::Mutex, time::Duration};

use piprobe_shared::Service;
use tokio::time::{Instant, sleep_until};

use crate::Cause;

/// The longest pause that we choose ourselves after a 429.
const MAX_BACKOFF: Duration = Duration::from_secs(16 * 60);
/// The longest `Retry-After` that is honoured.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);
/// After this many failures in a row to reach a service, requests fail at once for a while instead of timing out.
const FAILURES_WHEN_DOWN: u32 = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Pace {
    Polite,
    Off,
}

impl Pace {
    /// The least time between two requests. The polite ones stay under the limits that others have met at npm.
    pub fn gap(self, service: Service) -> Duration {
        Duration::from_millis(match (self, service) {
            (Self::Off, _) => 0,
            (Self::Polite, Service::Registry) => 100,
            (Self::Polite, Service::Search) => 6000,
            (Self::Polite, Service::Downloads) => 2000,
            (Self::Polite, Service::Feed | Service::Names | Service::Advisories) => 1000,
        })
    }

    /// The pause after a first 429. It doubles with each that follows.
    fn first_backoff(self, service: Service) -> Duration {
        Duration::from_millis(match (self, service) {
            (Self::Off, _) => 25,
            (Self::Polite, Service::Registry) => 2000,
            (Self::Polite, _) => 60_000,
        })
    }

    /// The pause before asking again after an error.
    pub fn retry_delay(self) -> Duration {
        Duration::from_millis(if self == Self::Off { 50 } else { 1000 })
    }
}

/// Spaces out the requests to one service at one address, and pauses them all after a 429.
pub struct RateLimiter {
    service: Service,
    pace: Pace,
    state: Mutex<State>,
}

struct State {
    next_slot: Instant,
    paused_until: Instant,
    /// Pauses since the last answer that was not a 429.
    backoffs: u32,
    failures: u32,
    down: Option<(Instant, Cause)>,
}

impl RateLimiter {
    pub fn new(service: Service, pace: Pace) -> Self {
        let now = Instant::now();
        let state = State { next_slot: now, paused_until: now, backoffs: 0, failures: 0, down: None };
        Self { service, pace, state: Mutex::new(state) }
    }

    /// Waits until a request may be sent, unless a pause would outlast `deadline`.
    pub async fn wait(&self, deadline: Instant) -> Result<(), Cause> {
        loop {
            let slot = {
                let mut state = self.state();
                match &state.down {
                    Some((until, cause)) if *until > Instant::now() => return Err(cause.clone()),
                    _ if state.paused_until > deadline => return Err(Cause::RateLimited),
                    _ => {}
                }
                let slot = state.next_slot.max(state.paused_until).max(Instant::now());
                state.next_slot = slot + self.pace.gap(self.service);
                slot
            };
            // Even an expired timer costs a millisecond.
            if slot > Instant::now() {
                sleep_until(slot).await;
            }
            if self.state().paused_until <= slot {
                return Ok(());
            }
        }
    }

    /// Pauses all requests after a 429 to a request that left at `sent_at`.
    pub fn back_off(&self, sent_at: Instant, retry_after: Option<Duration>) -> Duration {
        let mut state = self.state();
        let asked = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        // The 429s to requests that were in flight together count as one.
        let own = if sent_at < state.paused_until {
            Duration::ZERO
        } else {
            state.backoffs += 1;
            self.pace.first_backoff(self.service).saturating_mul(2u32.saturating_pow(state.backoffs - 1))
        };
        let pause = own.min(MAX_BACKOFF).max(asked);
        state.paused_until = state.paused_until.max(Instant::now() + pause);
        pause
    }

    pub fn answered(&self) {
        let mut state = self.state();
        (state.backoffs, state.failures) = (0, 0);
    }

    pub fn unreachable(&self, cause: &Cause) {
        let mut state = self.state();
        state.failures += 1;
        if state.failures >= FAILURES_WHEN_DOWN {
            state.down = Some((Instant::now() + self.pace.retry_delay() * 10, cause.clone()));
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_until_an_answer_and_yield_to_a_longer_retry_after() {
        let limiter = RateLimiter::new(Service::Search, Pace::Polite);
        let pause = |retry_after: Option<u64>| {
            let resumed = limiter.state().paused_until;
            limiter.back_off(resumed, retry_after.map(Duration::from_secs)).as_secs()
        };
        assert_eq!([pause(None), pause(Some(0)), pause(Some(900))], [60, 120, 900]);
        assert_eq!(limiter.back_off(Instant::now(), None), Duration::ZERO, "it was sent before the pause");
        limiter.answered();
        assert_eq!(pause(None), 60);
    }

    #[tokio::test]
    async fn a_pause_past_the_deadline_is_refused_at_once() {
        let limiter = RateLimiter::new(Service::Downloads, Pace::Polite);
        limiter.back_off(Instant::now(), None);
        assert_eq!(limiter.wait(Instant::now() + Duration::from_secs(10)).await, Err(Cause::RateLimited));
    }
}
