//! Monthly download counts, their history, and which packages lack a fresh one.

use std::collections::HashMap;

use chrono::{DateTime, Days, NaiveDate, Utc};
use itertools::Itertools;
use sea_orm::{
    IntoActiveModel, NotSet, QueryOrder, QuerySelect, Set,
    prelude::*,
    sea_query::{ExprTrait, NullOrdering, Order},
};

use super::{entity::name, find_all};
use crate::{
    Store, Word, Write,
    entity::{
        download,
        package::{self, Column, State},
    },
};

/// The trend compares with the newest count that is at least a week, and at most three weeks, older.
const TREND_DAYS: std::ops::RangeInclusive<i64> = 7..=21;

#[derive(Debug, Clone, PartialEq)]
pub struct MonthlyCount {
    pub name: String,
    /// `None` when the service has no figure. Any earlier one stands.
    pub monthly: Option<i64>,
    /// The last day that was counted.
    pub day: NaiveDate,
}

impl Store {
    /// Listed packages whose count was never asked for, then those last asked about before `cutoff`, oldest first.
    pub async fn names_without_downloads(&self, cutoff: Option<DateTime<Utc>>) -> anyhow::Result<Vec<String>> {
        let never = Column::DownloadsAt.is_null();
        let due = cutoff.map_or(never.clone(), |cutoff| never.or(Column::DownloadsAt.lt(cutoff)));
        let select = package::Entity::find().filter(Column::State.eq(Word(State::Listed))).filter(due);
        let select = select.order_by_with_nulls(Column::DownloadsAt, Order::Asc, NullOrdering::First);
        Ok(select.select_only().column(Column::Name).into_tuple().all(self.db()).await?)
    }
}

impl Write {
    /// Stores counts for those of these distinct names that are in the catalog.
    pub async fn store_downloads(&self, counts: &[MonthlyCount]) -> anyhow::Result<()> {
        let names: Vec<_> = counts.iter().map(|count| count.name.as_str()).collect();
        let packages = find_all(self.db(), package::Entity::find(), Column::Name, &names).await?;
        self.count_downloads(&packages, counts).await
    }

    /// Gives packages that have no count yet the one that search showed before they were admitted.
    pub(super) async fn adopt_search_counts(&self, packages: &[package::Model]) -> anyhow::Result<()> {
        let names: Vec<_> = packages.iter().filter(|row| row.downloads_at.is_none()).map(|row| &*row.name).collect();
        let seen = find_all(self.db(), name::Entity::find(), name::Column::Name, &names).await?;
        let count = |seen: name::Model| {
            let day = seen.searched_at?.date_naive();
            Some(MonthlyCount { name: seen.name, monthly: Some(seen.monthly_downloads?), day })
        };
        self.count_downloads(packages, &seen.into_iter().filter_map(count).collect::<Vec<_>>()).await
    }

    pub(super) async fn count_downloads(&self, rows: &[package::Model], counts: &[MonthlyCount]) -> anyhow::Result<()> {
        let by_name: HashMap<_, _> = rows.iter().map(|row| (row.name.as_str(), row)).collect();
        let counted: Vec<_> = counts.iter().filter_map(|count| Some((*by_name.get(&*count.name)?, count))).collect();
        let history = self.recent_downloads(&counted).await?;

        let (mut packages, mut days) = (Vec::new(), Vec::new());
        for (row, count) in counted {
            let mut after = package::Model { downloads_at: Some(Utc::now()), ..row.clone() };
            if let Some(monthly) = count.monthly {
                let mut history = history.get(&row.id).into_iter().flatten();
                let earlier = history.rfind(|old| TREND_DAYS.contains(&(count.day - old.day).num_days()));
                (after.monthly_downloads, after.earlier_downloads) = (Some(monthly), earlier.map(|old| old.monthly));
                days.push(download::ActiveModel {
                    package_id: Set(row.id),
                    day: Set(count.day),
                    monthly: Set(monthly),
                });
            }
            if (after.monthly_downloads, after.earlier_downloads) != (row.monthly_downloads, row.earlier_downloads) {
                after.revision = self.revision();
            }
            packages.push(package::ActiveModel { id: NotSet, ..after.into_active_model() });
        }
        let columns = [Column::MonthlyDownloads, Column::EarlierDownloads, Column::DownloadsAt, Column::Revision];
        self.upsert(packages, &[Column::Name], &columns).await?;
        self.upsert(days, &[download::Column::PackageId, download::Column::Day], &[download::Column::Monthly]).await
    }

    /// Each package's counts that are recent enough for a trend, oldest first.
    async fn recent_downloads(
        &self,
        counted: &[(&package::Model, &MonthlyCount)],
    ) -> anyhow::Result<HashMap<i64, Vec<download::Model>>> {
        let Some(first_day) = counted.iter().map(|(_, count)| count.day).min() else { return Ok(HashMap::new()) };
        let since = first_day - Days::new(TREND_DAYS.end().unsigned_abs());
        let select = download::Entity::find().filter(download::Column::Day.gte(since));
        let ids: Vec<_> = counted.iter().map(|(row, _)| row.id).collect();
        let select = select.order_by_asc(download::Column::Day);
        let rows = find_all(self.db(), select, download::Column::PackageId, &ids).await?;
        Ok(rows.into_iter().into_group_map_by(|row| row.package_id))
    }
}
