//! Logging that a package was deprecated or unpublished.

use piprobe_shared::{
    Verdict,
    change::{Cause, Change, ChangeKind},
};

use super::picks::ListingOverride;
use crate::{
    Write,
    entity::{package, pi_version, report},
};

impl Write {
    /// Logs that a listed package was deprecated with this message or, given none, unpublished.
    /// `package` is its row from before.
    pub async fn log_withdrawal(&self, package: &package::Model, deprecation: Option<&str>) -> anyhow::Result<()> {
        let version = package.version.clone().unwrap_or_default();
        let pi_version = pi_version::matrix(self.db()).await?.into_iter().next().unwrap_or_default();
        let current = report::find(package.id, &version, &pi_version).one(self.db()).await?;
        let verdict = current.as_ref().map_or(Verdict::Pending, |report| *report.verdict);
        let use_cases = current.map_or_else(
            || package.use_cases.0.clone(),
            |report| report.digest.outcomes.iter().map(|job| job.0).collect(),
        );
        let was = ListingOverride { package_id: package.id, listed: true, deprecated: package.deprecated.is_some() };
        let picks = self.picks(&use_cases, Some(was)).await?;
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
        self.log_change(package.id, change, use_cases, true).await?;
        let now = ListingOverride { listed: deprecation.is_some(), deprecated: true, ..was };
        self.log_pick_changes(picks, Cause::PackageRelease, Some(now)).await
    }
}
