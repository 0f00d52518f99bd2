//! Subscriptions to the change log, and the outbox of messages owed to them.

mod attempts;
mod create;
mod fan_out;
mod manage;
mod outbox;

pub use attempts::{Attempt, DeliveryResult};
use chrono::Utc;
pub use create::{Created, NewSubscription};
pub use manage::Access;
pub use outbox::Notification;
use sea_orm::{NotSet, Set};
use sha2::{Digest, Sha256};

pub use crate::entity::subscription::Following;
use crate::{
    Word,
    entity::{delivery, token},
};

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A fresh secret for a link, and the row that recognises it.
fn new_token(subscription_id: i64, purpose: token::Purpose) -> (String, token::ActiveModel) {
    let secret = hex::encode(rand::random::<[u8; 24]>());
    let row = token::Model { hash: hash(&secret), subscription_id, purpose: Word(purpose), created_at: Utc::now() };
    (secret, row.into())
}

fn new_delivery(subscription_id: i64, kind: delivery::Kind, change_id: Option<i64>) -> delivery::ActiveModel {
    delivery::ActiveModel {
        id: NotSet,
        subscription_id: Set(subscription_id),
        kind: Set(Word(kind)),
        change_id: Set(change_id),
        state: Set(Word(delivery::State::Pending)),
        attempts: Set(0),
        outcome: Set(None),
        created_at: Set(Utc::now()),
        attempted_at: Set(None),
    }
}
