//! Turning a probe's result into the current report and, in the same transaction, the change log.

use std::collections::BTreeSet;

use anyhow::Context;
use piprobe_shared::{
    Report, UseCase,
    change::{Cause, Change, Difference},
    report::ProbeInfo,
    text,
};
use sea_orm::{Set, prelude::*, sea_query::OnConflict};

use super::confirm::{Belief, weigh};
use crate::{
    Json, Word, Write,
    entity::{
        logged_report, package, pi_version,
        probe::{self, Reason, State},
        readme, report,
    },
    reports::load_report,
};

/// A report, with what it was judged from.
pub struct Judged {
    pub report: Report,
    /// In the form that [`crate::pack`] gives.
    pub observations: Vec<u8>,
    /// From the tarball.
    pub readme: Option<String>,
}

/// What a report would add to the log.
#[derive(Default)]
struct News {
    change: Option<Change>,
    use_cases: Vec<UseCase>,
    announce: bool,
}

impl Write {
    /// Ends a probe with its report and returns true. A regression that no earlier run has shown
    /// stores nothing and leaves the probe owed, to be run again.
    pub async fn record(&self, probe: &probe::Model, judged: Judged) -> anyhow::Result<bool> {
        let Judged { mut report, observations, readme } = judged;
        let package = package::Entity::find_by_id(probe.package_id).one(self.db()).await?;
        let package = package.context("the package is missing")?;
        let matrix = pi_version::matrix(self.db()).await?;
        let logged = logged_report::Entity::find_by_id(package.id).one(self.db()).await?;
        let is_latest = package.version.as_ref() == Some(&probe.version);
        let is_headline = is_latest && matrix.first() == Some(&probe.pi_version);
        let before = match &logged {
            Some(logged) if is_latest => Some(load_report(self.db(), logged.report_id).await?),
            _ => None,
        };
        let mut news = match (&logged, &before) {
            _ if is_headline => headline_news(before.as_ref(), &report, *probe.reason),
            (Some(logged), Some(headline)) => self.other_pi_news(logged, headline, &report).await?,
            _ => News::default(),
        };

        let change = news.change.as_ref().filter(|_| news.announce);
        match change.map_or(Belief::Believed, |change| weigh(change, report.probe.flaky, &probe.unconfirmed)) {
            Belief::Believed => {
                report.probe.flaky |= !probe.unconfirmed.is_empty() && change.is_none_or(|c| !c.regression)
            }
            Belief::Unrepeatable => (report.probe.flaky, news.announce) = (true, false),
            Belief::Repeat(differences) => return self.repeat(probe, differences).await.map(|()| false),
        }

        let cause = cause(before.as_ref(), &report);
        let contested = if news.announce && is_headline { news.use_cases.as_slice() } else { &[] };
        let picks = self.picks(contested, None).await?;
        let report_id = self.put_report(package.id, &report, Some(observations)).await?;
        if is_headline {
            let previous_version = match &before {
                Some(before) if cause == Cause::PackageRelease => Some(before.package.version.clone()),
                _ => logged.and_then(|logged| logged.previous_version),
            };
            self.stand(logged_report::Model { package_id: package.id, report_id, previous_version }, readme).await?;
        }
        if is_headline && cause == Cause::Dependency {
            let again =
                |pi: &String| probe::ActiveModel::owed(package.id, &probe.version, pi, Reason::DependencyChanged, 0);
            self.owe(matrix[1..].iter().map(again)).await?;
        }
        // Without a change or a release, only noise in the timings could move a pick.
        let may_move_picks = news.change.is_some() || cause == Cause::PackageRelease;
        if let Some(change) = news.change {
            self.log_change(package.id, change, news.use_cases, news.announce).await?;
        }
        if may_move_picks {
            self.log_pick_changes(picks, cause, None).await?;
        }
        probe::Entity::delete_by_id(probe.id).exec(self.db()).await?;
        Ok(true)
    }

    /// Replaces a report with a new judgement of the same observations. Nobody is told.
    pub async fn record_rejudged(&self, row: &report::Model, judged: Judged) -> anyhow::Result<()> {
        let Judged { mut report, observations, .. } = judged;
        let before = load_report(self.db(), row.id).await?;
        report.probe.flaky |= before.probe.flaky;
        self.put_report(row.package_id, &report, Some(observations)).await?;
        let logged = logged_report::Entity::find_by_id(row.package_id).one(self.db()).await?;
        match Change::between(Some(&before), &report, Cause::Rules) {
            Some(change) if logged.is_some_and(|logged| logged.report_id == row.id) => {
                self.log_change(row.package_id, change, use_cases(Some(&before), &report), false).await
            }
            _ => Ok(()),
        }
    }

    /// A release that works on the headline is still news when it stops working on another Pi.
    async fn other_pi_news(
        &self,
        logged: &logged_report::Model,
        headline: &Report,
        after: &Report,
    ) -> anyhow::Result<News> {
        let find = |version| report::find(logged.package_id, version, &after.pi_version).one(self.db());
        let Some(previous) = &logged.previous_version else { return Ok(News::default()) };
        if after.verdict.passes() || !headline.verdict.passes() || find(&after.package.version).await?.is_some() {
            return Ok(News::default());
        }
        let Some(before) = find(previous).await?.filter(|row| row.verdict.passes()) else { return Ok(News::default()) };
        let before = load_report(self.db(), before.id).await?;
        let summary = format!("On Pi {}, though not on {}: {}", after.pi_version, headline.pi_version, after.summary);
        let change =
            Change::between(Some(&before), after, Cause::PackageRelease).map(|change| Change { summary, ..change });
        Ok(News { change, use_cases: use_cases(Some(&before), after), announce: true })
    }

    async fn repeat(&self, probe: &probe::Model, differences: Vec<Difference>) -> anyhow::Result<()> {
        let unconfirmed = probe.unconfirmed.iter().cloned().chain([differences]).collect();
        let row = probe::ActiveModel {
            id: Set(probe.id),
            state: Set(Word(State::Waiting)),
            starts: Set(0),
            error: Set(None),
            unconfirmed: Set(Json(unconfirmed)),
            ..Default::default()
        };
        row.update(self.db()).await?;
        Ok(())
    }

    /// Makes a report the one that the next is compared with. Its README fills in for the registry's.
    async fn stand(&self, logged: logged_report::Model, readme: Option<String>) -> anyhow::Result<()> {
        let package_id = Set(logged.package_id);
        let replace = OnConflict::column(logged_report::Column::PackageId)
            .update_columns([logged_report::Column::ReportId, logged_report::Column::PreviousVersion])
            .to_owned();
        self.insert_all(vec![logged_report::ActiveModel::from(logged)], Some(replace)).await?;
        let Some(markdown) = readme else { return Ok(()) };
        let row =
            readme::ActiveModel { package_id, markdown: Set(text::printable(&markdown)), from_tarball: Set(true) };
        let replace = OnConflict::column(readme::Column::PackageId)
            .update_column(readme::Column::Markdown)
            .action_and_where(readme::Column::FromTarball.eq(true))
            .to_owned();
        self.insert_all(vec![row], Some(replace)).await
    }
}

fn headline_news(before: Option<&Report>, after: &Report, reason: Reason) -> News {
    let cause = cause(before, after);
    let change = Change::between(before, after, cause);
    let is_regression = change.as_ref().is_some_and(|change| change.regression);
    let announce = before.map_or(reason >= Reason::NewRelease, |before| {
        let method = |probe: &ProbeInfo| {
            (probe.piprobe_version.clone(), probe.rules_version, probe.network, probe.live_model.clone())
        };
        let same_method = method(&before.probe) == method(&after.probe);
        let pi = |report: &Report| semver::Version::parse(&report.pi_version).ok();
        match cause {
            Cause::PackageRelease => true,
            // An operator who goes back to an older Pi has no release to tell of.
            Cause::PiRelease => pi(after) > pi(before),
            // A better probe, run over the whole catalog, finds more in every package whose tree has drifted.
            Cause::Dependency => same_method || reason != Reason::Reprobe || (is_regression && !after.verdict.passes()),
            // Nothing that we know of has moved. Under an unchanged piprobe, a repeated regression is still real.
            Cause::Rules => same_method && is_regression,
        }
    });
    News { change, use_cases: use_cases(before, after), announce }
}

fn cause(before: Option<&Report>, after: &Report) -> Cause {
    match before {
        Some(before) if before.package.version == after.package.version => {
            if before.pi_version != after.pi_version {
                Cause::PiRelease
            } else if before.install.dependencies != after.install.dependencies {
                Cause::Dependency
            } else {
                Cause::Rules
            }
        }
        _ => Cause::PackageRelease,
    }
}

fn use_cases(before: Option<&Report>, after: &Report) -> Vec<UseCase> {
    let results = before.into_iter().chain([after]).flat_map(|report| &report.use_cases);
    results.map(|result| result.id).collect::<BTreeSet<_>>().into_iter().collect()
}
