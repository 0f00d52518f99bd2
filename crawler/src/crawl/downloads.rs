//! Monthly counts from the downloads service, for the packages that search gave none for.
//!
//! ```json
//! {"downloads": 120, "start": "2026-09-01", "end": "2026-09-30", "package": "pi-a"}
//! {"pi-a": {"downloads": 120, "start": "…", "end": "…", "package": "pi-a"}, "pi-b": null}
//! ```

use std::time::{Duration, Instant};

use chrono::{DateTime, NaiveDate, Utc};
use piprobe_npm::{Cause, Failure, Patience, Reply, Request};
use piprobe_shared::Service;
use piprobe_store::crawl::{MonthlyCount, Stage};
use reqwest::StatusCode;
use url::Url;

use super::{
    Crawler, Health,
    json::{self, Object},
    progress::ProgressTracker,
    settings::under,
};

const MAX_BULK_NAMES: usize = 128;
/// Well under the length at which the service refuses an address.
const MAX_BULK_BYTES: usize = 6000;
/// Failures in a row that mean the service is at fault, and not the names. Halving a batch takes seven.
const MAX_FAILURES: usize = 20;
const STORE_EVERY: Duration = Duration::from_secs(1);

impl Crawler {
    /// Asks about packages that never had a count, and those whose count is older than `cutoff`.
    pub(super) async fn renew_downloads(&self, cutoff: Option<DateTime<Utc>>) -> anyhow::Result<Health> {
        if self.endpoints.downloads.is_none() {
            return Ok(Health::Worked);
        }
        match self.store.names_without_downloads(cutoff).await? {
            // With nothing to ask, an earlier failure no longer matters.
            names if names.is_empty() && cutoff.is_some() => self.record_health(Service::Downloads, Ok(())).await,
            names => self.count_downloads(names, Patience::Long).await,
        }
    }

    /// The counts that arrived before a failure are stored.
    pub(super) async fn count_downloads(&self, mut names: Vec<String>, patience: Patience) -> anyhow::Result<Health> {
        names.retain(|name| self.client.is_public(name));
        let Some(base) = self.endpoints.downloads.as_ref().filter(|_| !names.is_empty()) else {
            return Ok(Health::Worked);
        };
        let job = self.with_progress(Stage::Downloads, async |tracker| {
            let mut counts = Vec::new();
            let result = self.ask_batches(base, batches(names), patience, &mut counts, tracker).await;
            self.store_counts(&mut counts).await.and(result)
        });
        self.record_health(Service::Downloads, job.await).await
    }

    async fn ask_batches(
        &self,
        base: &Url,
        mut batches: Vec<Vec<String>>,
        patience: Patience,
        counts: &mut Vec<MonthlyCount>,
        tracker: &mut ProgressTracker<'_>,
    ) -> anyhow::Result<()> {
        batches.reverse();
        let (mut failures, mut last_failure, mut stored) = (0, None, Instant::now());
        while let Some(mut names) = batches.pop() {
            match self.ask(base, names.clone(), patience).await {
                Ok(answers) => {
                    counts.extend(answers);
                    failures = 0;
                }
                Err(failure) => {
                    failures += 1;
                    match failure.cause {
                        _ if failures >= MAX_FAILURES => return Err(failure.into()),
                        // Its firewall refuses some combinations of names for good.
                        Cause::Status(status) if status.is_client_error() && names.len() > 1 => {
                            batches.extend([names.split_off(names.len() / 2), names]);
                        }
                        Cause::Status(_) | Cause::Malformed => last_failure = Some(failure),
                        _ => return Err(failure.into()),
                    }
                }
            }
            if stored.elapsed() >= STORE_EVERY {
                self.store_counts(counts).await?;
                stored = Instant::now();
            }
            tracker.advance(1, batches.len() as u64).await?;
        }
        last_failure.map_or(Ok(()), |failure| Err(failure.into()))
    }

    async fn ask(&self, base: &Url, names: Vec<String>, patience: Patience) -> Result<Vec<MonthlyCount>, Failure> {
        let url = under(base, &format!("downloads/point/last-month/{}", names.join(",")));
        let request = Request { patience, ..Request::new(Service::Downloads, url) };
        self.client.call(request, move |reply| parse(&names, reply)).await
    }

    async fn store_counts(&self, counts: &mut Vec<MonthlyCount>) -> anyhow::Result<()> {
        for counts in std::mem::take(counts).chunks(piprobe_store::ROWS_PER_STATEMENT) {
            let write = self.store.write().await?;
            write.store_downloads(counts).await?;
            write.commit().await?;
        }
        Ok(())
    }
}

/// Unscoped names in bulk first, since those cost least. The service takes a scoped name only by itself.
fn batches(names: Vec<String>) -> Vec<Vec<String>> {
    let (scoped, unscoped): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.starts_with('@'));
    let (mut batches, mut bytes) = (Vec::<Vec<String>>::new(), 0);
    for name in unscoped {
        bytes += name.len() + 1;
        match batches.last_mut() {
            Some(batch) if batch.len() < MAX_BULK_NAMES && bytes <= MAX_BULK_BYTES => batch.push(name),
            _ => {
                bytes = name.len() + 1;
                batches.push(vec![name]);
            }
        }
    }
    batches.extend(scoped.into_iter().map(|name| vec![name]));
    batches
}

/// The shape of the answer depends on how many names were sent.
fn parse(names: &[String], reply: Reply) -> Result<Vec<MonthlyCount>, Cause> {
    let today = Utc::now().date_naive();
    let unknown = |name: &String| MonthlyCount { name: name.clone(), monthly: None, day: today };
    let count = |name: &String, answer: &Object| {
        // Without `package`, the figure is the whole registry's.
        let monthly =
            answer.get::<i64>("downloads").filter(|n| *n >= 0 && answer.text("package").as_ref() == Some(name));
        let day = answer.get::<NaiveDate>("end").filter(|end| (0..365).contains(&(today - *end).num_days()));
        Some(MonthlyCount { name: name.clone(), monthly: Some(monthly?), day: day.unwrap_or(today) })
    };
    match names {
        [name] if reply.status == StatusCode::NOT_FOUND => Ok(vec![unknown(name)]),
        [name] => json::read(reply, |answer| Some(vec![count(name, answer)?])),
        _ => json::read(reply, |answers| {
            answers.keys().find(|key| names.iter().any(|name| name == key))?;
            let known = |name: &String| count(name, &answers.object(name)?);
            Some(names.iter().map(|name| known(name).unwrap_or_else(|| unknown(name))).collect())
        }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::crawl::json::tests::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn batches_keep_every_name_and_the_services_limits(lengths in prop::collection::vec(1..214usize, 0..400)) {
            let name = |(n, length): (usize, &usize)| format!("{}{n:0length$}", if length % 7 == 0 { "@a/" } else { "" });
            let names: Vec<_> = lengths.iter().enumerate().map(name).collect();
            let batches = batches(names.clone());
            for batch in &batches {
                prop_assert!(batch.len() <= MAX_BULK_NAMES && batch.join(",").len() <= MAX_BULK_BYTES);
                prop_assert!(batch.len() == 1 || !batch.concat().contains('@'));
            }
            let sorted = |mut names: Vec<String>| { names.sort(); names };
            prop_assert_eq!(sorted(batches.concat()), sorted(names));
        }
    }
}
