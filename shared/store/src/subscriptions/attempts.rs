//! Recording how attempts to deliver ended, and when to try again.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use sea_orm::{QueryTrait, prelude::*, sea_query::ExprTrait};

use super::{Notification, fan_out::next_due_at, outbox::with_pending};
use crate::{
    ROWS_PER_STATEMENT, Store, Word, Write,
    entity::{
        delivery::{self, Kind, State},
        subscription::{self, Column},
    },
};

/// Seconds to wait after each failure in a row, about three days in all. One more pauses the subscription.
const WAITS_SECS: [i64; 10] = [5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 86_400, 86_400];
/// When the fault is ours, waits stop growing at this index of `WAITS_SECS`.
const OUR_FAULT_STEP: usize = 3;
/// An address that has not confirmed gets at most this many attempts.
const CONFIRMATION_ATTEMPTS: i32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryResult {
    Delivered,
    /// Delivered, and the endpoint echoed the challenge.
    Confirmed,
    Failed {
        retry_after_secs: Option<i64>,
    },
    /// The endpoint or mailbox says that it no longer exists.
    Gone,
    /// Such as our own mail server being down. It never pauses anyone.
    OurFault,
}

pub struct Attempt {
    pub notification: Notification,
    pub result: DeliveryResult,
    /// For the delivery log. It must not quote the address or the recipient's reply.
    pub outcome: String,
}

/// What becomes of the subscription.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    Continue,
    Activate,
    Wait { secs: i64, failures: i32 },
    Pause,
}

fn decide(kind: Kind, result: DeliveryResult, attempts: i32, failures: i32) -> (State, Next) {
    let step = failures.unsigned_abs() as usize;
    match (kind, result) {
        (_, DeliveryResult::Delivered) => (State::Sent, Next::Continue),
        (_, DeliveryResult::Confirmed) => (State::Sent, Next::Activate),
        (Kind::Test, _) | (Kind::Confirmation, DeliveryResult::Gone) => (State::Failed, Next::Continue),
        (_, DeliveryResult::OurFault) => {
            let secs = WAITS_SECS[Ord::min(attempts.unsigned_abs() as usize, OUR_FAULT_STEP)];
            (State::Pending, Next::Wait { secs, failures })
        }
        (Kind::Confirmation, _) if attempts + 1 >= CONFIRMATION_ATTEMPTS => (State::Failed, Next::Continue),
        (_, DeliveryResult::Failed { retry_after_secs }) if step < WAITS_SECS.len() => {
            let secs = retry_after_secs.unwrap_or(0).clamp(WAITS_SECS[step], WAITS_SECS[WAITS_SECS.len() - 1]);
            (State::Pending, Next::Wait { secs, failures: failures + 1 })
        }
        (_, DeliveryResult::Failed { .. } | DeliveryResult::Gone) => (State::Pending, Next::Pause),
    }
}

impl Store {
    /// `next_digest` is when a daily subscriber next gets mail.
    pub async fn record_attempts(&self, attempts: &[Attempt], next_digest: DateTime<Utc>) -> anyhow::Result<()> {
        // Most attempts have the same result, so they are grouped into one statement for each.
        let (mut deliveries, mut subscriptions) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for Attempt { notification, result, outcome } in attempts {
            let (tries, failures) = (notification.deliveries[0].attempts, notification.subscription.failures);
            let (state, next) = decide(notification.kind, *result, tries, failures);
            deliveries.entry((state, outcome)).or_default().extend(notification.deliveries.iter().map(|row| row.id));
            subscriptions.entry(next).or_default().push(notification.subscription.id);
        }
        let write = self.write().await?;
        for ((state, outcome), ids) in deliveries {
            for ids in ids.chunks(ROWS_PER_STATEMENT) {
                delivery::Entity::update_many()
                    .col_expr(delivery::Column::State, Expr::value(Word(state)))
                    .col_expr(delivery::Column::Outcome, Expr::value(outcome))
                    .col_expr(delivery::Column::Attempts, Expr::col(delivery::Column::Attempts).add(1))
                    .col_expr(delivery::Column::AttemptedAt, Expr::value(Utc::now()))
                    .filter(delivery::Column::Id.is_in(ids.to_vec()))
                    .exec(write.db())
                    .await?;
            }
        }
        for (next, ids) in subscriptions {
            for ids in ids.chunks(ROWS_PER_STATEMENT) {
                write.advance(ids, next, next_digest).await?;
            }
        }
        write.commit().await
    }
}

impl Write {
    async fn advance(&self, ids: &[i64], next: Next, next_digest: DateTime<Utc>) -> anyhow::Result<()> {
        let update = subscription::Entity::update_many().filter(Column::Id.is_in(ids.to_vec()));
        let update = match next {
            Next::Continue | Next::Activate => {
                let has_urgent = Column::Id
                    .in_subquery(with_pending(ids).filter(delivery::Column::Kind.ne(Word(Kind::Change))).into_query());
                let due_at = Expr::case(has_urgent, Utc::now()).finally(next_due_at(next_digest));
                update.col_expr(Column::Failures, Expr::value(0)).col_expr(Column::DueAt, due_at.into())
            }
            Next::Wait { secs, failures } => update
                .col_expr(Column::Failures, Expr::value(failures))
                .col_expr(Column::DueAt, Expr::value(Utc::now() + TimeDelta::seconds(secs))),
            Next::Pause => update
                .col_expr(Column::State, Expr::value(Word(subscription::State::Paused)))
                .col_expr(Column::DueAt, Expr::value(None::<DateTime<Utc>>)),
        };
        update.exec(self.db()).await?;
        if next == Next::Activate {
            self.activate(ids).await?;
        }
        self.clear_due_if_idle(ids).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAILED: DeliveryResult = DeliveryResult::Failed { retry_after_secs: None };

    #[test]
    fn waits_grow_until_the_subscription_is_paused_with_its_message_kept() {
        assert_eq!(decide(Kind::Change, FAILED, 0, 0), (State::Pending, Next::Wait { secs: 5, failures: 1 }));
        assert_eq!(decide(Kind::Change, FAILED, 9, 9), (State::Pending, Next::Wait { secs: 86_400, failures: 10 }));
        assert_eq!(decide(Kind::Change, FAILED, 10, 10), (State::Pending, Next::Pause));
        assert_eq!(decide(Kind::Change, DeliveryResult::Gone, 0, 0), (State::Pending, Next::Pause));
    }

    #[test]
    fn an_endpoint_may_ask_for_a_longer_wait_up_to_a_day() {
        let after = |secs| decide(Kind::Change, DeliveryResult::Failed { retry_after_secs: Some(secs) }, 0, 0).1;
        assert_eq!(after(60), Next::Wait { secs: 60, failures: 1 });
        assert_eq!(after(i64::MAX), Next::Wait { secs: 86_400, failures: 1 });
    }

    #[test]
    fn our_own_outage_pauses_nobody_and_a_stranger_is_asked_three_times_at_most() {
        assert_eq!(decide(Kind::Change, DeliveryResult::OurFault, 500, 0).1, Next::Wait { secs: 600, failures: 0 });
        assert_eq!(decide(Kind::Confirmation, FAILED, 2, 2), (State::Failed, Next::Continue));
    }
}
