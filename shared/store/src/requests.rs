//! Asking for a package, or for the probe of one version.

use chrono::Utc;
use piprobe_shared::PackageName;
use sea_orm::{IntoActiveModel, NotSet, Set, prelude::*};

use crate::{
    Store, Word,
    entity::{
        package::{self, Origin},
        pi_version,
        probe::{self, Reason},
        report, version,
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeRequested {
    /// It is at the front of the queue, or parked.
    Owed,
    AlreadyProbed,
    /// The registry does not serve this version of the package.
    NoSuchVersion,
    NoSuchPiVersion,
}

impl Store {
    /// Has the crawler fetch a package now, and puts its probes at the front of the queue.
    pub async fn request_package(&self, name: &PackageName, origin: Origin) -> anyhow::Result<package::Model> {
        let write = self.write().await?;
        let known = package::Entity::find().filter(package::Column::Name.eq(name.as_str())).one(write.db()).await?;
        let origin = known.as_ref().map_or(origin, |known| origin.max(*known.origin));
        let mut row = known
            .map_or_else(|| package::Model::unchecked(name, origin).for_insert(), IntoActiveModel::into_active_model);
        row.origin = Set(Word(origin));
        row.requested_at = Set(Some(Utc::now()));
        row.revision = Set(write.revision());
        let row = if row.id == NotSet { row.insert(write.db()).await? } else { row.update(write.db()).await? };
        write.commit().await?;
        Ok(row)
    }

    /// Asks for one version of a package on one version of Pi.
    pub async fn request_probe(&self, package_id: i64, version: &str, pi: &str) -> anyhow::Result<ProbeRequested> {
        let db = self.db();
        if report::find(package_id, version, pi).count(db).await? > 0 {
            return Ok(ProbeRequested::AlreadyProbed);
        }
        if version::Entity::find_by_id((package_id, version.to_owned())).one(db).await?.is_none_or(|row| row.removed) {
            return Ok(ProbeRequested::NoSuchVersion);
        }
        if pi_version::Entity::find_by_id(pi).count(db).await? == 0 {
            return Ok(ProbeRequested::NoSuchPiVersion);
        }
        let write = self.write().await?;
        write.owe([probe::ActiveModel::owed(package_id, version, pi, Reason::Requested, 0)]).await?;
        let pinned = probe::ActiveModel { pinned: Set(true), ..Default::default() };
        write.update_where(pinned, probe::of_release(package_id, version, &[pi.to_owned()])).await?;
        write.commit().await?;
        Ok(ProbeRequested::Owed)
    }
}
