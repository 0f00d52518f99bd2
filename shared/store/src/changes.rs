//! Reading and writing the change log.

use chrono::Utc;
use piprobe_shared::{UseCase, change::Change};
use sea_orm::{NotSet, QueryOrder, QuerySelect, QueryTrait, Set, prelude::*};

use crate::{
    Json, Store, Word, Write,
    entity::{change, package},
};

/// Which changes to read. The default is every announced change. Hidden packages are always left out.
#[derive(Debug, Clone, Default)]
pub struct ChangeFilter {
    /// Names. Empty means every package.
    pub packages: Vec<String>,
    pub use_case: Option<UseCase>,
    pub regressions_only: bool,
    pub include_unannounced: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum ChangePage {
    /// Oldest first, from the change after this id.
    After(i64),
    /// Newest first, from the change before this id.
    Before(i64),
}

impl Store {
    pub async fn changes(
        &self,
        filter: &ChangeFilter,
        page: ChangePage,
        limit: u64,
    ) -> anyhow::Result<Vec<change::Model>> {
        use change::Column;
        let ids = || package::Entity::find().select_only().column(package::Column::Id);
        let mut query = change::Entity::find()
            .filter(Column::PackageId.not_in_subquery(ids().filter(package::Column::Hidden.eq(true)).into_query()));
        if !filter.packages.is_empty() {
            let named = ids().filter(package::Column::Name.is_in(&filter.packages));
            query = query.filter(Column::PackageId.in_subquery(named.into_query()));
        }
        if let Some(use_case) = filter.use_case {
            query = query.filter(Column::UseCases.contains(format!("\"{use_case}\"")));
        }
        if filter.regressions_only {
            query = query.filter(Column::Regression.eq(true));
        }
        if !filter.include_unannounced {
            query = query.filter(Column::Announced.eq(true));
        }
        let query = match page {
            ChangePage::After(id) => query.filter(Column::Id.gt(id)).order_by_asc(Column::Id),
            ChangePage::Before(id) => query.filter(Column::Id.lt(id)).order_by_desc(Column::Id),
        };
        Ok(query.limit(limit).all(self.db()).await?)
    }
}

impl Write {
    /// Appends to the log. Only an `announced` change reaches feeds and subscribers.
    pub async fn log_change(
        &self,
        package_id: i64,
        change: Change,
        use_cases: Vec<UseCase>,
        announced: bool,
    ) -> anyhow::Result<()> {
        let row = change::ActiveModel {
            id: NotSet,
            package_id: Set(package_id),
            kind: Set(Word(change.kind)),
            regression: Set(change.regression),
            announced: Set(announced),
            use_cases: Set(Json(use_cases)),
            change: Set(Json(change)),
            created_at: Set(Utc::now()),
        };
        change::Entity::insert(row).exec_without_returning(self.db()).await?;
        Ok(())
    }
}

/// An entry of the change log as the API and webhooks give it.
#[derive(Debug, Clone, serde::Serialize, utoipa::ToSchema)]
pub struct ChangeItem {
    /// Rises in the order in which changes were logged.
    pub id: i64,
    pub created_at: chrono::DateTime<Utc>,
    pub title: String,
    /// The package's page.
    pub url: String,
    /// False for a change that was logged and not sent, such as one from a backfill or from new rules.
    pub announced: bool,
    pub use_cases: Vec<UseCase>,
    #[serde(flatten)]
    pub change: Change,
}

impl ChangeItem {
    /// `site` is the catalog's public address.
    pub fn new(row: &change::Model, site: &str) -> Self {
        Self {
            id: row.id,
            created_at: row.created_at,
            title: row.change.title(),
            url: row.change.link(site),
            announced: row.announced,
            use_cases: row.use_cases.0.clone(),
            change: row.change.0.clone(),
        }
    }
}
