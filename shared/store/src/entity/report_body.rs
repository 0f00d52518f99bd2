//! The large parts of a report, each in the form that [`crate::pack`] gives.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "report_bodies")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub report_id: i64,
    pub report: Vec<u8>,
    /// What the report was judged from. Null for an imported or trimmed report.
    pub observations: Option<Vec<u8>>,
}

impl ActiveModelBehavior for ActiveModel {}
