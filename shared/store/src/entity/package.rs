//! A package, as its latest version describes it.

use piprobe_shared::{PackageName, UseCase, keyword_enum};
use sea_orm::{ExprTrait, NotSet, QueryOrder, entity::prelude::*};
use serde::{Deserialize, Serialize};

use crate::{Json, Word};

#[sea_orm::model]
#[derive(Debug, Clone, Default, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "packages")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub name: String,
    pub state: Word<State>,
    pub origin: Word<Origin>,
    /// Taken off the site by the operator, and not probed.
    pub hidden: bool,
    /// What the `latest` tag names, or last named. Null until the registry has served the package.
    pub version: Option<String>,
    pub description: String,
    pub keywords: Json<Vec<String>>,
    pub license: Option<String>,
    /// A web address.
    pub repository: Option<String>,
    /// The package's folder in the repository.
    pub repository_directory: Option<String>,
    pub homepage: Option<String>,
    /// User names, never addresses.
    pub maintainers: Json<Vec<String>>,
    /// The author's message.
    pub deprecated: Option<String>,
    pub provenance: bool,
    /// The Pi versions that the manifest asks for, as an npm range.
    pub pi_range: Option<String>,
    /// When `version` was published.
    pub published_at: Option<DateTimeUtc>,
    pub unpublished_at: Option<DateTimeUtc>,
    /// It is unpublished because npm took it down, and npm holds its name.
    pub security_hold: bool,
    /// Null when unknown.
    pub monthly_downloads: Option<i64>,
    /// The monthly figure of about a week before, for the trend.
    pub earlier_downloads: Option<i64>,
    pub downloads_at: Option<DateTimeUtc>,
    /// Classified from its name, description, keywords and README, best first. A report's own list takes precedence.
    pub use_cases: Json<Vec<UseCase>>,
    pub advisories: Json<Vec<Advisory>>,
    pub etag: Option<String>,
    /// The registry's `_rev`.
    pub rev: Option<String>,
    /// When the registry was last asked.
    pub checked_at: Option<DateTimeUtc>,
    /// Why the last fetch failed.
    pub fetch_error: Option<String>,
    /// When someone last asked for it by name. A fetch is due while this is later than `checked_at`.
    pub requested_at: Option<DateTimeUtc>,
    pub added_at: DateTimeUtc,
    /// The last write that changed the package or one of its reports.
    pub revision: i64,
}

impl ActiveModelBehavior for ActiveModel {}

keyword_enum! {
    #[derive(Default)]
    pub enum State {
        /// Asked for by name, and not fetched yet.
        #[default]
        Unchecked,
        /// The registry serves it. Only these are probed.
        Listed,
        /// Not found in this registry.
        NotFound,
        Unpublished,
        /// It exists, and is not or no longer a Pi package.
        NotPi,
    }
}

keyword_enum! {
    /// How the catalog came to know a package. A later variant replaces an earlier one.
    #[derive(Default)]
    pub enum Origin {
        #[default]
        Discovered,
        /// A visitor asked for it.
        Requested,
        Starter,
        /// The operator added it, so it is listed even when it does not call itself a Pi package.
        Added,
    }
}

/// A security advisory on the package or on something in its resolved tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Advisory {
    pub package: String,
    pub version: String,
    pub title: String,
    /// `info`, `low`, `moderate`, `high` or `critical`.
    pub severity: String,
    pub url: Option<String>,
    pub vulnerable_versions: String,
}

/// The packages that were written after this revision and id, in the order of writing.
pub fn changed_after((revision, id): (i64, i64)) -> Select<Entity> {
    let position = Expr::tuple([Expr::col(Column::Revision), Expr::col(Column::Id)]);
    let later = Entity::find().filter(position.gt(Expr::tuple([Expr::val(revision), Expr::val(id)])));
    later.order_by_asc(Column::Revision).order_by_asc(Column::Id)
}

/// The id of a row that is not in the database yet.
pub const UNSAVED: i64 = 0;

impl Model {
    /// A new row that knows only its name.
    pub fn unchecked(name: &PackageName, origin: Origin) -> Self {
        Self {
            id: UNSAVED,
            name: name.to_string(),
            origin: Word(origin),
            added_at: chrono::Utc::now(),
            ..Self::default()
        }
    }

    /// Sets every column but `id`.
    pub fn for_insert(self) -> ActiveModel {
        ActiveModel { id: NotSet, ..ActiveModel::from(self).reset_all() }
    }
}
