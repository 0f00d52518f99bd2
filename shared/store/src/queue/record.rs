//! Storing a probe's report and its change-log entry in one transaction. [`announce`] decides what is logged.

use anyhow::Context;
use chrono::Utc;
use piprobe_shared::{
    Report,
    announce::{self, Comparison, Decision, Trigger},
    change::{Cause, Difference},
    text,
};
use sea_orm::{Set, prelude::*, sea_query::OnConflict};

use super::outdated::{format_of, is_outdated};
use crate::{
    Json, Word, Write,
    entity::{
        logged_report, package, pi_version,
        probe::{self, Reason, State},
        readme, report,
    },
    reports::load_report,
    write::read_counter,
};

/// A report, with what it was judged from.
pub struct Judged {
    pub report: Report,
    /// In the form that [`crate::pack`] gives.
    pub observations: Vec<u8>,
    /// From the tarball.
    pub readme: Option<String>,
}

impl Write {
    /// Stores a probe's report and returns true, or returns false when the probe must run again to confirm a change.
    pub async fn record(&self, probe: &probe::Model, judged: Judged) -> anyhow::Result<bool> {
        let Judged { mut report, observations, readme } = judged;
        let package = package::Entity::find_by_id(probe.package_id).one(self.db()).await?;
        let package = package.context("the package is missing")?;
        let matrix = pi_version::matrix(self.db()).await?;
        let is_latest = package.version.as_ref() == Some(&probe.version);
        let is_headline = is_latest && matrix.first() == Some(&probe.pi_version);
        let logged = logged_report::Entity::find_by_id(package.id).one(self.db()).await?.filter(|_| is_latest);
        let (before, previous_release) = match &logged {
            Some(logged) => {
                (Some(load_report(self.db(), logged.report_id).await?), self.previous_release(logged, &report).await?)
            }
            None => (None, None),
        };
        let rules_since = read_counter(self.db(), &rules_since(&report)).await?;
        let was_outdated = match logged.as_ref().filter(|_| is_headline) {
            Some(logged) => is_outdated(self.db(), logged.report_id, format_of(&observations).unwrap_or(0)).await?,
            None => false,
        };
        let comparison = match (before.as_ref(), &previous_release) {
            (before, _) if is_headline => Comparison::Headline {
                before,
                before_predates_rules: was_outdated
                    || before.is_some_and(|it| it.probe.probed_at.timestamp_micros() < rules_since),
                trigger: match *probe.reason {
                    Reason::NewRelease | Reason::Requested => Trigger::ReleaseOrRequest,
                    Reason::Reprobe => Trigger::ReprobeAll,
                    Reason::Recheck | Reason::Backfill | Reason::DependencyChanged | Reason::PiRelease => {
                        Trigger::Routine
                    }
                },
            },
            (Some(headline), Some(previous_release)) => Comparison::OtherPi { headline, previous_release },
            _ => Comparison::Nothing,
        };
        let entry;
        (report.probe.flaky, entry) = match announce::decide(&report, comparison, &probe.unconfirmed) {
            Decision::ProbeAgain(differences) => return self.repeat(probe, differences).await.map(|()| false),
            Decision::Store { flaky, entry } => (flaky, entry),
        };

        let cause = announce::cause(before.as_ref(), &report);
        let contested = if is_headline {
            announce::contested_use_cases(before.as_ref(), &report, entry.as_deref())
        } else {
            Vec::new()
        };
        let picks = self.picks(&contested, None).await?;
        let report_id = self.put_report(package.id, &report, Some(observations)).await?;
        if is_headline {
            let previous_version = match before {
                Some(before) if cause == Cause::PackageRelease => Some(before.package.version),
                _ => logged.and_then(|logged| logged.previous_version),
            };
            let logged = logged_report::Model { package_id: package.id, report_id, previous_version };
            self.set_logged_report(logged, readme).await?;
        }
        if is_headline && cause == Cause::Dependency {
            // Most trees drift, so the probes after an upgrade would otherwise all move ahead of backfill.
            let reason = if was_outdated { Reason::Recheck } else { Reason::DependencyChanged };
            let again = |pi: &String| probe::ActiveModel::owed(package.id, &probe.version, pi, reason, 0);
            self.owe(matrix[1..].iter().map(again)).await?;
        }
        if let Some(entry) = entry {
            self.log_change(package.id, entry.change, entry.use_cases, entry.announced).await?;
        }
        self.log_pick_changes(picks, cause, None).await?;
        probe::Entity::delete_by_id(probe.id).exec(self.db()).await?;
        Ok(true)
    }

    /// Replaces a report with a new judgement of the same observations.
    pub async fn record_rejudged(&self, row: &report::Model, judged: Judged) -> anyhow::Result<()> {
        let Judged { mut report, observations, .. } = judged;
        let before = load_report(self.db(), row.id).await?;
        let since = rules_since(&report);
        if before.probe.rules_version < report.probe.rules_version && read_counter(self.db(), &since).await? == 0 {
            self.set_counter(&since, Utc::now().timestamp_micros()).await?;
        }
        report.probe.flaky |= before.probe.flaky;
        self.put_report(row.package_id, &report, Some(observations)).await?;
        let logged = logged_report::Entity::find_by_id(row.package_id).one(self.db()).await?;
        let is_logged = logged.is_some_and(|logged| logged.report_id == row.id);
        let comparison = if is_logged { Comparison::Rejudged { before: &before } } else { Comparison::Nothing };
        if let Decision::Store { entry: Some(entry), .. } = announce::decide(&report, comparison, &[]) {
            self.log_change(row.package_id, entry.change, entry.use_cases, entry.announced).await?;
        }
        Ok(())
    }

    /// The previous release's report on the same Pi as `new`, unless `new` replaces a report of its own release.
    async fn previous_release(&self, logged: &logged_report::Model, new: &Report) -> anyhow::Result<Option<Report>> {
        let find = |version| report::find(logged.package_id, version, &new.pi_version).one(self.db());
        let Some(previous) = &logged.previous_version else { return Ok(None) };
        match (find(previous).await?, find(&new.package.version).await?) {
            (Some(row), None) => load_report(self.db(), row.id).await.map(Some),
            _ => Ok(None),
        }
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

    /// Makes a report the one that the next is compared with. Its README is used if the registry has none.
    async fn set_logged_report(&self, logged: logged_report::Model, readme: Option<String>) -> anyhow::Result<()> {
        use logged_report::Column::{PackageId, PreviousVersion, ReportId};
        let package_id = Set(logged.package_id);
        self.upsert(vec![logged_report::ActiveModel::from(logged)], &[PackageId], &[ReportId, PreviousVersion]).await?;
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

/// The name of a counter: when this report's rules first re-judged an older report, in microseconds.
fn rules_since(report: &Report) -> String {
    format!("rules_{}_since", report.probe.rules_version)
}
