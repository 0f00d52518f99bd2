//! Searching for the keyword, and then with narrower queries until as many packages are seen as search's total.
//!
//! ```json
//! {"total": 10206, "objects": [{"package": {"name": "pi-a", "version": "0.3.0"}, "downloads": {"monthly": 120}}]}
//! ```

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use piprobe_npm::{Cause, Failure, Request};
use piprobe_shared::Service;
use piprobe_store::crawl::{Coverage, SearchHit, Stage, entity::search};

use super::{
    has_pi_word,
    queries::{self, LAST_FROM, PAGE_ROWS, QueryPlanner},
};
use crate::crawl::{
    Crawler, Health, KEYWORD, Pace, Summary,
    json::{self, Object},
    packument,
    progress::ProgressTracker,
    settings::under,
};

/// Pages overlap, because ranks shift between requests.
const PAGE_STEP: i64 = 240;
/// How often to ask for a page that keeps coming back short in different ways.
const PAGE_TRIES: usize = 3;
/// Narrower searches in one polite sweep, which is two hours' worth. The next sweep goes on with the others.
const POLITE_QUERIES: usize = 1200;
/// Failed searches in a row that mean search is at fault, and not the queries.
const MAX_FAILURES: usize = 5;
/// What to ask of a search that knows no qualifiers.
const BARE_TEXT: &str = "pi";
const STORE_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
struct Page {
    total: i64,
    /// Each row, and whether it may have the keyword.
    rows: Vec<(SearchHit, bool)>,
}

fn parse_page(answer: &Object) -> Option<Page> {
    let row = |row: &Object| {
        let package = row.object("package")?;
        // Search shows 0 for a package whose downloads it has not learnt yet.
        let monthly_downloads = row.object("downloads").and_then(|counts| counts.get("monthly")).filter(|n| *n > 0);
        let keywords = packument::keywords(&package);
        let hit = SearchHit { name: package.text("name")?, version: package.text("version"), monthly_downloads };
        Some((hit, keywords.is_empty() || keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(KEYWORD))))
    };
    let rows = answer.objects("objects")?.iter().filter_map(row).collect();
    Some(Page { rows, total: answer.get("total").unwrap_or_default() })
}

/// One sweep's searching.
pub struct Search<'a> {
    crawler: &'a Crawler,
    started: DateTime<Utc>,
    asked: HashMap<String, search::Model>,
    shown: HashSet<String>,
    unsaved_hits: Vec<SearchHit>,
    unsaved_queries: HashSet<String>,
    saved: Instant,
}

impl Crawler {
    /// Begins a sweep's searching, or resumes that of the sweep that began at `started`.
    pub(in crate::crawl) async fn search(&self, started: DateTime<Utc>) -> anyhow::Result<Search<'_>> {
        Ok(Search {
            crawler: self,
            started,
            asked: self.store.searches().await?,
            shown: self.store.searched_since(started).await?,
            unsaved_hits: Vec::new(),
            unsaved_queries: HashSet::new(),
            saved: Instant::now(),
        })
    }
}

impl Search<'_> {
    /// Reads the plain search as far as it goes.
    pub async fn plain(&mut self) -> anyhow::Result<Health> {
        let crawler = self.crawler;
        let job = crawler.with_progress(Stage::Search, async |tracker| {
            self.read(queries::plain(), 0, tracker).await?;
            if self.shown.is_empty() {
                self.read(BARE_TEXT.to_owned(), 0, tracker).await?;
            }
            Ok(())
        });
        let mut result = job.await;
        self.save().await?;
        if result.is_ok() && self.total() == 0 && !self.shown.is_empty() {
            result = Err(Failure::from(Cause::NoQualifiers).into());
        }
        crawler.record_health(Service::Search, result).await
    }

    /// Asks narrower searches, drawn from the catalog as it grows, and stores the coverage.
    pub async fn narrow(&mut self, summary: &mut Summary) -> anyhow::Result<Health> {
        let crawler = self.crawler;
        let mut health = Health::Worked;
        let mut tried = HashSet::new();
        loop {
            let mut planner = QueryPlanner::default();
            crawler.store.for_each_search_terms(|package| planner.add(package)).await?;
            let coverage = Coverage {
                search_total: self.total().unsigned_abs(),
                shown_by_search: self.shown.len() as u64,
                in_catalog: planner.with_keyword,
                measured_at: Utc::now(),
            };
            // An empty answer can be a fault, and says nothing about coverage.
            if coverage.search_total > 0 {
                crawler.store.set_coverage(&coverage).await?;
                summary.coverage = Some(coverage);
            }

            let mut queries = planner.queries(&self.asked);
            queries.retain(|text| !self.is_read(text) && !tried.contains(text));
            if crawler.settings.pace == Pace::Polite {
                let spent = self.asked.keys().filter(|text| self.is_read(text)).count();
                queries.truncate(POLITE_QUERIES.saturating_sub(spent));
            }
            if queries.is_empty() || self.has_shown_all() || health != Health::Worked {
                return Ok(health);
            }
            let job =
                crawler.with_progress(Stage::Search, async |tracker| self.read_each(&queries, tracker).await).await;
            tried.extend(queries);
            self.save().await?;
            health = crawler.record_health(Service::Search, job).await?;
            crawler.drain(summary).await?;
        }
    }

    /// The count of the plain search.
    fn total(&self) -> i64 {
        self.this_sweep(&queries::plain()).map_or(0, |search| search.total)
    }

    fn has_shown_all(&self) -> bool {
        self.shown.len() as i64 >= self.total()
    }

    fn this_sweep(&self, text: &str) -> Option<&search::Model> {
        self.asked.get(text).filter(|search| search.asked_at >= self.started)
    }

    fn is_read(&self, text: &str) -> bool {
        self.this_sweep(text).is_some_and(|search| search.resume_from.is_none())
    }

    async fn read_each(&mut self, queries: &[String], tracker: &mut ProgressTracker<'_>) -> anyhow::Result<()> {
        let mut failures = 0;
        for (place, text) in queries.iter().enumerate() {
            if self.has_shown_all() {
                break;
            }
            match self.read(text.clone(), queries.len() - place - 1, tracker).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    failures += 1;
                    let cause = error.downcast_ref::<Failure>().map(|failure| &failure.cause);
                    if failures >= MAX_FAILURES || !matches!(cause, Some(Cause::Status(_) | Cause::Malformed)) {
                        return Err(error);
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads the rest of one search's pages.
    async fn read(
        &mut self,
        text: String,
        queries_left: usize,
        tracker: &mut ProgressTracker<'_>,
    ) -> anyhow::Result<()> {
        let fresh = || search::Model { text: text.clone(), asked_at: Utc::now(), total: 0, resume_from: Some(0) };
        let mut search = self.this_sweep(&text).cloned().unwrap_or_else(fresh);
        let mut names = HashSet::new();
        while let Some(from) = search.resume_from {
            let (known, mut rows, mut earlier_rows) = (names.len(), 0, None);
            for _ in 0..PAGE_TRIES {
                let page = self.ask(&text, from).await?;
                // The total is overstated at times, and is 0 on a page that is wrongly empty.
                let totals = [search.total, page.total].into_iter().filter(|total| *total > 0);
                search.total = totals.min().unwrap_or(0);
                let count = page.rows.len() as i64;
                rows = rows.max(count);
                for (hit, has_keyword) in page.rows {
                    names.insert(hit.name.clone());
                    self.take(hit, has_keyword, &text);
                }
                let complete = count > 0 && count >= PAGE_ROWS.min(search.total - from);
                if complete || earlier_rows.replace(count) == Some(count) {
                    break;
                }
            }
            // A page with nothing new is page one again, from a window that is smaller than we know.
            let wrapped = rows > PAGE_ROWS - PAGE_STEP && names.len() == known;
            // Where `total` is only the length of the page, a full one may have more behind it.
            let more = from + PAGE_STEP < search.total || rows >= PAGE_ROWS;
            search.resume_from = (more && !wrapped && from < LAST_FROM).then_some(LAST_FROM.min(from + PAGE_STEP));

            let pages_left =
                search.resume_from.map_or(0, |next| (search.total.min(LAST_FROM) - next).max(0) / PAGE_STEP + 1);
            tracker.advance(1, pages_left.unsigned_abs() + queries_left as u64).await?;
            self.asked.insert(text.clone(), search.clone());
            self.unsaved_queries.insert(text.clone());
            if self.saved.elapsed() >= STORE_EVERY || self.unsaved_hits.len() >= 2000 {
                self.save().await?;
            }
        }
        Ok(())
    }

    fn take(&mut self, hit: SearchHit, has_keyword: bool, text: &str) {
        let wanted = has_keyword || (text == BARE_TEXT && has_pi_word(&hit.name));
        if wanted && self.shown.insert(hit.name.clone()) && self.crawler.client.is_public(&hit.name) {
            self.unsaved_hits.push(hit);
        }
    }

    async fn ask(&self, text: &str, from: i64) -> Result<Page, Failure> {
        let client = &self.crawler.client;
        let mut url = under(client.registries.default_url(), "-/v1/search");
        let (size, from) = (PAGE_ROWS.to_string(), from.to_string());
        url.query_pairs_mut().extend_pairs([("text", text), ("size", &size), ("from", &from)]);
        client.call(Request::new(Service::Search, url), |reply| json::read(reply, parse_page)).await
    }

    /// Stores the hits and each query's position in one transaction.
    async fn save(&mut self) -> anyhow::Result<()> {
        let write = self.crawler.store.write().await?;
        write.store_search_hits(&std::mem::take(&mut self.unsaved_hits)).await?;
        write.store_searches(self.unsaved_queries.drain().map(|text| self.asked[&text].clone()).collect()).await?;
        write.commit().await?;
        self.saved = Instant::now();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::crawl::json::tests::{any_json, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_row_needs_only_its_name_and_never_shows_zero_downloads(
            odd in any_json("package|name|downloads|monthly|keywords|version"),
            downloads in any_json("monthly|weekly"),
        ) {
            let rows = json!([odd, {"package": {"name": "pi-a"}, "downloads": downloads, "dependents": odd}]);
            let text = json!({"objects": rows, "total": odd}).to_string();
            let page = parse_page(&Object::parse(&text).unwrap()).unwrap();
            prop_assert_eq!(&page.rows.last().unwrap().0.name, "pi-a");
            prop_assert!(page.rows.iter().all(|(hit, _)| hit.monthly_downloads.is_none_or(|monthly| monthly > 0)));
        }
    }
}
