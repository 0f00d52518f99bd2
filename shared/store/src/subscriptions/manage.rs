//! What the holder of a secret link may see and do.

use chrono::{TimeDelta, Utc};
use sea_orm::{ExprTrait, QueryOrder, QuerySelect, Set, prelude::*};

use super::{hash, new_delivery};
use crate::{
    Store, Word, Write,
    entity::{
        change, contact, delivery,
        subscription::{self, Channel, Column, State},
        token::{self, Purpose},
    },
};

const LOG_LENGTH: u64 = 50;
const TESTS_PER_HOUR: u64 = 10;

/// A subscription, as a secret link opens it.
pub struct Access {
    pub subscription: subscription::Model,
    purpose: Purpose,
}

impl Access {
    pub fn may_manage(&self) -> bool {
        self.purpose != Purpose::Confirm
    }

    /// Only a link that was sent to the address can confirm it.
    pub fn may_confirm(&self) -> bool {
        self.purpose != Purpose::Manage && *self.subscription.state == State::Unconfirmed
    }

    pub fn is_active(&self) -> bool {
        *self.subscription.state == State::Active
    }

    fn update(&self, changes: subscription::ActiveModel) -> sea_orm::UpdateMany<subscription::Entity> {
        subscription::Entity::update_many().set(changes).filter(Column::Id.eq(self.subscription.id))
    }
}

impl Store {
    pub async fn access(&self, token: &str) -> anyhow::Result<Option<Access>> {
        let Some(token) = token::Entity::find_by_id(hash(token)).one(self.db()).await? else { return Ok(None) };
        let subscription = subscription::Entity::find_by_id(token.subscription_id).one(self.db()).await?;
        Ok(subscription.map(|subscription| Access { subscription, purpose: *token.purpose }))
    }

    /// The latest deliveries, newest first, each with its change.
    pub async fn delivery_log(&self, access: &Access) -> anyhow::Result<Vec<(delivery::Model, Option<change::Model>)>> {
        let log = delivery::Entity::find().filter(delivery::Column::SubscriptionId.eq(access.subscription.id));
        let log = log.order_by_desc(delivery::Column::Id).limit(LOG_LENGTH).all(self.db()).await?;
        let changes = self.changes_of(&log).await?;
        Ok(log.iter().map(|row| (row.clone(), row.change_id.and_then(|id| changes.get(&id).cloned()))).collect())
    }

    pub async fn confirm(&self, access: &Access) -> anyhow::Result<()> {
        let this = &access.subscription;
        let write = self.write().await?;
        write.activate(&[this.id]).await?;
        if *this.channel == Channel::Email {
            // Subscribing again changes the options, and does not double the mail.
            let same = Column::Address.eq(&this.address).and(Column::Following.eq(this.following.clone()));
            write.delete_where::<subscription::Entity>(same.and(Column::Id.ne(this.id))).await?;
        }
        write.commit().await
    }

    pub async fn set_options(&self, access: &Access, regressions_only: bool, daily: bool) -> anyhow::Result<()> {
        let daily = daily && *access.subscription.channel == Channel::Email;
        let options = subscription::ActiveModel {
            regressions_only: Set(regressions_only),
            daily: Set(daily),
            ..Default::default()
        };
        access.update(options).exec(self.db()).await?;
        Ok(())
    }

    /// Sends what was waiting when the subscription was paused.
    pub async fn resume(&self, access: &Access) -> anyhow::Result<()> {
        let (state, due_at) = (Set(Word(State::Active)), Set(Some(Utc::now())));
        let resumed = subscription::ActiveModel { state, due_at, failures: Set(0), ..Default::default() };
        access.update(resumed).filter(Column::State.eq(Word(State::Paused))).exec(self.db()).await?;
        Ok(())
    }

    /// Queues a test message. False when the subscription is not active or has had too many.
    pub async fn send_test(&self, access: &Access) -> anyhow::Result<bool> {
        let write = self.write().await?;
        let recent = delivery::Entity::find()
            .filter(delivery::Column::SubscriptionId.eq(access.subscription.id))
            .filter(delivery::Column::Kind.eq(Word(delivery::Kind::Test)))
            .filter(delivery::Column::CreatedAt.gt(Utc::now() - TimeDelta::hours(1)));
        if !access.is_active() || recent.count(write.db()).await? >= TESTS_PER_HOUR {
            return Ok(false);
        }
        write.insert_all(vec![new_delivery(access.subscription.id, delivery::Kind::Test, None)], None).await?;
        let due = subscription::ActiveModel { due_at: Set(Some(Utc::now())), ..Default::default() };
        access.update(due).exec(write.db()).await?;
        write.commit().await?;
        Ok(true)
    }

    /// Forgets the address, the links and the log.
    pub async fn unsubscribe(&self, access: &Access) -> anyhow::Result<()> {
        let write = self.write().await?;
        subscription::Entity::delete_by_id(access.subscription.id).exec(write.db()).await?;
        write.commit().await
    }
}

impl Write {
    pub(super) async fn activate(&self, ids: &[i64]) -> anyhow::Result<()> {
        self.delete_where::<contact::Entity>(contact::Column::SubscriptionId.is_in(ids.to_vec())).await?;
        let unconfirmed = Column::Id.is_in(ids.to_vec()).and(Column::State.eq(Word(State::Unconfirmed)));
        let active = subscription::ActiveModel { state: Set(Word(State::Active)), ..Default::default() };
        self.update_where(active, unconfirmed).await
    }
}
