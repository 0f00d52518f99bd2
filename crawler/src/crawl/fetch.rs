//! Reading packuments into the catalog: by name at once, or from the queue in order of urgency.

use std::collections::HashMap;

use chrono::{TimeDelta, Utc};
use futures::{StreamExt, stream};
use itertools::Itertools;
use piprobe_npm::{Cause, Failure, Patience, Reply, Request};
use piprobe_shared::{PackageName, Service};
use piprobe_store::{
    crawl::{Answer, FetchRequest, FetchedPackument, Outcome, Stage, Urgency, entity::queue},
    entity::package::{self, Origin, State},
};
use reqwest::StatusCode;

use super::{Crawler, Pace, Summary, json, packument, settings::under};

/// Packuments that are fetched at once.
const CONCURRENCY: usize = 8;
/// How soon to look again at a packument that lags its row in the feed, or failed.
const FIRST_RETRY: TimeDelta = TimeDelta::seconds(15);
/// Caches hold a packument for five minutes, so a lagging one is retried often for that long.
const CLOSE_LAG_TRIES: i32 = 20;
/// npm's malware scan can hide a release for longer. After about an hour, the routine checks take over.
const LAG_TRIES: i32 = 50;
const LAST_RETRY: TimeDelta = TimeDelta::days(1);

/// One request for a packument.
struct Attempt {
    fetched: FetchedPackument,
    failure: Option<Failure>,
    /// Whether the name had a row in the catalog.
    tracked: bool,
}

impl Attempt {
    /// The outcome for the operator, who is told more of a failure than the site's visitors are.
    fn explain(&self, outcome: Outcome) -> Outcome {
        self.failure.as_ref().map_or(outcome, |failure| Outcome::Failed(failure.message(Service::Registry)))
    }

    /// How long until the queued read is tried again; `None` when it is done.
    fn retry_in(&self, read: &queue::Model) -> Option<TimeDelta> {
        if let Some(failure) = &self.failure {
            let backoff = FIRST_RETRY * 2i32.pow(read.attempts.clamp(0, 16).unsigned_abs());
            return Some(if failure.cause.is_transient() { backoff.min(LAST_RETRY) } else { LAST_RETRY });
        }
        // Search gives no revision, but it has shown that the package exists.
        let expected = read.generation.or((read.urgency == Urgency::Searched as i32).then_some(0))?;
        let served = self.fetched.rev.as_deref().and_then(packument::generation);
        let lags = served.map_or(self.fetched.answer == Answer::NotFound, |served| served < expected);
        let wait = if read.attempts < CLOSE_LAG_TRIES { FIRST_RETRY } else { FIRST_RETRY * 8 };
        (lags && read.attempts < LAG_TRIES).then_some(wait)
    }
}

impl Crawler {
    /// Reads these packages and their download counts now, and gives the outcome for each distinct name, sorted.
    /// A name needs a row first, unless it is a Pi package. A read that may yet succeed stays queued.
    pub async fn fetch(&self, names: &[PackageName]) -> anyhow::Result<Vec<(PackageName, Outcome)>> {
        let names: Vec<_> = names.iter().cloned().sorted().dedup().collect();
        let mut outcomes = Vec::new();
        for names in names.chunks(self.batch_size()) {
            outcomes.extend(self.fetch_now(names).await?);
        }
        let admitted = outcomes.iter().filter(|(_, outcome)| *outcome == Outcome::Admitted);
        self.count_downloads(admitted.map(|(name, _)| name.to_string()).collect(), Patience::Brief).await?;
        Ok(outcomes)
    }

    pub(super) async fn fetch_now(&self, names: &[PackageName]) -> anyhow::Result<Vec<(PackageName, Outcome)>> {
        let asked_at = Utc::now();
        let attempts = self.attempt_all(names.to_vec(), Patience::Brief).await?;
        let packuments: Vec<_> = attempts.iter().map(|attempt| attempt.fetched.clone()).collect();
        let failed = attempts.iter().filter(|a| a.failure.as_ref().is_some_and(|f| f.cause.is_transient()));
        let again: Vec<_> = failed.map(|attempt| FetchRequest::recheck(attempt.fetched.name.to_string())).collect();

        let write = self.store.write().await?;
        let outcomes = write.store_packuments(&packuments, asked_at).await?;
        write.queue_fetches(again).await?;
        write.commit().await?;
        Ok(attempts.iter().zip(outcomes).map(|(a, outcome)| (a.fetched.name.clone(), a.explain(outcome))).collect())
    }

    /// Reads what is due in the queue, until nothing is or the registry fails a whole batch.
    pub(super) async fn drain(&self, summary: &mut Summary) -> anyhow::Result<()> {
        let mut left = self.store.count_due_fetches().await?;
        if left == 0 {
            return Ok(());
        }
        self.with_progress(Stage::Metadata, async |tracker| {
            tracker.advance(0, left).await?;
            while let Some(read) = self.read_batch(summary).await? {
                left = match left.checked_sub(read) {
                    Some(left) => left,
                    None => self.store.count_due_fetches().await?,
                };
                tracker.advance(read, left).await?;
            }
            Ok(())
        })
        .await
    }

    /// At polite rates a batch is small, so that an urgent read waits for seconds and a crash loses little.
    fn batch_size(&self) -> usize {
        if self.settings.pace == Pace::Off { 200 } else { 40 }
    }

    /// Gives how many were read, or `None` when there is no point in going on.
    async fn read_batch(&self, summary: &mut Summary) -> anyhow::Result<Option<u64>> {
        let _alone = self.reading_queue.lock().await;
        let (asked_at, revision) = (Utc::now(), self.store.revision().await?);
        let reads = self.store.due_fetches(self.batch_size() as u64).await?;
        if reads.is_empty() {
            return Ok(None);
        }
        let names = reads.iter().map(|read| read.name.parse()).collect::<Result<_, _>>()?;
        let attempts = self.attempt_all(names, Patience::Long).await?;
        let packuments: Vec<_> = attempts.iter().map(|attempt| attempt.fetched.clone()).collect();
        let reads: HashMap<_, _> = reads.iter().map(|read| (read.name.as_str(), read)).collect();

        let write = self.store.write().await?;
        let outcomes = write.store_packuments(&packuments, asked_at).await?;
        let mut finished = Vec::new();
        for attempt in &attempts {
            let read = reads[attempt.fetched.name.as_str()];
            match attempt.retry_in(read) {
                Some(wait) => write.defer_fetch(read, Utc::now() + wait).await?,
                None => finished.push(read.name.as_str()),
            }
        }
        write.finish_fetches(&finished, revision).await?;
        write.commit().await?;

        for (attempt, outcome) in attempts.iter().zip(outcomes) {
            summary.count(&attempt.fetched.name, attempt.explain(outcome), attempt.tracked);
        }
        // Packages that fail each time come due together, and prove nothing about the registry.
        let first_tries = reads.values().filter(|read| read.attempts == 0).count();
        let registry_is_down =
            first_tries == self.batch_size() && attempts.iter().all(|attempt| attempt.failure.is_some());
        Ok((!registry_is_down).then_some(attempts.len() as u64))
    }

    async fn attempt_all(&self, names: Vec<PackageName>, patience: Patience) -> anyhow::Result<Vec<Attempt>> {
        let rows = self.store.packages_named(&names.iter().map(PackageName::as_str).collect::<Vec<_>>()).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.name.clone(), row)).collect();
        let asks: Vec<_> = names.into_iter().map(|name| (rows.remove(name.as_str()), name)).collect();
        let attempts = stream::iter(asks).map(|(row, name)| self.attempt(name, row, patience));
        let mut attempts: Vec<_> = attempts.buffer_unordered(CONCURRENCY).collect().await;
        attempts.sort_by(|a, b| a.fetched.name.cmp(&b.fetched.name));
        Ok(attempts)
    }

    async fn attempt(&self, name: PackageName, row: Option<package::Model>, patience: Patience) -> Attempt {
        let listed = row.as_ref().is_some_and(|row| *row.state == State::Listed);
        // No ETag for a package that is not for Pi: the operator may since have added it, which lists it.
        let known = row.as_ref().filter(|row| *row.state != State::NotPi);
        let etag = known.and_then(|row| row.etag.clone());
        let anonymous = row.as_ref().is_some_and(|row| *row.origin == Origin::Requested) && self.may_be_private(&name);
        let request = Request { patience, etag, anonymous, ..self.packument_request(&name) };
        let (asked, conditional) = (name.clone(), request.etag.is_some());
        let (fetched, failure) =
            match self.client.call(request, move |reply| read(&asked, reply, listed, conditional)).await {
                Ok(fetched) if fetched.answer == Answer::Unchanged => {
                    (FetchedPackument { rev: known.and_then(|row| row.rev.clone()), ..fetched }, None)
                }
                Ok(fetched) => (fetched, None),
                Err(failure) => {
                    let answer = Answer::Failed(failure.public_message(Service::Registry));
                    (FetchedPackument { name, etag: None, rev: None, answer }, Some(failure))
                }
            };
        Attempt { fetched, failure, tracked: row.is_some() }
    }

    /// Whether the operator's token could open a package that a visitor, who can ask for any name, must not see.
    /// A default registry other than npm's is what the catalog is meant to show, and may need a token for every package.
    fn may_be_private(&self, name: &PackageName) -> bool {
        self.endpoints.on_npm || !self.client.is_public(name.as_str())
    }

    pub(super) fn packument_request(&self, name: &PackageName) -> Request {
        Request::new(Service::Registry, under(self.client.registries.for_package(name), &name.escaped()))
    }
}

pub(super) fn read(
    name: &PackageName,
    reply: Reply,
    listed: bool,
    conditional: bool,
) -> Result<FetchedPackument, Cause> {
    let (rev, answer) = match reply.status {
        StatusCode::NOT_MODIFIED if conditional => (None, Answer::Unchanged),
        // An HTML 404 may be a proxy's error page, which must not unlist a package.
        StatusCode::NOT_FOUND if listed && reply.body.trim_ascii().starts_with(b"<") => return Err(Cause::Malformed),
        StatusCode::NOT_FOUND => (None, Answer::NotFound),
        _ => packument::parse(name, &json::repair_surrogates(reply.body)).ok_or(Cause::Malformed)?,
    };
    Ok(FetchedPackument { name: name.clone(), etag: reply.etag.filter(|_| reply.status.is_success()), rev, answer })
}
