//! Storing a batch of fetched packuments: packages, their versions and their READMEs.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use piprobe_shared::PackageName;
use sea_orm::{IntoActiveModel, Iterable, Set, prelude::*};

use super::{
    Answer, FetchedPackument, Outcome, find_all,
    revise::{differs_for_readers, outcome, revise},
};
use crate::{
    ROWS_PER_STATEMENT, Write,
    entity::{
        package::{self, Origin, State, UNSAVED},
        readme, version,
    },
};

impl Write {
    /// Stores packuments of distinct names that were asked for at `asked_at`, and gives their outcomes in order.
    /// A name that has no row gets one only if it is a Pi package.
    pub async fn store_packuments(
        &self,
        packuments: &[FetchedPackument],
        asked_at: DateTime<Utc>,
    ) -> anyhow::Result<Vec<Outcome>> {
        let names: Vec<_> = packuments.iter().map(|packument| packument.name.as_str()).collect();
        let rows = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.name.clone(), row)).collect();

        let (mut outcomes, mut only_checked, mut rewritten, mut kept) = (vec![], vec![], vec![], vec![]);
        for packument in packuments {
            let before = rows.remove(packument.name.as_str());
            let before = before.unwrap_or_else(|| package::Model::unchecked(&packument.name, Origin::Discovered));
            if before.checked_at.is_some_and(|at| at > asked_at && at <= Utc::now()) && before.fetch_error.is_none() {
                // Another task asked later, and has stored its answer already.
                outcomes.push(outcome(&before, &before));
                continue;
            }
            let mut after = revise(&before, packument, asked_at);
            outcomes.push(outcome(&before, &after));
            if before.id == UNSAVED && *after.state != State::Listed {
                continue;
            }
            self.log_if_withdrawn(&before, &after).await?;
            if matches!(*after.state, State::Listed | State::Unpublished) {
                kept.push(packument);
            }
            if differs_for_readers(&before, &after) {
                after.revision = self.revision();
            }
            if after == (package::Model { checked_at: after.checked_at, ..before }) {
                only_checked.push(after.id);
            } else {
                rewritten.push(after.for_insert());
            }
        }

        let all_but_id = package::Column::iter().filter(|column| !matches!(column, package::Column::Id));
        self.upsert(rewritten, &[package::Column::Name], &Vec::from_iter(all_but_id)).await?;
        for ids in only_checked.chunks(ROWS_PER_STATEMENT) {
            let update = package::Entity::update_many().col_expr(package::Column::CheckedAt, Expr::value(asked_at));
            update.filter(package::Column::Id.is_in(ids.to_vec())).exec(self.db()).await?;
        }
        kept.retain(|packument| !matches!(packument.answer, Answer::Unchanged | Answer::Failed(_)));
        self.store_details(&kept).await?;
        Ok(outcomes)
    }

    /// Gives each name a row, and raises the origin of those that have one.
    pub async fn track(&self, names: &[PackageName], origin: Origin) -> anyhow::Result<()> {
        let keys: Vec<_> = names.iter().map(PackageName::as_str).collect();
        let known = find_all(self.db(), package::Entity::find(), package::Column::Name, &keys).await?;
        let settled: HashSet<_> = known.iter().filter(|row| *row.origin >= origin).map(|row| &*row.name).collect();
        let rows = names.iter().filter(|name| !settled.contains(name.as_str())).map(|name| package::ActiveModel {
            revision: Set(self.revision()),
            ..package::Model::unchecked(name, origin).for_insert()
        });
        self.upsert(rows.collect(), &[package::Column::Name], &[package::Column::Origin]).await
    }

    async fn log_if_withdrawn(&self, before: &package::Model, after: &package::Model) -> anyhow::Result<()> {
        match (*before.state, *after.state, &before.deprecated, &after.deprecated) {
            (State::Listed, State::Unpublished, ..) => self.log_withdrawal(before, None).await,
            (State::Listed, State::Listed, None, Some(message)) => self.log_withdrawal(before, Some(message)).await,
            _ => Ok(()),
        }
    }

    async fn store_details(&self, packuments: &[&FetchedPackument]) -> anyhow::Result<()> {
        let names: Vec<_> = packuments.iter().map(|packument| packument.name.as_str()).collect();
        let rows = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let by_name: HashMap<_, _> = rows.iter().map(|row| (row.name.as_str(), row.id)).collect();
        let answers: Vec<_> = packuments.iter().map(|read| (by_name[read.name.as_str()], &read.answer)).collect();

        let mut changed = self.store_versions(&answers).await?;
        changed.extend(self.store_readmes(&answers).await?);
        let untouched = rows.iter().filter(|row| row.revision != self.revision() && changed.contains(&row.id));
        self.touch(&untouched.map(|row| row.id).collect::<Vec<_>>()).await?;
        self.adopt_search_counts(&rows).await
    }

    /// Gives the ids of the packages that changed. A version is never deleted, only marked as removed.
    async fn store_versions(&self, answers: &[(i64, &Answer)]) -> anyhow::Result<HashSet<i64>> {
        use version::Column::{Deprecated, PackageId, Provenance, PublishedAt, Removed, Version};
        let ids: Vec<_> = answers.iter().map(|(id, _)| *id).collect();
        let stored = find_all(self.db(), version::Entity::find(), PackageId, &ids).await?;
        let mut stored: HashMap<_, _> = stored.iter().map(|row| ((row.package_id, &*row.version), row)).collect();

        let mut changed = Vec::new();
        for (package_id, answer) in answers {
            let releases = match answer {
                Answer::Published(listing) => listing.releases.as_slice(),
                Answer::Unpublished { releases, .. } => releases,
                _ => &[],
            };
            for release in releases {
                let old = stored.remove(&(*package_id, &release.version));
                let new = match old {
                    // The registry forgets all that it knew of a removed version.
                    Some(old) if release.removed => version::Model { removed: true, ..old.clone() },
                    _ => release.clone().into_row(*package_id),
                };
                changed.extend(Some(new).filter(|new| old != Some(new)));
            }
        }
        let vanished = stored.into_values().filter(|old| !old.removed);
        changed.extend(vanished.map(|old| version::Model { removed: true, ..old.clone() }));

        let ids = changed.iter().map(|row| row.package_id).collect();
        let rows = changed.into_iter().map(IntoActiveModel::into_active_model).collect();
        self.upsert(rows, &[PackageId, Version], &[PublishedAt, Deprecated, Provenance, Removed]).await?;
        Ok(ids)
    }

    /// Gives the ids of the packages that changed. A packument without a README leaves the stored one alone.
    async fn store_readmes(&self, answers: &[(i64, &Answer)]) -> anyhow::Result<Vec<i64>> {
        use readme::Column::{FromTarball, Markdown, PackageId};
        let mut new: HashMap<i64, &String> = HashMap::new();
        for (id, answer) in answers {
            if let Answer::Published(listing) = answer {
                new.extend(listing.readme.as_ref().map(|markdown| (*id, markdown)));
            }
        }
        let ids: Vec<_> = new.keys().copied().collect();
        for old in find_all(self.db(), readme::Entity::find(), PackageId, &ids).await? {
            if *new[&old.package_id] == old.markdown {
                new.remove(&old.package_id);
            }
        }
        let rows = new.iter().map(|(id, markdown)| readme::ActiveModel {
            package_id: Set(*id),
            markdown: Set((*markdown).clone()),
            from_tarball: Set(false),
        });
        self.upsert(rows.collect(), &[PackageId], &[Markdown, FromTarball]).await?;
        Ok(new.into_keys().collect())
    }
}
