//! What probes found, the probes still owed, and the change log.

use sea_orm_migration::{prelude::*, schema::*};

use crate::{child_table, index};

#[derive(DeriveMigrationName)]
pub struct Migration;

/// A table of rows about one version of a package on one version of Pi.
fn pair_table(name: &'static str) -> TableCreateStatement {
    child_table(name, "package_id", "packages")
        .col(big_pk_auto("id"))
        .col(text("version"))
        .col(text("pi_version"))
        .take()
}

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            pair_table("reports")
                .col(text("verdict"))
                .col(integer("rules_version"))
                .col(timestamp_with_time_zone("probed_at"))
                .col(text("digest"))
                .take(),
            child_table("report_bodies", "report_id", "reports")
                .col(blob("report"))
                .col(blob_null("observations"))
                .primary_key(Index::create().col("report_id"))
                .take(),
            pair_table("verdict_history")
                .col(text("verdict"))
                .col(text("summary"))
                .col(integer("rules_version"))
                .col(timestamp_with_time_zone("recorded_at"))
                .take(),
            pair_table("probes")
                .col(text("reason"))
                .col(big_integer("priority"))
                .col(boolean("pinned"))
                .col(text("state"))
                .col(integer("attempts"))
                .col(integer("starts"))
                .col(text("unconfirmed"))
                .col(text_null("error"))
                .col(timestamp_with_time_zone("not_before"))
                .col(timestamp_with_time_zone("owed_at"))
                .take(),
            Table::create()
                .table("results")
                .col(big_pk_auto("id"))
                .col(big_integer("probe_id"))
                .col(blob("message"))
                .take(),
            Table::create()
                .table("probe_workers")
                .col(text("name").primary_key())
                .col(integer("slots"))
                .col(text_null("problem"))
                .col(timestamp_with_time_zone("seen_at"))
                .take(),
            child_table("standings", "package_id", "packages")
                .col(big_integer("report_id"))
                .col(text_null("previous_version"))
                .primary_key(Index::create().col("package_id"))
                .take(),
            child_table("changes", "package_id", "packages")
                .col(big_pk_auto("id"))
                .col(text("kind"))
                .col(boolean("regression"))
                .col(boolean("announced"))
                .col(text("use_cases"))
                .col(text("change"))
                .col(timestamp_with_time_zone("created_at"))
                .take(),
        ];
        for table in tables {
            manager.create_table(table).await?;
        }
        let indexes = [
            index("reports", &["package_id", "version", "pi_version"]).unique().take(),
            index("reports", &["rules_version"]),
            index("verdict_history", &["package_id"]),
            index("probes", &["package_id", "version", "pi_version"]).unique().take(),
            Index::create()
                .name("probes_in_order")
                .table("probes")
                .col(("priority", IndexOrder::Desc))
                .col("id")
                .take(),
            index("probes", &["state"]),
            index("changes", &["package_id", "id"]),
            index("changes", &["announced", "id"]),
        ];
        for index in indexes {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}
