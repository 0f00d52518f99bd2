//! Loading dump lines. What this catalog has fetched or probed more recently is kept.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, ensure};
use chrono::Utc;
use piprobe_shared::{PackageName, Verdict, text};
use sea_orm::{Iterable, QuerySelect, Set, prelude::*, sea_query::OnConflict};

use super::{DumpLine, SCHEMA};
use crate::{
    Json, Metadata, ROWS_PER_STATEMENT, Release, Store, Word, Write,
    entity::{
        download,
        package::{self, Origin, State},
        readme, report, version,
    },
    reports::NewReport,
};

/// How much of an import was new to the catalog.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Imported {
    pub packages: usize,
    pub reports: usize,
}

impl DumpLine {
    /// Refuses a line whose names or versions could not have come from a catalog.
    pub fn check(&self) -> anyhow::Result<PackageName> {
        ensure!(self.schema <= SCHEMA, "it has format {}, from a newer release of piprobe", self.schema);
        let name = self.name.parse()?;
        let probed = self.reports.iter().flat_map(|report| [&report.package.version, &report.pi_version]);
        for version in probed.chain([&self.version]) {
            semver::Version::parse(version).with_context(|| format!("{version:?} is not a version"))?;
        }
        for report in &self.reports {
            ensure!(report.schema <= piprobe_shared::report::SCHEMA, "a report is from a newer release of piprobe");
            ensure!(report.package.name == self.name, "a report is about {:?}, not {name}", report.package.name);
            ensure!(report.verdict != Verdict::Pending, "a report has no verdict");
        }
        Ok(name)
    }
}

impl Store {
    /// Adds packages and reports, and logs no change. Loading a line twice does no harm.
    pub async fn import(&self, lines: Vec<DumpLine>) -> anyhow::Result<Imported> {
        let mut imported = Imported::default();
        for batch in lines.chunks(ROWS_PER_STATEMENT) {
            // Of two lines with one name, the later counts.
            let batch = batch.iter().map(|line| Ok((line.check()?, line))).collect::<anyhow::Result<_>>()?;
            let write = self.write().await?;
            let (lines, packages) = write.import_packages(&batch).await?;
            imported.packages += packages;
            imported.reports += write.import_reports(&lines).await?;
            write.commit().await?;
        }
        Ok(imported)
    }
}

impl Write {
    /// Returns each line by its package's id, and how many packages were new or had a newer release.
    async fn import_packages<'a>(
        &self,
        batch: &BTreeMap<PackageName, &'a DumpLine>,
    ) -> anyhow::Result<(BTreeMap<i64, &'a DumpLine>, usize)> {
        use package::Column;
        let named = || package::Entity::find().filter(Column::Name.is_in(batch.keys().map(PackageName::as_str)));
        let known: HashMap<_, _> =
            named().all(self.db()).await?.into_iter().map(|row| (row.name.clone(), row)).collect();
        let is_newer = |line: &DumpLine| {
            known.get(&line.name).is_none_or(|row| row.version.is_none() || row.published_at < line.published_at)
        };
        let rows: Vec<_> =
            batch.iter().filter(|(_, line)| is_newer(line)).map(|(name, line)| self.package_row(name, line)).collect();
        let count = rows.len();
        let local = |column: &Column| {
            matches!(column, Column::Id | Column::Origin | Column::Hidden | Column::RequestedAt | Column::AddedAt)
        };
        self.upsert(rows, &[Column::Name], &Vec::from_iter(Column::iter().filter(|column| !local(column)))).await?;

        let ids: Vec<(String, i64)> =
            named().select_only().columns([Column::Name, Column::Id]).into_tuple().all(self.db()).await?;
        let ids: HashMap<_, _> = ids.into_iter().collect();
        let lines: BTreeMap<_, _> = batch.values().map(|line| (ids[&line.name], *line)).collect();
        let (mut readmes, mut versions, mut downloads) = (Vec::new(), Vec::new(), Vec::new());
        for (&id, line) in &lines {
            readmes.extend(line.readme.iter().filter(|_| is_newer(line)).map(|markdown| readme::ActiveModel {
                package_id: Set(id),
                markdown: Set(text::printable(markdown)),
                from_tarball: Set(false),
            }));
            versions.extend(line.versions.iter().map(|release| {
                let (version, deprecated) = (text::printable(&release.version), printable(&release.deprecated));
                version::ActiveModel::from(Release { version, deprecated, ..*release }.into_row(id))
            }));
            downloads.extend(line.downloads.iter().map(|figure| download::ActiveModel {
                package_id: Set(id),
                day: Set(figure.day),
                monthly: Set(figure.monthly.max(0)),
            }));
        }
        let keep = || Some(OnConflict::new().do_nothing().to_owned());
        self.upsert(readmes, &[readme::Column::PackageId], &[readme::Column::Markdown]).await?;
        self.insert_all(versions, keep()).await?;
        self.insert_all(downloads, keep()).await?;
        Ok((lines, count))
    }

    fn package_row(&self, name: &PackageName, line: &DumpLine) -> package::ActiveModel {
        let web_address = |url: &Option<String>| {
            printable(url).filter(|url| url.starts_with("https://") || url.starts_with("http://"))
        };
        let metadata = Metadata {
            description: text::printable(&line.metadata.description),
            license: printable(&line.metadata.license),
            repository: web_address(&line.metadata.repository),
            repository_directory: printable(&line.metadata.repository_directory),
            homepage: web_address(&line.metadata.homepage),
            pi_range: printable(&line.metadata.pi_range),
            ..line.metadata.clone()
        };
        let row = package::Model {
            state: Word(if line.unpublished_at.is_some() { State::Unpublished } else { State::Listed }),
            version: Some(line.version.clone()),
            deprecated: printable(&line.deprecated),
            provenance: line.provenance,
            published_at: line.published_at,
            unpublished_at: line.unpublished_at,
            monthly_downloads: line.monthly_downloads.filter(|count| *count >= 0),
            earlier_downloads: line.earlier_downloads.filter(|count| *count >= 0),
            advisories: Json(line.advisories.clone()),
            checked_at: Some(Utc::now()),
            revision: self.revision(),
            ..package::Model::unchecked(name, Origin::Discovered)
        };
        metadata.apply_to(row).for_insert()
    }

    async fn import_reports(&self, lines: &BTreeMap<i64, &DumpLine>) -> anyhow::Result<usize> {
        use report::Column::{PackageId, PiVersion, ProbedAt, Version};
        let stored = report::Entity::find().select_only().columns([PackageId, Version, PiVersion, ProbedAt]);
        let stored = stored.filter(PackageId.is_in(lines.keys().copied()));
        let stored: Vec<(i64, String, String, DateTimeUtc)> = stored.into_tuple().all(self.db()).await?;
        let stored: HashMap<_, _> = stored.iter().map(|(id, version, pi, at)| ((*id, version, pi), at)).collect();
        let mut newer = BTreeMap::new();
        for (&package_id, line) in lines {
            for report in &line.reports {
                let pair = (package_id, &report.package.version, &report.pi_version);
                // PostgreSQL keeps microseconds only.
                if stored.get(&pair).is_none_or(|at| at.timestamp_micros() < report.probe.probed_at.timestamp_micros())
                {
                    newer.insert(pair, NewReport { package_id, report, observations: None });
                }
            }
        }
        let count = newer.len();
        self.note_pi_versions(newer.keys().map(|(_, _, pi)| pi.as_str()).collect::<BTreeSet<_>>()).await?;
        self.touch(&newer.keys().map(|(id, ..)| *id).collect::<Vec<_>>()).await?;
        self.put_reports(newer.into_values().collect()).await?;
        Ok(count)
    }
}

fn printable(text: &Option<String>) -> Option<String> {
    text.as_deref().map(text::printable)
}
