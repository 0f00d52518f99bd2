//! The change log. Ids rise in commit order, so an id is a cursor that skips nothing.

use piprobe_shared::{
    UseCase,
    change::{Change, ChangeKind},
};
use sea_orm::entity::prelude::*;

use crate::{Json, Word};

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "changes")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub package_id: i64,
    pub kind: Word<ChangeKind>,
    pub regression: bool,
    /// False for what would flood people, such as a backfill or a re-judging. Those are logged and not sent.
    pub announced: bool,
    /// The use cases whose followers it concerns.
    pub use_cases: Json<Vec<UseCase>>,
    pub change: Json<Change>,
    pub created_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}
