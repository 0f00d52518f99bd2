//! Which packages to ask the advisory service about, and storing its answers.

use std::collections::HashMap;

use piprobe_shared::report::Dependency;
use sea_orm::{QueryOrder, QuerySelect, Set, prelude::*};

use super::find_all;
use crate::{
    Json, Store, Word, Write,
    entity::{
        package::{self, Advisory, Column, State},
        report,
    },
};

/// A listed package with everything that installing it brings.
#[derive(Debug, Clone)]
pub struct Audited {
    pub id: i64,
    pub revision: i64,
    /// The package itself and, once it has been probed, its resolved dependencies.
    pub tree: Vec<Dependency>,
    pub advisories: Vec<Advisory>,
}

impl Store {
    /// Listed packages in order of their last change, from after this revision and id.
    pub async fn audit_after(&self, after: (i64, i64), limit: u64) -> anyhow::Result<Vec<Audited>> {
        let packages = listed_after(after).limit(limit).all(self.db()).await?;
        let ids: Vec<_> = packages.iter().map(|row| row.id).collect();
        let reports = report::Entity::find().order_by_asc(report::Column::ProbedAt);
        let reports = find_all(self.db(), reports, report::Column::PackageId, &ids).await?;
        let newest: HashMap<_, _> = reports.into_iter().map(|row| ((row.package_id, row.version), row.id)).collect();

        let mut audited = Vec::new();
        for package in packages {
            let version = package.version.unwrap_or_default();
            let mut tree = match newest.get(&(package.id, version.clone())) {
                Some(report_id) => self.report(*report_id).await?.install.dependencies,
                None => Vec::new(),
            };
            tree.insert(0, Dependency { name: package.name, version });
            audited.push(Audited {
                id: package.id,
                revision: package.revision,
                tree,
                advisories: package.advisories.0,
            });
        }
        Ok(audited)
    }

    pub async fn count_audits_after(&self, after: (i64, i64)) -> anyhow::Result<u64> {
        Ok(listed_after(after).count(self.db()).await?)
    }
}

fn listed_after(position: (i64, i64)) -> Select<package::Entity> {
    package::changed_after(position).filter(Column::State.eq(Word(State::Listed)))
}

impl Write {
    pub async fn set_advisories(&self, package_id: i64, advisories: Vec<Advisory>) -> anyhow::Result<()> {
        let (advisories, revision) = (Set(Json(advisories)), Set(self.revision()));
        let changes = package::ActiveModel { advisories, revision, ..Default::default() };
        self.update_where(changes, Column::Id.eq(package_id)).await
    }
}
