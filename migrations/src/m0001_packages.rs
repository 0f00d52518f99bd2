//! What the registry says: packages, their versions and downloads, and Pi's releases.

use sea_orm_migration::{prelude::*, schema::*};

use crate::{child_table, index};

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let tables = [
            Table::create().table("counters").col(text("name").primary_key()).col(big_integer("value")).take(),
            Table::create()
                .table("packages")
                .col(big_pk_auto("id"))
                .col(text_uniq("name"))
                .col(text("state"))
                .col(text("origin"))
                .col(boolean("hidden"))
                .col(text_null("version"))
                .col(text("description"))
                .col(text("keywords"))
                .col(text_null("license"))
                .col(text_null("repository"))
                .col(text_null("repository_directory"))
                .col(text_null("homepage"))
                .col(text("maintainers"))
                .col(text_null("deprecated"))
                .col(boolean("provenance"))
                .col(text_null("pi_range"))
                .col(timestamp_with_time_zone_null("published_at"))
                .col(timestamp_with_time_zone_null("unpublished_at"))
                .col(boolean("security_hold"))
                .col(big_integer_null("monthly_downloads"))
                .col(big_integer_null("earlier_downloads"))
                .col(timestamp_with_time_zone_null("downloads_at"))
                .col(text("use_cases"))
                .col(text("advisories"))
                .col(text_null("etag"))
                .col(text_null("rev"))
                .col(timestamp_with_time_zone_null("checked_at"))
                .col(text_null("fetch_error"))
                .col(timestamp_with_time_zone_null("requested_at"))
                .col(timestamp_with_time_zone("added_at"))
                .col(big_integer("revision"))
                .take(),
            child_table("readmes", "package_id", "packages")
                .col(text("markdown"))
                .col(boolean("from_tarball"))
                .primary_key(Index::create().col("package_id"))
                .take(),
            child_table("versions", "package_id", "packages")
                .col(text("version"))
                .col(timestamp_with_time_zone_null("published_at"))
                .col(text_null("deprecated"))
                .col(boolean("provenance"))
                .col(boolean("removed"))
                .primary_key(Index::create().col("package_id").col("version"))
                .take(),
            child_table("downloads", "package_id", "packages")
                .col(date("day"))
                .col(big_integer("monthly"))
                .primary_key(Index::create().col("package_id").col("day"))
                .take(),
            Table::create()
                .table("pi_versions")
                .col(text("version").primary_key())
                .col(timestamp_with_time_zone_null("published_at"))
                .col(integer_null("position"))
                .take(),
        ];
        for table in tables {
            manager.create_table(table).await?;
        }
        manager.create_index(index("packages", &["revision", "id"])).await?;
        manager.create_index(index("packages", &["requested_at"])).await?;
        manager.create_index(index("packages", &["hidden"])).await?;
        let first = Query::insert()
            .into_table("counters")
            .columns(["name", "value"])
            .values_panic(["revision".into(), 0.into()])
            .values_panic([
                "created_at".into(),
                (std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64).into(),
            ])
            .take();
        manager.execute(first).await
    }
}
