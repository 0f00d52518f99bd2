//! Every verdict that a version has had. Never trimmed.

use piprobe_shared::Verdict;
use sea_orm::entity::prelude::*;

use crate::Word;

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

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
