//! Noticing that a use case has a new first pick.

use piprobe_shared::{
    UseCase,
    change::{Aspect, Cause, Change, ChangeKind, Difference},
    rank::{Candidate, Ranking},
};
use sea_orm::{JoinType, QuerySelect, prelude::*, sea_query::ExprTrait};

use crate::{
    Digest, Json, Word, Write,
    entity::{
        logged_report,
        package::{self, State},
        report,
    },
};

/// The first pick for a use case.
pub(super) struct Pick {
    use_case: UseCase,
    package_id: i64,
    version: String,
    pi_version: String,
    candidate: Candidate,
}

/// Overrides one package's row, to rank the catalog as it was before a withdrawal or will be after it.
#[derive(Clone, Copy)]
pub(super) struct ListingOverride {
    pub package_id: i64,
    pub listed: bool,
    pub deprecated: bool,
}

impl Write {
    /// The current picks, for those of these use cases that have one.
    pub(super) async fn picks(
        &self,
        use_cases: &[UseCase],
        overridden: Option<ListingOverride>,
    ) -> anyhow::Result<Vec<Pick>> {
        let mut picks = Vec::new();
        for use_case in use_cases {
            picks.extend(self.pick(*use_case, overridden).await?);
        }
        Ok(picks)
    }

    /// Logs each pick from `before` that another package has taken.
    pub(super) async fn log_pick_changes(
        &self,
        before: Vec<Pick>,
        cause: Cause,
        overridden: Option<ListingOverride>,
    ) -> anyhow::Result<()> {
        for old in before {
            let Some(new) = self.pick(old.use_case, overridden).await?.filter(|new| new.package_id != old.package_id)
            else {
                continue;
            };
            let difference = Difference {
                aspect: Aspect::Pick,
                subject: new.use_case.to_string(),
                message: format!("It takes the place of {}.", old.candidate.name),
                before: Some(old.candidate.name),
                after: Some(new.candidate.name.clone()),
                regression: false,
            };
            let change = Change {
                kind: ChangeKind::PickChanged,
                cause,
                regression: false,
                from: Some(new.candidate.verdict),
                to: new.candidate.verdict,
                from_version: Some(new.version.clone()),
                to_version: new.version,
                from_pi_version: Some(new.pi_version.clone()),
                pi_version: new.pi_version,
                summary: new.candidate.reason(),
                differences: vec![difference],
                package: new.candidate.name,
            };
            self.log_change(new.package_id, change, vec![new.use_case], true).await?;
        }
        Ok(())
    }

    async fn pick(&self, use_case: UseCase, overridden: Option<ListingOverride>) -> anyhow::Result<Option<Pick>> {
        use package::Column::{Deprecated, Hidden, Id, MonthlyDownloads, Name};
        use report::Column::{PiVersion, Verdict, Version};
        let to_package =
            logged_report::Entity::belongs_to(package::Entity).from(logged_report::Column::PackageId).to(Id);
        let to_report = logged_report::Entity::belongs_to(report::Entity)
            .from(logged_report::Column::ReportId)
            .to(report::Column::Id);
        let is_listed = package::Column::State.eq(Word(State::Listed));
        let is_listed = match overridden {
            Some(ListingOverride { package_id, listed: true, .. }) => is_listed.or(Id.eq(package_id)),
            Some(ListingOverride { package_id, listed: false, .. }) => is_listed.and(Id.ne(package_id)),
            None => is_listed,
        };
        let query = logged_report::Entity::find()
            .join(JoinType::InnerJoin, to_package.into())
            .join(JoinType::InnerJoin, to_report.into())
            .select_only()
            .columns([Id, Name, MonthlyDownloads, Deprecated])
            .columns([Version, PiVersion, Verdict, report::Column::Digest])
            .filter(is_listed)
            .filter(Hidden.ne(true))
            .filter(report::Column::Digest.contains(format!("\"{use_case}\"")));
        type Row =
            (i64, String, Option<i64>, Option<String>, String, String, Word<piprobe_shared::Verdict>, Json<Digest>);
        let rows: Vec<Row> = query.into_tuple().all(self.db()).await?;
        let candidates = rows.into_iter().filter_map(
            |(package_id, name, downloads, deprecated, version, pi_version, verdict, digest)| {
                let monthly_downloads = downloads.and_then(|count| count.try_into().ok());
                let candidate = digest.candidate(name, *verdict, use_case)?;
                let own_override = overridden.filter(|it| it.package_id == package_id);
                let deprecated = own_override.map_or(deprecated.is_some(), |it| it.deprecated);
                let candidate = Candidate { monthly_downloads, deprecated, ..candidate };
                Some(Pick { use_case, package_id, version, pi_version, candidate })
            },
        );
        let candidates: Vec<_> = candidates.collect();
        let ranking = Ranking::new(candidates.iter().map(|pick| pick.candidate.clone()).collect());
        Ok(ranking.best().and_then(|best| candidates.into_iter().find(|pick| pick.candidate.name == best.name)))
    }
}
