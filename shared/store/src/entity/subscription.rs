//! Someone who is told of changes. The address and the secret must reach no page, log or metric.

use piprobe_shared::{UseCase, keyword_enum};
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Json, Word};

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "subscriptions")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub channel: Word<Channel>,
    /// A URL or an e-mail address.
    pub address: String,
    /// The key that signs a webhook, as `whsec_` and base64.
    pub secret: Option<String>,
    pub following: Json<Following>,
    pub regressions_only: bool,
    /// One e-mail a day, in place of one for each change.
    pub daily: bool,
    pub state: Word<State>,
    /// Failed attempts in a row.
    pub failures: i32,
    /// When to make the next attempt. Null when nothing is owed.
    pub due_at: Option<DateTimeUtc>,
    pub created_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}

keyword_enum! {
    pub enum Channel {
        /// JSON, signed to the Standard Webhooks specification.
        Webhook,
        /// A Slack incoming webhook.
        Slack,
        /// A Discord webhook.
        Discord,
        Email,
    }
}

keyword_enum! {
    pub enum State {
        /// Nothing is sent but the request to confirm.
        Unconfirmed,
        Active,
        /// Deliveries kept failing.
        Paused,
    }
}

/// What a subscription or a feed follows. A stack is its packages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Following {
    Everything,
    UseCase(UseCase),
    /// Sorted names, at least one.
    Packages(Vec<String>),
}

impl Following {
    /// Completes "changes to".
    pub fn label(&self) -> String {
        match self {
            Self::Everything => "all Pi packages".to_owned(),
            Self::UseCase(use_case) => format!("packages for the job \"{}\"", use_case.label()),
            Self::Packages(names) => piprobe_shared::text::list(names, 5),
        }
    }

    /// A change reaches a subscription when they have a topic in common.
    pub(crate) fn topics(&self) -> Vec<String> {
        match self {
            Self::Everything => vec!["*".to_owned()],
            Self::UseCase(use_case) => vec![format!("use-case:{use_case}")],
            Self::Packages(names) => names.iter().map(|name| format!("package:{name}")).collect(),
        }
    }
}
