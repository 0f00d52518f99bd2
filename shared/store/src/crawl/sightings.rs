//! What discovery has seen: rows from search and from the replication service, and the queries asked.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use sea_orm::{IntoActiveModel, QuerySelect, Set, prelude::*, sea_query::OnConflict};

use super::{
    MonthlyCount, Urgency, Wish,
    entity::{name, search},
    find_all,
};
use crate::{
    Json, Store, Word, Write,
    entity::package::{self, State},
};

/// A row from the replication service.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub name: String,
    pub rev: Option<String>,
    /// What the packument's `_rev` should have reached; `None` when it was deleted.
    pub generation: Option<i64>,
    /// How soon to read it if it is not in the catalog. `None` for never.
    pub if_unknown: Option<Urgency>,
}

/// A row from search.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchHit {
    pub name: String,
    pub version: Option<String>,
    pub monthly_downloads: Option<i64>,
}

/// What a listed package offers for splitting a search.
#[derive(Debug, Clone)]
pub struct Member {
    pub keywords: Vec<String>,
    pub maintainers: Vec<String>,
}

impl Store {
    /// The names that search has shown since `time`.
    pub async fn searched_since(&self, time: DateTime<Utc>) -> anyhow::Result<HashSet<String>> {
        let select = name::Entity::find().filter(name::Column::SearchedAt.gte(time));
        Ok(select.select_only().column(name::Column::Name).into_tuple().stream(self.db()).await?.try_collect().await?)
    }

    pub async fn searches(&self) -> anyhow::Result<HashMap<String, search::Model>> {
        Ok(search::Entity::find().all(self.db()).await?.into_iter().map(|row| (row.text.clone(), row)).collect())
    }

    /// Visits every package that search could show: listed, and not deprecated.
    pub async fn visit_members(&self, mut visit: impl FnMut(Member)) -> anyhow::Result<()> {
        use package::Column::{Deprecated, Keywords, Maintainers};
        let select = package::Entity::find().filter(package::Column::State.eq(Word(State::Listed)));
        let select = select.filter(Deprecated.is_null()).select_only().columns([Keywords, Maintainers]);
        let mut rows = select.into_tuple().stream(self.db()).await?;
        while let Some((Json(keywords), Json(maintainers))) = rows.try_next().await? {
            visit(Member { keywords, maintainers });
        }
        Ok(())
    }
}

impl Write {
    /// Queues a read of each name whose revision is new to us.
    pub async fn store_sightings(&self, sightings: Vec<Sighting>) -> anyhow::Result<()> {
        let sightings: BTreeMap<_, _> = sightings.into_iter().map(|seen| (seen.name.clone(), seen)).collect();
        let names: Vec<_> = sightings.keys().map(String::as_str).collect();
        let members = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let members: HashMap<_, _> = members.into_iter().map(|row| (row.name, row.rev)).collect();
        let wanted = |name: &&str| members.contains_key(*name) || sightings[*name].if_unknown.is_some();
        let names: Vec<_> = names.into_iter().filter(wanted).collect();
        let earlier = find_all(self.db(), name::Entity::find(), name::Column::Name, &names).await?;
        let earlier: HashMap<_, _> = earlier.into_iter().filter_map(|row| Some((row.name, row.rev?))).collect();

        let (mut wishes, mut rows) = (Vec::new(), Vec::new());
        for (name, seen) in sightings {
            let member = members.get(&name);
            // A service that gives no revisions still gets each of its names read once.
            let rev = seen.rev.unwrap_or_default();
            let known = [member.and_then(Option::as_ref), earlier.get(&name)].contains(&Some(&rev));
            if let Some(urgency) = member.map(|_| Urgency::Changed).or(seen.if_unknown).filter(|_| !known) {
                wishes.push(Wish { name: name.clone(), urgency, generation: seen.generation });
                rows.push(name::ActiveModel { name: Set(name), rev: Set(Some(rev)), ..Default::default() });
            }
        }
        self.insert_all(rows, Some(OnConflict::column(name::Column::Name).update_column(name::Column::Rev).to_owned()))
            .await?;
        self.wish(wishes).await
    }

    /// Takes the download counts of these distinct names, and queues a read of those that are news.
    pub async fn store_search_hits(&self, hits: &[SearchHit]) -> anyhow::Result<()> {
        let now = Utc::now();
        let names: Vec<_> = hits.iter().map(|hit| hit.name.as_str()).collect();
        let members = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let listed = members.iter().filter(|row| *row.state == State::Listed);
        let versions: HashMap<_, _> = listed.map(|row| (&row.name, &row.version)).collect();
        let is_news = |hit: &&SearchHit| versions.get(&hit.name).is_none_or(|version| **version != hit.version);
        let wish = |hit: &SearchHit| Wish { name: hit.name.clone(), urgency: Urgency::Searched, generation: None };
        self.wish(hits.iter().filter(is_news).map(wish).collect::<Vec<_>>()).await?;

        let rows = hits.iter().map(|hit| name::ActiveModel {
            name: Set(hit.name.clone()),
            searched_at: Set(Some(now)),
            monthly_downloads: Set(hit.monthly_downloads),
            ..Default::default()
        });
        let columns = [name::Column::SearchedAt, name::Column::MonthlyDownloads];
        self.insert_all(
            rows.collect(),
            Some(OnConflict::column(name::Column::Name).update_columns(columns).to_owned()),
        )
        .await?;

        let counts = hits.iter().filter(|hit| hit.monthly_downloads.is_some());
        let counts = counts.map(|hit| MonthlyCount {
            name: hit.name.clone(),
            monthly: hit.monthly_downloads,
            day: now.date_naive(),
        });
        self.count_downloads(&members, &counts.collect::<Vec<_>>()).await
    }

    pub async fn store_searches(&self, searches: Vec<search::Model>) -> anyhow::Result<()> {
        use search::Column::{AskedAt, ResumeFrom, Text, Total};
        let rows = searches.into_iter().map(IntoActiveModel::into_active_model).collect();
        self.insert_all(rows, Some(OnConflict::column(Text).update_columns([AskedAt, Total, ResumeFrom]).to_owned()))
            .await
    }
}
