//! A release of Pi.

use sea_orm::QueryOrder;
use sea_orm::entity::prelude::*;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "pi_versions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub version: String,
    pub published_at: Option<DateTimeUtc>,
    /// Its place among the versions that every package is probed on. 0 is the headline.
    pub position: Option<i32>,
}

impl ActiveModelBehavior for ActiveModel {}

/// The versions that every package is probed on, headline first. Empty until Pi's releases are known.
pub async fn matrix(db: &impl ConnectionTrait) -> Result<Vec<String>, DbErr> {
    let rows = Entity::find().filter(Column::Position.is_not_null()).order_by_asc(Column::Position).all(db).await?;
    Ok(rows.into_iter().map(|row| row.version).collect())
}
