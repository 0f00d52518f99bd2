//! A package's README, kept apart so that scans of packages stay small.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "readmes")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub package_id: i64,
    pub markdown: String,
    /// Whether a probe supplied it because the registry's document had none.
    pub from_tarball: bool,
}

impl ActiveModelBehavior for ActiveModel {}
