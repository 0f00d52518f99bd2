//! Reading packages out as dump lines.

use std::collections::BTreeMap;

use sea_orm::{QueryOrder, QuerySelect, prelude::*};

use super::{DumpDownloads, DumpLine, SCHEMA};
use crate::{
    Metadata, Release, Store, Word,
    entity::{
        download,
        package::{self, State},
        readme, report, report_body, version,
    },
    unpack,
};

impl Store {
    /// Up to `limit` public packages whose ids follow `after_id`, each with its id.
    pub async fn dump_page(&self, after_id: i64, limit: u64) -> anyhow::Result<Vec<(i64, DumpLine)>> {
        let db = self.db();
        let packages = package::Entity::find()
            .filter(package::Column::Id.gt(after_id))
            .filter(package::Column::Hidden.ne(true))
            .filter(package::Column::State.is_in([Word(State::Listed), Word(State::Unpublished)]))
            .filter(package::Column::Version.is_not_null())
            .order_by_asc(package::Column::Id)
            .limit(limit);
        let mut lines: BTreeMap<_, _> = packages.all(db).await?.into_iter().map(|row| (row.id, line(row))).collect();
        let ids: Vec<i64> = lines.keys().copied().collect();

        for row in readme::Entity::find().filter(readme::Column::PackageId.is_in(ids.clone())).all(db).await? {
            lines.entry(row.package_id).or_default().readme = Some(row.markdown);
        }
        let versions = version::Entity::find().filter(version::Column::PackageId.is_in(ids.clone()));
        for row in versions.order_by_id_asc().all(db).await? {
            let version::Model { package_id, version, published_at, deprecated, provenance, removed } = row;
            let version = Release { version, published_at, deprecated, provenance, removed };
            lines.entry(package_id).or_default().versions.push(version);
        }
        let downloads = download::Entity::find().filter(download::Column::PackageId.is_in(ids.clone()));
        for download::Model { package_id, day, monthly } in downloads.order_by_id_asc().all(db).await? {
            lines.entry(package_id).or_default().downloads.push(DumpDownloads { day, monthly });
        }
        let reports = report::Entity::find()
            .select_only()
            .column(report::Column::PackageId)
            .column(report_body::Column::Report)
            .join(sea_orm::JoinType::InnerJoin, report::to_body())
            .filter(report::Column::PackageId.is_in(ids))
            .order_by_asc(report::Column::Id);
        let reports: Vec<(i64, Vec<u8>)> = reports.into_tuple().all(db).await?;
        tokio::task::spawn_blocking(move || {
            for (package_id, packed) in reports {
                lines.entry(package_id).or_default().reports.push(unpack(&packed)?);
            }
            Ok(lines.into_iter().collect())
        })
        .await?
    }
}

fn line(row: package::Model) -> DumpLine {
    DumpLine {
        schema: SCHEMA,
        metadata: Metadata::of(&row),
        name: row.name,
        version: row.version.unwrap_or_default(),
        deprecated: row.deprecated,
        provenance: row.provenance,
        published_at: row.published_at,
        unpublished_at: (*row.state == State::Unpublished).then(|| row.unpublished_at.unwrap_or(row.added_at)),
        monthly_downloads: row.monthly_downloads,
        earlier_downloads: row.earlier_downloads,
        advisories: row.advisories.0,
        ..DumpLine::default()
    }
}
