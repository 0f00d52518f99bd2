//! Creating a subscription, with limits that keep the form from being used to send spam.

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{TimeDelta, Utc};
use sea_orm::{NotSet, Set, prelude::*};

use super::{Following, hash, new_delivery, new_token};
use crate::{
    Json, Store, Word,
    entity::{
        contact, delivery,
        subscription::{self, Channel, State},
        token::Purpose,
        topic,
    },
};

/// Unanswered requests to confirm that one mailbox gets in a day.
const MAILBOX_LIMIT: (u64, TimeDelta) = (3, TimeDelta::days(1));
/// The same for one host in an hour. Many people share a chat service's host.
const HOST_LIMIT: (u64, TimeDelta) = (60, TimeDelta::hours(1));

pub struct NewSubscription {
    pub channel: Channel,
    /// Checked by the caller.
    pub address: String,
    /// The normalised mailbox or host that the rate limit counts. `None` is not limited.
    pub recipient: Option<String>,
    pub following: Following,
    pub regressions_only: bool,
    pub daily: bool,
}

pub enum Created {
    /// Both are shown once. Only the token's hash is stored.
    Webhook { token: String, secret: String },
    /// Returned even when the rate limit stops the e-mail, so that the form reveals nothing about an address.
    Email,
    /// This host has left too many requests unanswered.
    HostBusy,
}

impl Store {
    /// Stores an unconfirmed subscription and queues its confirmation request.
    pub async fn subscribe(&self, new: NewSubscription) -> anyhow::Result<Created> {
        let (now, is_email) = (Utc::now(), new.channel == Channel::Email);
        let recipient = new.recipient.as_deref().map(hash);
        let write = self.write().await?;
        if let Some(recipient) = &recipient {
            let (limit, period) = if is_email { MAILBOX_LIMIT } else { HOST_LIMIT };
            let recent = contact::Entity::find().filter(contact::Column::Hash.eq(recipient));
            if recent.filter(contact::Column::CreatedAt.gt(now - period)).count(write.db()).await? >= limit {
                return Ok(if is_email { Created::Email } else { Created::HostBusy });
            }
        }
        let secret = (!is_email).then(|| format!("whsec_{}", STANDARD.encode(rand::random::<[u8; 32]>())));
        let topics = new.following.topics();
        let row = subscription::ActiveModel {
            id: NotSet,
            channel: Set(Word(new.channel)),
            address: Set(new.address),
            secret: Set(secret.clone()),
            following: Set(Json(new.following)),
            regressions_only: Set(new.regressions_only),
            daily: Set(new.daily && is_email),
            state: Set(Word(State::Unconfirmed)),
            failures: Set(0),
            due_at: Set(Some(now)),
            created_at: Set(now),
        };
        let subscription_id = subscription::Entity::insert(row).exec(write.db()).await?.last_insert_id;
        let topics = topics.into_iter().map(|topic| topic::ActiveModel::from(topic::Model { subscription_id, topic }));
        write.insert_all(topics.collect(), None).await?;
        let contact =
            recipient.map(|hash| contact::ActiveModel::from(contact::Model { subscription_id, hash, created_at: now }));
        write.insert_all(Vec::from_iter(contact), None).await?;
        write.insert_all(vec![new_delivery(subscription_id, delivery::Kind::Confirmation, None)], None).await?;
        let mut created = Created::Email;
        if let Some(secret) = secret {
            let (token, row) = new_token(subscription_id, Purpose::Manage);
            write.insert_all(vec![row], None).await?;
            created = Created::Webhook { token, secret };
        }
        write.commit().await?;
        Ok(created)
    }
}
