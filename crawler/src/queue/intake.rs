//! Processing workers' messages: judging and storing observations, and scheduling failed probes again.
//!
//! A message is deleted in the transaction that applies it.

use anyhow::{Context, ensure};
use chrono::{TimeDelta, Utc};
use piprobe_judge::observation::FORMAT;
use piprobe_shared::text;
use piprobe_store::{
    Store, Word, Write,
    entity::{
        package,
        probe::{self, State},
        report, result,
    },
    pack,
    queue::{Judged, is_outdated},
    unpack,
};
use sea_orm::{QueryOrder, QuerySelect, Set, prelude::*};
use tokio::task::spawn_blocking;

use super::{
    message::WorkerMessage,
    rejudge::{judged, rejudge_stale_of},
};

/// The wait after a first failure. Each further failure triples it, up to `LONGEST_WAIT`.
const FIRST_WAIT: TimeDelta = TimeDelta::seconds(2);
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(30);
/// A missing or corrupt package is parked after this many tries. They span the quarter of an hour for
/// which npm may hide a new release.
const LASTING_TRIES: i32 = 8;
const MAX_ERROR_CHARS: usize = 600;

/// A message that has been unpacked and judged, which is too slow to do inside the transaction.
enum Event {
    Started,
    Judged(Box<Judged>),
    TreeUnchanged,
    Failed { error: String, lasting: bool },
}

pub(super) async fn process_messages(store: &Store) -> anyhow::Result<()> {
    let db = store.db();
    let waiting = result::Entity::find().select_only().column(result::Column::Id).order_by_asc(result::Column::Id);
    for id in waiting.into_tuple::<i64>().all(db).await? {
        let Some(result::Model { probe_id, message, .. }) = result::Entity::find_by_id(id).one(db).await? else {
            continue;
        };
        let outcome = async {
            let event = spawn_blocking(move || read(&message)).await.context("the judge failed")??;
            apply(store, id, probe_id, event).await
        };
        if let Err(error) = outcome.await {
            // One bad message must not hold up the rest. If the database is at fault, this fails too and the message stays.
            let error = format!("The result could not be stored: {error:#}");
            apply(store, id, probe_id, Event::Failed { error, lasting: false }).await?;
        }
    }
    Ok(())
}

fn read(message: &[u8]) -> anyhow::Result<Event> {
    Ok(match unpack(message)? {
        WorkerMessage::Started => Event::Started,
        WorkerMessage::Observed(observations) => Event::Judged(Box::new(judged(&observations, pack(&observations)?))),
        WorkerMessage::TreeUnchanged => Event::TreeUnchanged,
        WorkerMessage::Failed { error, lasting } => Event::Failed { error, lasting },
    })
}

async fn apply(store: &Store, result_id: i64, probe_id: i64, event: Event) -> anyhow::Result<()> {
    if matches!(event, Event::Judged(_))
        && let Some(probe) = probe::Entity::find_by_id(probe_id).one(store.db()).await?
    {
        // Compare with a report under the same rules, or a change of rules would be blamed on the release.
        rejudge_stale_of(store, probe.package_id).await?;
    }
    let write = store.write().await?;
    let is_unprocessed = result::Entity::delete_by_id(result_id).exec(write.db()).await?.rows_affected == 1;
    // No probe is owed when the job ran twice, or was superseded while it ran.
    if let Some(probe) = probe::Entity::find_by_id(probe_id).one(write.db()).await?.filter(|_| is_unprocessed) {
        advance(&write, &probe, event).await?;
    }
    write.commit().await
}

async fn advance(write: &Write, probe: &probe::Model, event: Event) -> anyhow::Result<()> {
    let package =
        package::Entity::find_by_id(probe.package_id).one(write.db()).await?.context("the package is missing")?;
    let (name, version, pi) = (package.name.as_str(), probe.version.as_str(), probe.pi_version.as_str());
    let row = probe::ActiveModel { id: Set(probe.id), ..Default::default() };
    match event {
        Event::Started => _ = probe::ActiveModel { starts: Set(probe.starts + 1), ..row }.update(write.db()).await?,
        Event::TreeUnchanged => match report_to_recheck(write.db(), probe).await? {
            Some(_) => _ = row.delete(write.db()).await?,
            // A full probe was requested, or piprobe was upgraded, while the recheck ran.
            None => _ = probe::ActiveModel { starts: Set(0), ..row }.update(write.db()).await?,
        },
        Event::Judged(mut judged) => {
            let report = &mut judged.report;
            let is_as_asked = report.package.name == name && report.pi_version == pi;
            ensure!(is_as_asked, "it is about another package or another Pi");
            // A manifest may spell its version differently from the registry.
            report.package.version = version.to_owned();
            let verdict = report.verdict;
            if write.record(probe, *judged).await? {
                tracing::info!(pi, %verdict, "Probed {name}@{version}");
            } else {
                tracing::info!(pi, %verdict, "Probing {name}@{version} again, to confirm a change");
            }
        }
        Event::Failed { error, lasting } => {
            let (error, attempts) = (text::one_line(&error, MAX_ERROR_CHARS), probe.attempts + 1);
            let parked = lasting && attempts >= LASTING_TRIES;
            tracing::warn!(pi, attempts, parked, "Could not probe {name}@{version}: {error}");
            let wait = LONGEST_WAIT.min(FIRST_WAIT * 3_i32.pow(probe.attempts.clamp(0, 10).unsigned_abs()));
            let row = probe::ActiveModel {
                state: Set(Word(if parked { State::Parked } else { State::Waiting })),
                attempts: Set(attempts),
                starts: Set(0),
                error: Set(Some(error)),
                not_before: Set(Utc::now() + wait),
                ..row
            };
            row.update(write.db()).await?;
            write.touch(&[package.id]).await?;
        }
    }
    Ok(())
}

/// The id of the report that stands if the tree is unchanged. None when the probe must run whatever the tree.
pub(super) async fn report_to_recheck(db: &impl ConnectionTrait, probe: &probe::Model) -> anyhow::Result<Option<i64>> {
    if *probe.reason == probe::Reason::Recheck
        && let Some(row) = report::find(probe.package_id, &probe.version, &probe.pi_version).one(db).await?
        && !is_outdated(db, row.id, FORMAT).await?
    {
        return Ok(Some(row.id));
    }
    Ok(None)
}
