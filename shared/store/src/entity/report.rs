//! The current report for one version of a package on one version of Pi.

use piprobe_shared::Verdict;
use sea_orm::entity::prelude::*;

use crate::{Digest, Json, Word};

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "reports")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub package_id: i64,
    pub version: String,
    pub pi_version: String,
    pub verdict: Word<Verdict>,
    pub rules_version: i32,
    pub probed_at: DateTimeUtc,
    pub digest: Json<Digest>,
}

impl ActiveModelBehavior for ActiveModel {}

pub fn find(package_id: i64, version: &str, pi_version: &str) -> Select<Entity> {
    Entity::find()
        .filter(Column::PackageId.eq(package_id))
        .filter(Column::Version.eq(version))
        .filter(Column::PiVersion.eq(pi_version))
}

/// Joins a report to its large parts.
pub fn to_body() -> RelationDef {
    use super::report_body;
    Entity::belongs_to(report_body::Entity).from(Column::Id).to(report_body::Column::ReportId).into()
}
