//! Writing the change log.

use chrono::Utc;
use piprobe_shared::{
    UseCase, Verdict,
    change::{Cause, Change, ChangeKind},
};
use sea_orm::{NotSet, Set, prelude::*};

use crate::{
    Json, Word, Write,
    entity::{change, package, pi_version, report},
};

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

    /// Logs that a listed package was deprecated with this message or, given none, unpublished.
    /// `package` is its row from before.
    pub async fn log_withdrawal(&self, package: &package::Model, deprecation: Option<&str>) -> anyhow::Result<()> {
        let version = package.version.clone().unwrap_or_default();
        let pi_version = pi_version::matrix(self.db()).await?.into_iter().next().unwrap_or_default();
        let current = report::find(package.id, &version, &pi_version).one(self.db()).await?;
        let verdict = current.map_or(Verdict::Pending, |report| *report.verdict);
        let (kind, summary) = match deprecation {
            Some(message) => (ChangeKind::Deprecated, piprobe_shared::text::one_line(message, 300)),
            None => (ChangeKind::Unpublished, "The registry no longer serves it.".to_owned()),
        };
        let change = Change {
            package: package.name.clone(),
            kind,
            cause: Cause::PackageRelease,
            regression: true,
            from: Some(verdict),
            to: verdict,
            from_version: Some(version.clone()),
            to_version: version,
            from_pi_version: Some(pi_version.clone()),
            pi_version,
            summary,
            differences: Vec::new(),
        };
        self.log_change(package.id, change, package.use_cases.0.clone(), true).await
    }
}
