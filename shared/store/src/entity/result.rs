//! Messages from workers that the dispatcher has not processed yet. Nothing in it is trusted.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "results")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub probe_id: i64,
    /// In the form that [`crate::pack`] gives.
    pub message: Vec<u8>,
}

impl ActiveModelBehavior for ActiveModel {}
