//! Storing and loading reports.

use std::collections::HashSet;

use anyhow::Context;
use chrono::Utc;
use piprobe_shared::{Report, Verdict, text};
use sea_orm::{NotSet, QuerySelect, Set, prelude::*, sea_query::OnConflict};

use crate::{
    Json, ROWS_PER_STATEMENT, Store, Word, Write,
    entity::{report, report_body, verdict_history},
    pack, unpack,
};

impl Store {
    /// The whole report for a row of `reports`.
    pub async fn report(&self, report_id: i64) -> anyhow::Result<Report> {
        load_report(self.db(), report_id).await
    }
}

pub(crate) async fn load_report(db: &impl ConnectionTrait, report_id: i64) -> anyhow::Result<Report> {
    let body = report_body::Entity::find_by_id(report_id).select_only().column(report_body::Column::Report);
    let packed: Vec<u8> = body.into_tuple().one(db).await?.with_context(|| format!("report {report_id} is missing"))?;
    unpack(&packed).with_context(|| format!("report {report_id} cannot be read"))
}

pub(crate) struct NewReport<'a> {
    pub package_id: i64,
    pub report: &'a Report,
    pub observations: Option<Vec<u8>>,
}

impl Write {
    /// Makes this the current report for its package version and Pi version, logs no change, and
    /// returns its id. `observations` are in the form that [`pack`] gives.
    pub async fn put_report(
        &self,
        package_id: i64,
        report: &Report,
        observations: Option<Vec<u8>>,
    ) -> anyhow::Result<i64> {
        let ids = self.put_batch(&mut [NewReport { package_id, report, observations }]).await?;
        self.touch(&[package_id]).await?;
        Ok(ids[0])
    }

    /// The caller marks the packages as changed. No two reports may be for the same pair.
    pub(crate) async fn put_reports(&self, mut reports: Vec<NewReport<'_>>) -> anyhow::Result<()> {
        for batch in reports.chunks_mut(ROWS_PER_STATEMENT) {
            self.put_batch(batch).await?;
        }
        Ok(())
    }

    async fn put_batch(&self, batch: &mut [NewReport<'_>]) -> anyhow::Result<Vec<i64>> {
        use report::Column::{Digest, PackageId, PiVersion, ProbedAt, RulesVersion, Version};
        let earlier = report::Entity::find()
            .select_only()
            .columns([PackageId, Version, PiVersion, report::Column::Verdict])
            .filter(PackageId.is_in(batch.iter().map(|new| new.package_id)));
        let earlier: Vec<(i64, String, String, Word<Verdict>)> = earlier.into_tuple().all(self.db()).await?;
        let earlier: HashSet<_> =
            earlier.into_iter().map(|(id, version, pi, verdict)| (id, version, pi, *verdict)).collect();

        let rows = batch.iter().map(|NewReport { package_id, report, .. }| report::ActiveModel {
            id: NotSet,
            package_id: Set(*package_id),
            version: Set(report.package.version.clone()),
            pi_version: Set(report.pi_version.clone()),
            verdict: Set(Word(report.verdict)),
            rules_version: Set(report.probe.rules_version.cast_signed()),
            probed_at: Set(report.probe.probed_at),
            digest: Set(Json(crate::Digest::of(report))),
        });
        let replace = OnConflict::columns([PackageId, Version, PiVersion])
            .update_columns([report::Column::Verdict, RulesVersion, ProbedAt, Digest])
            .to_owned();
        let rows = report::Entity::insert_many(rows).on_conflict(replace).exec_with_returning(self.db()).await?;

        let (mut ids, mut bodies, mut history) = (Vec::new(), Vec::new(), Vec::new());
        for NewReport { package_id, report, observations } in batch {
            // SQLite returns rows in no promised order.
            let pair = (*package_id, &report.package.version, &report.pi_version);
            let row = rows.iter().find(|row| (row.package_id, &row.version, &row.pi_version) == pair);
            let row = row.context("the database did not return a stored report")?;
            ids.push(row.id);
            bodies.push(report_body::ActiveModel {
                report_id: Set(row.id),
                report: Set(pack(report)?),
                observations: Set(observations.take()),
            });
            if !earlier.contains(&(row.package_id, row.version.clone(), row.pi_version.clone(), report.verdict)) {
                history.push(history_entry(row, &report.summary));
            }
        }
        let columns = [report_body::Column::Report, report_body::Column::Observations];
        self.upsert(bodies, &[report_body::Column::ReportId], &columns).await?;
        self.insert_all(history, None).await?;
        Ok(ids)
    }
}

fn history_entry(row: &report::Model, summary: &str) -> verdict_history::ActiveModel {
    verdict_history::ActiveModel {
        id: NotSet,
        package_id: Set(row.package_id),
        version: Set(row.version.clone()),
        pi_version: Set(row.pi_version.clone()),
        verdict: Set(row.verdict),
        summary: Set(text::printable(summary)),
        rules_version: Set(row.rules_version),
        recorded_at: Set(Utc::now()),
    }
}
