//! A probe that is owed. The row goes when its report is stored.

use piprobe_shared::{change::Difference, keyword_enum};
use sea_orm::entity::prelude::*;
use sea_orm::{ExprTrait, NotSet, Set};

use crate::{Json, Word};

#[sea_orm::model]
#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "probes")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub package_id: i64,
    pub version: String,
    pub pi_version: String,
    pub reason: Word<Reason>,
    /// Higher goes first.
    pub priority: i64,
    /// Someone asked for this very version, so a later release does not supersede it.
    pub pinned: bool,
    pub state: Word<State>,
    /// Tries that gave no result.
    pub attempts: i32,
    /// Tries in a row that a worker began and never ended.
    pub starts: i32,
    /// What each earlier run found to have changed, while a further run is awaited to confirm it.
    pub unconfirmed: Json<Vec<Vec<Difference>>>,
    /// Why the last try gave no result.
    pub error: Option<String>,
    pub not_before: DateTimeUtc,
    pub owed_at: DateTimeUtc,
}

impl ActiveModelBehavior for ActiveModel {}

keyword_enum! {
    /// Why a probe is owed, from least to most urgent.
    pub enum Reason {
        /// Resolve the dependencies again, and probe only if the tree has changed or the stored observations are outdated.
        Recheck,
        Backfill,
        /// The operator asked for the whole catalog again.
        Reprobe,
        DependencyChanged,
        PiRelease,
        NewRelease,
        Requested,
    }
}

keyword_enum! {
    pub enum State {
        Waiting,
        /// On the queue, or with a worker.
        Queued,
        /// Given up on, for the reason in `error`.
        Parked,
    }
}

/// Matches the probes of one version of a package on these Pi versions.
pub fn of_release(package_id: i64, version: &str, pi_versions: &[String]) -> Expr {
    Column::PackageId.eq(package_id).and(Column::Version.eq(version)).and(Column::PiVersion.is_in(pi_versions))
}

/// The span of priorities that one reason has. Together they fit the 32 bits that apalis stores.
const REASON_SPAN: i64 = 1 << 28;

impl ActiveModel {
    /// Among probes with the same reason, the higher `weight` goes first.
    pub fn owed(package_id: i64, version: &str, pi_version: &str, reason: Reason, weight: i64) -> Self {
        let now = chrono::Utc::now();
        Self {
            id: NotSet,
            package_id: Set(package_id),
            version: Set(version.to_owned()),
            pi_version: Set(pi_version.to_owned()),
            reason: Set(Word(reason)),
            priority: Set(reason as i64 * REASON_SPAN + weight.clamp(0, REASON_SPAN - 1)),
            pinned: Set(false),
            state: Set(Word(State::Waiting)),
            attempts: Set(0),
            starts: Set(0),
            unconfirmed: Set(Json::default()),
            error: Set(None),
            not_before: Set(now),
            owed_at: Set(now),
        }
    }
}
