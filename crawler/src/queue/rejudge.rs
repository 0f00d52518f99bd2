//! Judging stored observations again under the current rules, without running a probe.

use futures::{StreamExt, TryStreamExt, stream};
use piprobe_judge::{Observations, RULES_VERSION, judge};
use piprobe_store::{
    Store,
    entity::{report, report_body},
    queue::Judged,
    unpack,
};
use sea_orm::{Condition, QueryOrder, QuerySelect, prelude::*};
use tokio::task::spawn_blocking;

/// Reports per transaction: few enough that other writers do not wait long.
const BATCH: u64 = 25;
const AT_ONCE: usize = 4;

/// Re-judges every report of these packages, or of all when there are none. Returns how many.
pub async fn rejudge(store: &Store, package_ids: &[i64]) -> anyhow::Result<usize> {
    let wanted = (!package_ids.is_empty()).then(|| report::Column::PackageId.is_in(package_ids.to_vec()));
    rejudge_all(store, Condition::all().add_option(wanted)).await
}

pub(super) async fn rejudge_stale_of(store: &Store, package_id: i64) -> anyhow::Result<usize> {
    rejudge_all(store, is_stale().add(report::Column::PackageId.eq(package_id))).await
}

/// `packed` is the stored form of the same observations.
pub(super) fn judged(observations: &Observations, packed: Vec<u8>) -> Judged {
    Judged { report: judge(observations), readme: observations.readme().map(str::to_owned), observations: packed }
}

/// Re-judges one batch of the reports that older rules made. Returns the id to continue after, or `None` at the end.
pub(super) async fn rejudge_stale_after(store: &Store, after_id: i64) -> anyhow::Result<Option<i64>> {
    Ok(rejudge_batch(store, is_stale(), after_id).await?.map(|(last_id, _)| last_id))
}

fn is_stale() -> Condition {
    Condition::all().add(report::Column::RulesVersion.lt(RULES_VERSION.cast_signed()))
}

async fn rejudge_all(store: &Store, wanted: Condition) -> anyhow::Result<usize> {
    let (mut after_id, mut total) = (0, 0);
    while let Some((last_id, count)) = rejudge_batch(store, wanted.clone(), after_id).await? {
        (after_id, total) = (last_id, total + count);
    }
    Ok(total)
}

/// Returns the last id that it looked at and how many it re-judged, or none at the end.
async fn rejudge_batch(store: &Store, wanted: Condition, after_id: i64) -> anyhow::Result<Option<(i64, usize)>> {
    let rows = report::Entity::find().filter(wanted).filter(report::Column::Id.gt(after_id));
    let rows = rows.order_by_asc(report::Column::Id).limit(BATCH).all(store.db()).await?;
    let Some(last_id) = rows.last().map(|row| row.id) else { return Ok(None) };
    let judging = stream::iter(rows).map(|row| judge_again(store, row)).buffered(AT_ONCE);
    let judgements: Vec<_> = judging.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    let count = judgements.len();
    if count > 0 {
        let write = store.write().await?;
        for (row, judged) in judgements {
            // A fresh probe may have replaced it meanwhile.
            let current = report::Entity::find_by_id(row.id).one(write.db()).await?;
            if current.is_some_and(|now| now.probed_at == row.probed_at) {
                write.record_rejudged(&row, judged).await?;
            }
        }
        write.commit().await?;
    }
    Ok(Some((last_id, count)))
}

/// None for a report that has no usable observations, which stays as it is.
async fn judge_again(store: &Store, row: report::Model) -> anyhow::Result<Option<(report::Model, Judged)>> {
    let body = report_body::Entity::find_by_id(row.id).select_only().column(report_body::Column::Observations);
    let Some(packed) = body.into_tuple::<Option<Vec<u8>>>().one(store.db()).await?.flatten() else { return Ok(None) };
    let judging = spawn_blocking(move || anyhow::Ok(judged(&unpack(&packed)?, packed)));
    match judging.await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(mut judged) => {
            judged.report.package.version.clone_from(&row.version);
            Ok(Some((row, judged)))
        }
        Err(error) => {
            tracing::warn!(report = row.id, "Cannot re-judge a report: {error:#}");
            Ok(None)
        }
    }
}
