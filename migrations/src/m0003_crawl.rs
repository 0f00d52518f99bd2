//! The crawler's own state, from which an interrupted crawl resumes.

use sea_orm_migration::{prelude::*, schema::*};

use crate::index;

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            Table::create().table("crawl_state").col(text("key").primary_key()).col(text("value")).take(),
            Table::create()
                .table("crawl_queue")
                .col(text("name").primary_key())
                .col(integer("urgency"))
                .col(big_integer_null("generation"))
                .col(integer("attempts"))
                .col(timestamp_with_time_zone("due_at"))
                .col(big_integer("ticket"))
                .take(),
            Table::create()
                .table("crawl_names")
                .col(text("name").primary_key())
                .col(text_null("rev"))
                .col(timestamp_with_time_zone_null("searched_at"))
                .col(big_integer_null("monthly_downloads"))
                .take(),
            Table::create()
                .table("crawl_searches")
                .col(text("text").primary_key())
                .col(timestamp_with_time_zone("asked_at"))
                .col(big_integer("total"))
                .col(big_integer_null("resume_from"))
                .take(),
        ];
        for table in tables {
            manager.create_table(table).await?;
        }
        manager.create_index(index("crawl_queue", &["urgency", "due_at"])).await
    }
}
