//! One message for one subscription: the outbox, and afterwards the log.

use piprobe_shared::keyword_enum;
use sea_orm::entity::prelude::*;

use crate::Word;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "deliveries")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub subscription_id: i64,
    pub kind: Word<Kind>,
    pub change_id: Option<i64>,
    pub state: Word<State>,
    pub attempts: i32,
    /// The last attempt's result. It never quotes the recipient's reply.
    pub outcome: Option<String>,
    pub created_at: DateTimeUtc,
    pub attempted_at: Option<DateTimeUtc>,
}

impl ActiveModelBehavior for ActiveModel {}

keyword_enum! {
    pub enum Kind { Confirmation, Test, Change }
}

keyword_enum! {
    pub enum State { Pending, Sent, Failed }
}
