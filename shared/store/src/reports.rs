//! Storing and loading reports.

use anyhow::Context;
use chrono::Utc;
use piprobe_shared::{Report, text};
use sea_orm::{NotSet, QuerySelect, Set, prelude::*, sea_query::OnConflict};

use crate::{
    Json, Store, Word, Write,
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

impl Write {
    /// Makes this the current report for its package version and Pi version, and logs no change.
    /// `observations` are in the form that [`pack`] gives.
    pub async fn put_report(&self, package_id: i64, new: &Report, observations: Option<Vec<u8>>) -> anyhow::Result<()> {
        let version = &new.package.version;
        let old = report::find(package_id, version, &new.pi_version).one(self.db()).await?;
        let rules_version = i32::try_from(new.probe.rules_version)?;
        let row = report::ActiveModel {
            id: old.as_ref().map_or(NotSet, |old| Set(old.id)),
            package_id: Set(package_id),
            version: Set(version.clone()),
            pi_version: Set(new.pi_version.clone()),
            verdict: Set(Word(new.verdict)),
            rules_version: Set(rules_version),
            probed_at: Set(new.probe.probed_at),
            digest: Set(Json(new.into())),
        };
        let report_id = match &old {
            Some(_) => row.update(self.db()).await?.id,
            None => report::Entity::insert(row).exec(self.db()).await?.last_insert_id,
        };
        let body = report_body::ActiveModel {
            report_id: Set(report_id),
            report: Set(pack(new)?),
            observations: Set(observations),
        };
        let replace = OnConflict::column(report_body::Column::ReportId)
            .update_columns([report_body::Column::Report, report_body::Column::Observations])
            .to_owned();
        report_body::Entity::insert(body).on_conflict(replace).exec_without_returning(self.db()).await?;

        if old.is_none_or(|old| *old.verdict != new.verdict) {
            let entry = verdict_history::ActiveModel {
                id: NotSet,
                package_id: Set(package_id),
                version: Set(version.clone()),
                pi_version: Set(new.pi_version.clone()),
                verdict: Set(Word(new.verdict)),
                summary: Set(text::printable(&new.summary)),
                rules_version: Set(rules_version),
                recorded_at: Set(Utc::now()),
            };
            verdict_history::Entity::insert(entry).exec_without_returning(self.db()).await?;
        }
        self.touch(&[package_id]).await
    }
}
