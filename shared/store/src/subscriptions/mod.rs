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
use piprobe_shared::UseCase;
use sea_orm::{NotSet, Set};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Word,
    entity::{delivery, token},
};

/// What a subscription or a feed follows. A stack is its packages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Following {
    Everything,
    UseCase(UseCase),
    /// Sorted names, at least one.
    Packages(Vec<String>),
}

impl Following {
    /// Completes "changes to".
    pub fn label(&self) -> String {
        match self {
            Self::Everything => "all Pi packages".to_owned(),
            Self::UseCase(use_case) => format!("packages for the job \"{}\"", use_case.label()),
            Self::Packages(names) => piprobe_shared::text::list(names, 5),
        }
    }

    /// A change reaches a subscription when they have a topic in common.
    fn topics(&self) -> Vec<String> {
        match self {
            Self::Everything => vec!["*".to_owned()],
            Self::UseCase(use_case) => vec![format!("use-case:{use_case}")],
            Self::Packages(names) => names.iter().map(|name| format!("package:{name}")).collect(),
        }
    }
}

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
