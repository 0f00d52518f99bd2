//! A process that takes probe jobs.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "probe_workers")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    /// How many probes it runs at once.
    pub slots: i32,
    /// Why it takes no jobs, with the fix.
    pub problem: Option<String>,
    pub seen_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}

/// A worker that has been silent for this long is gone.
const SILENCE: chrono::TimeDelta = chrono::TimeDelta::seconds(60);

pub fn alive() -> Select<Entity> {
    Entity::find().filter(Column::SeenAt.gt(chrono::Utc::now() - SILENCE))
}
