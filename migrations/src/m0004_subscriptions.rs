//! Who follows what, and the messages owed to them.

use sea_orm_migration::{prelude::*, schema::*};

use crate::{child_table, index};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let of_subscription = |name| child_table(name, "subscription_id", "subscriptions");
        let tables = [
            Table::create()
                .table("subscriptions")
                .col(big_pk_auto("id"))
                .col(text("channel"))
                .col(text("address"))
                .col(text_null("secret"))
                .col(text("following"))
                .col(boolean("regressions_only"))
                .col(boolean("daily"))
                .col(text("state"))
                .col(integer("failures"))
                .col(timestamp_with_time_zone_null("due_at"))
                .col(timestamp_with_time_zone("created_at"))
                .take(),
            of_subscription("topics")
                .col(text("topic"))
                .primary_key(Index::create().col("subscription_id").col("topic"))
                .take(),
            of_subscription("tokens")
                .col(text("hash").primary_key())
                .col(text("purpose"))
                .col(timestamp_with_time_zone("created_at"))
                .take(),
            of_subscription("deliveries")
                .col(big_pk_auto("id"))
                .col(text("kind"))
                .col(big_integer_null("change_id"))
                .col(text("state"))
                .col(integer("attempts"))
                .col(text_null("outcome"))
                .col(timestamp_with_time_zone("created_at"))
                .col(timestamp_with_time_zone_null("attempted_at"))
                .take(),
            Table::create()
                .table("contacts")
                .col(big_integer("subscription_id").primary_key())
                .col(text("hash"))
                .col(timestamp_with_time_zone("created_at"))
                .take(),
        ];
        for table in tables {
            manager.create_table(table).await?;
        }
        let indexes = [
            index("subscriptions", &["due_at"]),
            index("topics", &["topic"]),
            index("tokens", &["subscription_id"]),
            index("deliveries", &["subscription_id", "state", "id"]),
            index("contacts", &["hash"]),
        ];
        for index in indexes {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}
