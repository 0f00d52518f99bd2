//! One published version of a package.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "versions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub package_id: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: String,
    pub published_at: Option<DateTimeUtc>,
    pub deprecated: Option<String>,
    pub provenance: bool,
    /// The registry no longer serves it.
    pub removed: bool,
}

impl ActiveModelBehavior for ActiveModel {}
