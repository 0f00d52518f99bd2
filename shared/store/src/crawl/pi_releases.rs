//! Keeping the list of Pi's releases as the registry has it.

use sea_orm::{Set, prelude::*, sea_query::OnConflict};

use super::{Release, upsert};
use crate::{
    Write,
    entity::pi_version::{self, Column},
};

impl Write {
    /// Adds the releases that are served and drops those that were removed. The matrix is the planner's to change.
    pub async fn store_pi_releases(&self, releases: &[Release]) -> anyhow::Result<()> {
        let (removed, served): (Vec<_>, Vec<_>) = releases.iter().partition(|release| release.removed);
        let rows = served.into_iter().map(|release| pi_version::ActiveModel {
            version: Set(release.version.clone()),
            published_at: Set(release.published_at),
            position: Set(None),
        });
        upsert(self.db(), rows.collect(), OnConflict::column(Column::Version).update_column(Column::PublishedAt))
            .await?;
        let removed: Vec<_> = removed.into_iter().map(|release| release.version.as_str()).collect();
        pi_version::Entity::delete_many().filter(Column::Version.is_in(removed)).exec(self.db()).await?;
        Ok(())
    }
}
