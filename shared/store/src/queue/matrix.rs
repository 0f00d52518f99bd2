//! Choosing the Pi versions that every package is probed on.

use sea_orm::{Set, prelude::*, sea_query::OnConflict};
use semver::Version;

use super::plan::PLANNED;
use crate::{Store, Write, entity::pi_version, write::read_counter};

/// A counter that is 1 while the operator names the versions.
const PINNED: &str = "matrix_pinned";
/// The newest release and two older minors.
const DEFAULT_WIDTH: usize = 3;

impl Store {
    /// Probes on these versions from now on, headline first. Given none, follows Pi's releases.
    pub async fn choose_pi_versions(&self, versions: &[Version]) -> anyhow::Result<()> {
        let write = self.write().await?;
        write.set_counter(PINNED, i64::from(!versions.is_empty())).await?;
        if !versions.is_empty() {
            write.set_matrix(&versions.iter().map(Version::to_string).collect::<Vec<_>>()).await?;
        }
        write.commit().await
    }

    /// Moves the matrix to Pi's newest releases, unless the operator has named the versions.
    pub(super) async fn follow_pi_releases(&self) -> anyhow::Result<()> {
        if read_counter(self.db(), PINNED).await? == 1 {
            return Ok(());
        }
        let releases = pi_version::Entity::find().all(self.db()).await?;
        let wanted = default_matrix(releases.iter().map(|release| release.version.as_str()));
        if wanted == pi_version::matrix(self.db()).await? {
            return Ok(());
        }
        let write = self.write().await?;
        if !write.matrix_is_pinned().await? {
            write.set_matrix(&wanted).await?;
        }
        write.commit().await
    }
}

impl Write {
    pub(crate) async fn matrix_is_pinned(&self) -> anyhow::Result<bool> {
        Ok(read_counter(self.db(), PINNED).await? == 1)
    }

    pub(crate) async fn note_pi_versions(&self, versions: impl IntoIterator<Item = &str>) -> anyhow::Result<()> {
        let rows = versions
            .into_iter()
            .map(|version| pi_version::ActiveModel { version: Set(version.to_owned()), ..Default::default() });
        self.insert_all(rows.collect(), Some(OnConflict::new().do_nothing().to_owned())).await
    }

    async fn set_matrix(&self, versions: &[String]) -> anyhow::Result<()> {
        if versions == pi_version::matrix(self.db()).await? {
            return Ok(());
        }
        self.note_pi_versions(versions.iter().map(String::as_str)).await?;
        let place = |position: Option<i32>| {
            pi_version::Entity::update_many().col_expr(pi_version::Column::Position, Expr::value(position))
        };
        place(None).exec(self.db()).await?;
        // In reverse, so that a version named twice keeps its first place.
        for (position, version) in versions.iter().enumerate().rev() {
            place(Some(position.try_into()?)).filter(pi_version::Column::Version.eq(version)).exec(self.db()).await?;
        }
        self.set_counter(PLANNED, -1).await
    }
}

fn default_matrix<'a>(releases: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut stable: Vec<Version> =
        releases.filter_map(|text| text.parse().ok()).filter(|v: &Version| v.pre.is_empty()).collect();
    stable.sort_by(|a, b| b.cmp(a));
    stable.dedup_by_key(|version| (version.major, version.minor));
    stable.iter().take(DEFAULT_WIDTH).map(Version::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_last_patch_of_the_three_newest_minors() {
        let releases = ["0.74.0", "1.9.0", "1.10.2", "1.10.10", "1.11.0", "1.12.0-rc.1", "junk"];
        assert_eq!(default_matrix(releases.into_iter()), ["1.11.0", "1.10.10", "1.9.0"]);
    }
}
