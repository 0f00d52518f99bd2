//! A packument that is still to be fetched.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "crawl_queue")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    /// The lowest is fetched first.
    pub urgency: i32,
    /// What the replication service says that the packument's `_rev` has reached.
    pub generation: Option<i64>,
    pub attempts: i32,
    pub due_at: DateTimeUtc,
    /// The write that queued it last, so that finishing one fetch cannot cancel a later request.
    pub ticket: i64,
}

impl ActiveModelBehavior for ActiveModel {}
