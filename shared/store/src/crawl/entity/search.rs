//! A search query, and how far it was read.

use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "crawl_searches")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub text: String,
    pub asked_at: DateTimeUtc,
    /// How many matches search claimed.
    pub total: i64,
    /// Where the next page starts. Null once it has been read as far as search allows.
    pub resume_from: Option<i64>,
}

impl ActiveModelBehavior for ActiveModel {}
