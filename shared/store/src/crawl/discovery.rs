//! What discovery has seen: rows from search and from the replication service, and the queries asked.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use sea_orm::{IntoActiveModel, QuerySelect, Set, prelude::*};

use super::{
    FetchRequest, MonthlyCount, Urgency,
    entity::{name, search},
    find_all,
};
use crate::{
    Json, Store, Word, Write,
    entity::package::{self, State},
};

/// A row from the replication service.
#[derive(Debug, Clone)]
pub struct DiscoveredName {
    pub name: String,
    pub rev: Option<String>,
    /// What the packument's `_rev` should have reached; `None` when it was deleted.
    pub generation: Option<i64>,
    /// How soon to fetch it if it is not in the catalog. `None` for never.
    pub if_unknown: Option<Urgency>,
}

/// A row from search.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchHit {
    pub name: String,
    pub version: Option<String>,
    pub monthly_downloads: Option<i64>,
}

/// A listed package's keywords and maintainers, from which narrower searches are made.
#[derive(Debug, Clone)]
pub struct SearchTerms {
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
    pub async fn for_each_search_terms(&self, mut visit: impl FnMut(SearchTerms)) -> anyhow::Result<()> {
        use package::Column::{Deprecated, Keywords, Maintainers};
        let select = package::Entity::find().filter(package::Column::State.eq(Word(State::Listed)));
        let select = select.filter(Deprecated.is_null()).select_only().columns([Keywords, Maintainers]);
        let mut rows = select.into_tuple().stream(self.db()).await?;
        while let Some((Json(keywords), Json(maintainers))) = rows.try_next().await? {
            visit(SearchTerms { keywords, maintainers });
        }
        Ok(())
    }
}

impl Write {
    /// Queues a fetch of each name whose revision is new to us.
    pub async fn store_discovered_names(&self, discovered: Vec<DiscoveredName>) -> anyhow::Result<()> {
        let discovered: BTreeMap<_, _> = discovered.into_iter().map(|seen| (seen.name.clone(), seen)).collect();
        let names: Vec<_> = discovered.keys().map(String::as_str).collect();
        let tracked = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let tracked: HashMap<_, _> = tracked.into_iter().map(|row| (row.name, row.rev)).collect();
        let wanted = |name: &&str| tracked.contains_key(*name) || discovered[*name].if_unknown.is_some();
        let names: Vec<_> = names.into_iter().filter(wanted).collect();
        let earlier = find_all(self.db(), name::Entity::find(), name::Column::Name, &names).await?;
        let earlier: HashMap<_, _> = earlier.into_iter().filter_map(|row| Some((row.name, row.rev?))).collect();

        let (mut requests, mut rows) = (Vec::new(), Vec::new());
        for (name, seen) in discovered {
            let tracked_rev = tracked.get(&name);
            // A service that gives no revisions still gets each of its names fetched once.
            let rev = seen.rev.unwrap_or_default();
            let known = [tracked_rev.and_then(Option::as_ref), earlier.get(&name)].contains(&Some(&rev));
            if let Some(urgency) = tracked_rev.map(|_| Urgency::Changed).or(seen.if_unknown).filter(|_| !known) {
                requests.push(FetchRequest { name: name.clone(), urgency, generation: seen.generation });
                rows.push(name::ActiveModel { name: Set(name), rev: Set(Some(rev)), ..Default::default() });
            }
        }
        self.upsert(rows, &[name::Column::Name], &[name::Column::Rev]).await?;
        self.queue_fetches(requests).await
    }

    /// Takes the download counts of these distinct names, and queues a fetch of each new name or version.
    pub async fn store_search_hits(&self, hits: &[SearchHit]) -> anyhow::Result<()> {
        let now = Utc::now();
        let names: Vec<_> = hits.iter().map(|hit| hit.name.as_str()).collect();
        let tracked = find_all(self.db(), package::Entity::find(), package::Column::Name, &names).await?;
        let listed = tracked.iter().filter(|row| *row.state == State::Listed);
        let versions: HashMap<_, _> = listed.map(|row| (&row.name, &row.version)).collect();
        let is_new = |hit: &&SearchHit| versions.get(&hit.name).is_none_or(|version| **version != hit.version);
        let request =
            |hit: &SearchHit| FetchRequest { name: hit.name.clone(), urgency: Urgency::Searched, generation: None };
        self.queue_fetches(hits.iter().filter(is_new).map(request).collect::<Vec<_>>()).await?;

        let rows = hits.iter().map(|hit| name::ActiveModel {
            name: Set(hit.name.clone()),
            searched_at: Set(Some(now)),
            monthly_downloads: Set(hit.monthly_downloads),
            ..Default::default()
        });
        let columns = [name::Column::SearchedAt, name::Column::MonthlyDownloads];
        self.upsert(rows.collect(), &[name::Column::Name], &columns).await?;

        let counts = hits.iter().filter(|hit| hit.monthly_downloads.is_some());
        let counts = counts.map(|hit| MonthlyCount {
            name: hit.name.clone(),
            monthly: hit.monthly_downloads,
            day: now.date_naive(),
        });
        self.count_downloads(&tracked, &counts.collect::<Vec<_>>()).await
    }

    pub async fn store_searches(&self, searches: Vec<search::Model>) -> anyhow::Result<()> {
        use search::Column::{AskedAt, ResumeFrom, Text, Total};
        let rows = searches.into_iter().map(IntoActiveModel::into_active_model).collect();
        self.upsert(rows, &[Text], &[AskedAt, Total, ResumeFrom]).await
    }
}
