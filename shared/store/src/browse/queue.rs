//! The work that is owed, as the status page shows it.

use sea_orm::{FromQueryResult, JoinType, QueryOrder, QuerySelect, prelude::*};

use crate::{
    Store, Word,
    entity::{
        package,
        probe::{self, Reason, State},
        worker,
    },
};

#[derive(Debug, Clone, FromQueryResult)]
pub struct QueueCount {
    pub reason: Word<Reason>,
    pub state: Word<State>,
    pub probes: i64,
}

/// A probe that was given up on.
#[derive(Debug, Clone, FromQueryResult, serde::Serialize, utoipa::ToSchema)]
pub struct ParkedProbe {
    pub name: String,
    pub version: String,
    pub pi_version: String,
    pub error: Option<String>,
}

impl Store {
    pub async fn queue_counts(&self) -> anyhow::Result<Vec<QueueCount>> {
        use probe::Column::{Id, Reason, State};
        let query = probe::Entity::find().select_only().columns([Reason, State]).column_as(Id.count(), "probes");
        Ok(query.group_by(Reason).group_by(State).into_model().all(self.db()).await?)
    }

    /// The most urgent first.
    pub async fn parked_probes(&self, limit: u64) -> anyhow::Result<Vec<ParkedProbe>> {
        use probe::Column::{Error, PackageId, PiVersion, Priority, Version};
        let package = probe::Entity::belongs_to(package::Entity).from(PackageId).to(package::Column::Id);
        let query = probe::Entity::find().select_only().columns([Version, PiVersion, Error]);
        let query = query.column(package::Column::Name).join(JoinType::InnerJoin, package.into());
        let query =
            query.filter(probe::Column::State.eq(Word(State::Parked))).filter(package::Column::Hidden.eq(false));
        Ok(query.order_by_desc(Priority).limit(limit).into_model().all(self.db()).await?)
    }

    pub async fn live_workers(&self) -> anyhow::Result<Vec<worker::Model>> {
        Ok(worker::alive().all(self.db()).await?)
    }
}
