//! Small values that outlive the process: cursors, times and notes.

use anyhow::Context;
use chrono::{DateTime, Utc};
use sea_orm::{Set, prelude::*, sea_query::OnConflict};
use serde::{Serialize, de::DeserializeOwned};

use super::entity::state;
use crate::{Store, Write};

impl Store {
    pub async fn crawl_state<T: DeserializeOwned>(&self, key: &str) -> anyhow::Result<Option<T>> {
        read(self.db(), key).await
    }

    /// Stores a value that depends on no other write. `None` forgets the key.
    pub async fn set_crawl_state(&self, key: &str, value: Option<&impl Serialize>) -> anyhow::Result<()> {
        let _lock = self.write_lock.lock().await;
        put(self.db(), key, value).await
    }

    /// Records a run of this schedule if `is_due`, given the time of the last run. Only one process gets each run.
    pub async fn claim_scheduled_run(
        &self,
        schedule: &str,
        is_due: impl Fn(Option<DateTime<Utc>>) -> bool,
    ) -> anyhow::Result<Option<ScheduledRun>> {
        let key = format!("turn:{schedule}");
        if !is_due(self.crawl_state(&key).await?) {
            return Ok(None);
        }
        let write = self.write().await?;
        let previous = read(write.db(), &key).await?;
        if !is_due(previous) {
            return Ok(None);
        }
        write.set_crawl_state(&key, &Utc::now()).await?;
        write.commit().await?;
        Ok(Some(ScheduledRun { previous }))
    }
}

/// One firing of a schedule.
#[derive(Debug, Clone, Copy)]
pub struct ScheduledRun {
    pub previous: Option<DateTime<Utc>>,
}

impl Write {
    /// Stores a value in this transaction, so that a cursor commits with the rows that it has moved past.
    pub async fn set_crawl_state(&self, key: &str, value: &impl Serialize) -> anyhow::Result<()> {
        put(self.db(), key, Some(value)).await
    }
}

async fn read<T: DeserializeOwned>(db: &impl ConnectionTrait, key: &str) -> anyhow::Result<Option<T>> {
    let row = state::Entity::find_by_id(key).one(db).await?;
    let value = row.map(|row| serde_json::from_str(&row.value)).transpose();
    value.with_context(|| format!("the crawler's note \"{key}\" cannot be read"))
}

async fn put(db: &impl ConnectionTrait, key: &str, value: Option<&impl Serialize>) -> anyhow::Result<()> {
    let Some(value) = value else {
        state::Entity::delete_by_id(key).exec(db).await?;
        return Ok(());
    };
    let row = state::ActiveModel { key: Set(key.to_owned()), value: Set(serde_json::to_string(value)?) };
    let replace = OnConflict::column(state::Column::Key).update_column(state::Column::Value).to_owned();
    state::Entity::insert(row).on_conflict(replace).exec_without_returning(db).await?;
    Ok(())
}
