//! What search and the replication service last said about a name, in the catalog or not.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "crawl_names")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: String,
    pub rev: Option<String>,
    pub searched_at: Option<DateTimeUtc>,
    pub monthly_downloads: Option<i64>,
}

impl ActiveModelBehavior for ActiveModel {}
