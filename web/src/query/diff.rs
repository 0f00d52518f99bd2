//! What changed in behaviour between two versions of a package.

use piprobe_shared::{
    PackageName, PackageSpec,
    change::{self, Difference},
};
use piprobe_store::browse::Extras;

use super::pin::Pinned;
use crate::http::{Problem, RequestContext, Result};

pub struct VersionDiff {
    pub from: Pinned,
    pub to: Pinned,
    /// None until both have a report.
    pub differences: Option<Vec<Difference>>,
}

impl RequestContext {
    /// Reads `from`, `to` and `pi`. They default to the version before `to`, the latest and the headline.
    pub async fn version_diff(&self, name: PackageName) -> Result<VersionDiff> {
        let pi = self.params.get("pi");
        let spec = |version: Option<&str>| PackageSpec { name: name.clone(), wanted: version.map(str::to_owned) };
        let to = self.pin(&spec(self.params.get("to")), pi, Extras::default()).await?;
        let versions = to.records.versions.iter().map(|row| row.version.as_str());
        let previous = versions.skip_while(|version| *version != to.package.version()).nth(1);
        let from = self.params.get("from").or(previous);
        let from = from.ok_or_else(|| Problem::not_found(format!("{name} has no earlier version to compare with.")))?;
        let from = self.pin(&spec(Some(from)), pi, Extras::default()).await?;
        let reports = self.report(&from).await?.zip(self.report(&to).await?);
        let differences = reports.map(|(before, after)| change::diff(&before, &after));
        Ok(VersionDiff { from, to, differences })
    }
}
