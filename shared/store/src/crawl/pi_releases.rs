//! Keeping the list of Pi's releases as the registry has it.

use sea_orm::{Condition, Set, prelude::*};

use crate::{
    Release, Write,
    entity::pi_version::{self, Column},
};

impl Write {
    /// Adds the releases that are served and drops those that were removed, except any that the operator chose.
    pub async fn store_pi_releases(&self, releases: &[Release]) -> anyhow::Result<()> {
        let (removed, served): (Vec<_>, Vec<_>) = releases.iter().partition(|release| release.removed);
        let rows = served.into_iter().map(|release| pi_version::ActiveModel {
            version: Set(release.version.clone()),
            published_at: Set(release.published_at),
            position: Set(None),
        });
        self.upsert(rows.collect(), &[Column::Version], &[Column::PublishedAt]).await?;
        let removed: Vec<_> = removed.into_iter().map(|release| release.version.as_str()).collect();
        let pinned = self.matrix_is_pinned().await?;
        let delete = pi_version::Entity::delete_many().filter(Column::Version.is_in(removed));
        let unless_chosen = Condition::all().add_option(pinned.then(|| Column::Position.is_null()));
        delete.filter(unless_chosen).exec(self.db()).await?;
        Ok(())
    }
}
