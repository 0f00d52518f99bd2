//! Collecting what is due to be sent.

use std::collections::{HashMap, HashSet};

use chrono::Utc;
use itertools::Itertools;
use sea_orm::{QueryOrder, QuerySelect, QueryTrait, Set, prelude::*, sea_query::ExprTrait};

use super::{hash, new_token};
use crate::{
    ROWS_PER_STATEMENT, Store, Word, Write,
    crawl::find_all,
    entity::{
        change,
        delivery::{self, Kind},
        subscription::{self, Channel},
        token::Purpose,
    },
};

/// Changes in one e-mail. The rest follow in another.
const MAX_PER_MAIL: usize = 2000;

/// One message to send.
pub struct Notification {
    pub subscription: subscription::Model,
    pub kind: Kind,
    /// Never empty. Only an e-mail of changes has more than one.
    pub deliveries: Vec<delivery::Model>,
    pub changes: Vec<change::Model>,
    /// The secret of a link, for an e-mail or a request to confirm.
    pub token: Option<String>,
}

impl Notification {
    /// The same on every attempt. It is a hash, so that it does not reveal how many deliveries there are.
    pub fn message_id(&self) -> String {
        let (first, last) = (&self.deliveries[0], &self.deliveries[self.deliveries.len() - 1]);
        format!("msg_{}", &hash(&format!("{} {} {}", first.id, last.id, first.created_at.timestamp_micros()))[..32])
    }
}

impl Store {
    /// The next message of up to `limit` subscriptions that are due and not `busy`, longest overdue first.
    pub async fn due_notifications(
        &self,
        channels: &[Channel],
        busy: &HashSet<i64>,
        limit: usize,
    ) -> anyhow::Result<Vec<Notification>> {
        use subscription::Column;
        let limit = Ord::min(limit, ROWS_PER_STATEMENT);
        let due = subscription::Entity::find()
            .select_only()
            .column(Column::Id)
            .filter(Column::DueAt.lte(Utc::now()))
            .filter(Column::Channel.is_in(channels.iter().copied().map(Word)))
            .order_by_asc(Column::DueAt)
            .limit((busy.len() + limit) as u64);
        let due: Vec<i64> = due.into_tuple().all(self.db()).await?;
        let ids: Vec<_> = due.into_iter().filter(|id| !busy.contains(id)).take(limit).collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut pending = self.pending_deliveries(&ids, channels.contains(&Channel::Email)).await?;
        let (mut notifications, mut tokens) = (Vec::new(), Vec::new());
        for subscription in subscription::Entity::find().filter(Column::Id.is_in(ids.clone())).all(self.db()).await? {
            let Some(deliveries) = pending.remove(&subscription.id).map(next_message) else { continue };
            let kind = *deliveries[0].kind;
            let purpose = match (*subscription.channel, kind) {
                (Channel::Email, _) => Some(Purpose::Mail),
                (_, Kind::Confirmation) => Some(Purpose::Confirm),
                _ => None,
            };
            let (token, row) = purpose.map(|purpose| new_token(subscription.id, purpose)).unzip();
            tokens.extend(row);
            notifications.push(Notification { subscription, kind, deliveries, changes: Vec::new(), token });
        }
        let changes = self.changes_of(notifications.iter().flat_map(|notification| &notification.deliveries)).await?;
        for notification in &mut notifications {
            notification.changes =
                notification.deliveries.iter().filter_map(|row| changes.get(&row.change_id?).cloned()).collect();
        }
        if !tokens.is_empty() || notifications.len() < ids.len() {
            let write = self.write().await?;
            let existing =
                subscription::Entity::find().select_only().column(Column::Id).filter(Column::Id.is_in(ids.clone()));
            let existing: Vec<i64> = existing.into_tuple().all(write.db()).await?;
            tokens.retain(|row| existing.contains(row.subscription_id.as_ref()));
            write.insert_all(tokens, None).await?;
            write.clear_due_if_idle(&ids).await?;
            write.commit().await?;
        }
        Ok(notifications)
    }

    /// By subscription, oldest first. Unless `all`, only the oldest of each kind.
    async fn pending_deliveries(&self, ids: &[i64], all: bool) -> anyhow::Result<HashMap<i64, Vec<delivery::Model>>> {
        use delivery::Column;
        let mut query = delivery::Entity::find()
            .filter(Column::SubscriptionId.is_in(ids.to_vec()))
            .filter(Column::State.eq(Word(delivery::State::Pending)));
        if !all {
            let kinds = query.select_only().group_by(Column::SubscriptionId).group_by(Column::Kind);
            let oldest = kinds.expr(Expr::col(Column::Id).min());
            query = delivery::Entity::find().filter(Column::Id.in_subquery(oldest.into_query()));
        }
        let rows = query.order_by_asc(Column::Id).all(self.db()).await?;
        Ok(rows.into_iter().into_group_map_by(|row| row.subscription_id))
    }

    pub(super) async fn changes_of<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a delivery::Model>,
    ) -> anyhow::Result<HashMap<i64, change::Model>> {
        let ids: Vec<_> = deliveries.into_iter().filter_map(|row| row.change_id).unique().collect();
        let rows = find_all(self.db(), change::Entity::find(), change::Column::Id, &ids).await?;
        Ok(rows.into_iter().map(|row| (row.id, row)).collect())
    }
}

/// A confirmation or a test is sent first and alone, because a person is waiting for it.
fn next_message(mut pending: Vec<delivery::Model>) -> Vec<delivery::Model> {
    match pending.iter().position(|row| *row.kind != Kind::Change) {
        Some(at) => vec![pending.swap_remove(at)],
        None => pending.into_iter().take(MAX_PER_MAIL).collect(),
    }
}

impl Write {
    /// Clears the due time of each of these subscriptions that has no pending delivery.
    pub(super) async fn clear_due_if_idle(&self, ids: &[i64]) -> anyhow::Result<()> {
        use subscription::Column::Id;
        let idle = Id.is_in(ids.to_vec()).and(Id.not_in_subquery(with_pending(ids).into_query()));
        self.update_where(subscription::ActiveModel { due_at: Set(None), ..Default::default() }, idle).await
    }
}

/// Selects those of these subscriptions' ids that have a delivery pending.
pub(super) fn with_pending(ids: &[i64]) -> Select<delivery::Entity> {
    let query = delivery::Entity::find().select_only().column(delivery::Column::SubscriptionId);
    query
        .filter(delivery::Column::SubscriptionId.is_in(ids.to_vec()))
        .filter(delivery::Column::State.eq(Word(delivery::State::Pending)))
}
