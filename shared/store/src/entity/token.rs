//! The hash of a secret link.

use piprobe_shared::keyword_enum;
use sea_orm::entity::prelude::*;

use crate::Word;

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "tokens")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub hash: String,
    pub subscription_id: i64,
    pub purpose: Word<Purpose>,
    pub created_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}

keyword_enum! {
    pub enum Purpose {
        /// Given to whoever created a webhook. It cannot confirm.
        Manage,
        /// Sent to the endpoint, where a whole channel may read it. It can only confirm.
        Confirm,
        /// Sent in an e-mail. It can do both.
        Mail,
    }
}
