//! The probes that are owed. A probe is owed from when it is planned until its report is stored.
//!
//! The dispatcher gives the most urgent of them to apalis as jobs.

mod matrix;
mod outdated;
mod picks;
mod plan;
mod record;
mod reprobe;
mod withdrawal;

use sea_orm::{
    prelude::*,
    sea_query::{ExprTrait, OnConflict},
};

pub use outdated::is_outdated;
pub use record::Judged;

use crate::{Write, entity::probe};

impl Write {
    /// Adds probes to the work that is owed. One that is owed already keeps the higher priority.
    pub async fn owe(&self, probes: impl IntoIterator<Item = probe::ActiveModel>) -> anyhow::Result<()> {
        use probe::Column::{PackageId, PiVersion, Priority, Reason, Version};
        let raise = OnConflict::columns([PackageId, Version, PiVersion])
            .update_columns([Reason, Priority])
            .action_and_where(Expr::col(("excluded", Priority)).gt(Expr::col((probe::Entity, Priority))))
            .to_owned();
        self.insert_all(probes.into_iter().collect(), Some(raise)).await
    }
}
