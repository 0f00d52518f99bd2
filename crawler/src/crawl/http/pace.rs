//! How often each service may be asked, and how long to leave it alone when it objects.

use std::{sync::Mutex, time::Duration};

use piprobe_store::crawl::Service;
use tokio::time::{Instant, sleep_until};

use super::Cause;

/// The longest pause that we choose ourselves after a 429.
const MAX_BACKOFF: Duration = Duration::from_secs(16 * 60);
/// The longest `Retry-After` that is believed.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);
/// After this many failures in a row to reach a service, requests fail at once for a while, and not one timeout each.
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

/// The requests to one service at one address.
pub struct Lane {
    service: Service,
    pace: Pace,
    state: Mutex<State>,
}

struct State {
    next_turn: Instant,
    paused_until: Instant,
    /// Pauses since the last answer that was not a 429.
    strikes: u32,
    failures: u32,
    down: Option<(Instant, Cause)>,
}

impl Lane {
    pub fn new(service: Service, pace: Pace) -> Self {
        let now = Instant::now();
        let state = State { next_turn: now, paused_until: now, strikes: 0, failures: 0, down: None };
        Self { service, pace, state: Mutex::new(state) }
    }

    /// Waits until a request may be sent, unless a pause would outlast `deadline`.
    pub async fn turn(&self, deadline: Instant) -> Result<(), Cause> {
        loop {
            let turn = {
                let mut state = self.state();
                match &state.down {
                    Some((until, cause)) if *until > Instant::now() => return Err(cause.clone()),
                    _ if state.paused_until > deadline => return Err(Cause::Busy),
                    _ => {}
                }
                let turn = state.next_turn.max(state.paused_until).max(Instant::now());
                state.next_turn = turn + self.pace.gap(self.service);
                turn
            };
            // Even an expired timer costs a millisecond.
            if turn > Instant::now() {
                sleep_until(turn).await;
            }
            if self.state().paused_until <= turn {
                return Ok(());
            }
        }
    }

    /// Pauses everyone after a 429 to a request that left at `sent_at`.
    pub fn back_off(&self, sent_at: Instant, retry_after: Option<Duration>) -> Duration {
        let mut state = self.state();
        let asked = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        // Requests that were in flight together are one offence.
        let own = if sent_at < state.paused_until {
            Duration::ZERO
        } else {
            state.strikes += 1;
            self.pace.first_backoff(self.service).saturating_mul(2u32.saturating_pow(state.strikes - 1))
        };
        let pause = own.min(MAX_BACKOFF).max(asked);
        state.paused_until = state.paused_until.max(Instant::now() + pause);
        pause
    }

    pub fn answered(&self) {
        let mut state = self.state();
        (state.strikes, state.failures) = (0, 0);
    }

    pub fn unreachable(&self, cause: &Cause) {
        let mut state = self.state();
        state.failures += 1;
        if state.failures >= FAILURES_WHEN_DOWN {
            state.down = Some((Instant::now() + self.pace.retry_delay() * 10, cause.clone()));
        }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it holds a lane")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_until_an_answer_and_yield_to_a_longer_retry_after() {
        let lane = Lane::new(Service::Search, Pace::Polite);
        let pause = |retry_after: Option<u64>| {
            let resumed = lane.state().paused_until;
            lane.back_off(resumed, retry_after.map(Duration::from_secs)).as_secs()
        };
        assert_eq!([pause(None), pause(Some(0)), pause(Some(900))], [60, 120, 900]);
        assert_eq!(lane.back_off(Instant::now(), None), Duration::ZERO, "it was sent before the pause");
        lane.answered();
        assert_eq!(pause(None), 60);
    }

    #[tokio::test]
    async fn a_pause_past_the_deadline_is_refused_at_once() {
        let lane = Lane::new(Service::Downloads, Pace::Polite);
        lane.back_off(Instant::now(), None);
        assert_eq!(lane.turn(Instant::now() + Duration::from_secs(10)).await, Err(Cause::Busy));
    }
}
