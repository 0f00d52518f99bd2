//! Every verdict that a version has had. Never trimmed.

use piprobe_shared::Verdict;
use sea_orm::entity::prelude::*;

use crate::Word;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "verdict_history")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub package_id: i64,
    pub version: String,
    pub pi_version: String,
    pub verdict: Word<Verdict>,
    pub summary: String,
    pub rules_version: i32,
    pub recorded_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}
