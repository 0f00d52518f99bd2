//! The report that the change log last described for a package. The next one is compared with it.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "standings")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub package_id: i64,
    pub report_id: i64,
    /// The release before that report's.
    pub previous_version: Option<String>,
}

impl ActiveModelBehavior for ActiveModel {}
