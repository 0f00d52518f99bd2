//! Backups, the move between databases, trimming, and databases from other releases.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use piprobe_shared::Verdict::{Broken, Ready};
use piprobe_store::{
    Store,
    entity::{report_body, subscription::Channel},
};
use sea_orm::{Statement, prelude::*};

use crate::{
    delivery::everything,
    support::{catalog::Catalog, database::Database, reports::report},
};

on_both_databases!(
    a_backup_restores_whole_into_the_other_database,
    trimming_drops_old_logs_and_keeps_every_verdict,
    a_database_from_a_newer_release_is_refused,
    processes_that_start_together_share_one_migration_and_one_lease,
);

async fn filled(database: Database) -> Catalog {
    let catalog = Catalog::new(database).await;
    catalog.store.subscribe(everything(Channel::Webhook, "https://hooks.example/1")).await.unwrap();
    catalog.publish(report("pi-a", "1.0.0", Ready)).await;
    catalog.publish(report("pi-a", "1.1.0", Broken)).await;
    catalog.backfill("pi-b", 5).await;
    catalog.probes().await;
    catalog
}

/// The number of rows in each of the catalog's tables.
pub async fn row_counts(store: &Store) -> BTreeMap<String, i64> {
    let query = async |sql: String| {
        store.db().query_all_raw(Statement::from_string(store.db().get_database_backend(), sql)).await.unwrap()
    };
    let tables = match store.is_postgres() {
        true => "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'",
        false => "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
    };
    let mut counts = BTreeMap::new();
    for table in query(tables.into()).await {
        let table: String = table.try_get_by_index(0).unwrap();
        let count = query(format!("SELECT count(*) FROM {table}")).await[0].try_get_by_index(0).unwrap();
        counts.insert(table, count);
    }
    counts
}

async fn a_backup_restores_whole_into_the_other_database(database: Database) {
    let other = if database.is_postgres() { Database::sqlite() } else { Database::postgres() };
    let (source, folder) = (filled(database).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("backup 100%?.db");
    source.store.back_up(&file).await.unwrap();
    assert!(source.store.back_up(&file).await.unwrap_err().to_string().contains("exists already"));
    let bytes = std::fs::read(&file).unwrap();

    let target = Catalog::new(other).await;
    target.store.restore(&file, folder.path()).await.unwrap();
    assert_eq!(row_counts(&target.store).await, row_counts(&source.store).await);
    assert_eq!(target.announced().await, source.announced().await);
    assert_eq!(target.store.report(2).await.unwrap(), source.store.report(2).await.unwrap());
    assert!(std::fs::read(&file).unwrap() == bytes);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    target.publish(report("pi-c", "1.0.0", Ready)).await;
    let refusal = target.store.restore(&file, folder.path()).await.unwrap_err();
    assert!(refusal.to_string().contains("not empty"), "{refusal}");
    assert_eq!(target.announced().await.len(), 3);
}

async fn trimming_drops_old_logs_and_keeps_every_verdict(database: Database) {
    let catalog = filled(database).await;
    let before = row_counts(&catalog.store).await;
    catalog.store.trim(Utc::now()).await.unwrap();
    assert_eq!(row_counts(&catalog.store).await, before);

    catalog.store.trim(Utc::now() + TimeDelta::days(365)).await.unwrap();
    let after = row_counts(&catalog.store).await;
    let emptied: Vec<_> = after.keys().filter(|table| after[*table] != before[*table]).collect();
    assert_eq!(emptied, ["deliveries", "subscriptions", "tokens", "topics"], "only the unconfirmed subscription goes");
    let bodies = report_body::Entity::find().order_by_id_asc().all(catalog.store.db()).await.unwrap();
    assert_eq!(Vec::from_iter(bodies.iter().map(|body| body.observations.is_some())), [false, true]);
    assert_eq!(catalog.store.report(1).await.unwrap().verdict, Ready);
}

async fn a_database_from_a_newer_release_is_refused(database: Database) {
    let Catalog { store, database } = filled(database).await;
    store.db().execute_unprepared("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)").await.unwrap();
    let file = store.sqlite_file();
    store.close().await.unwrap();
    let contents = || file.as_ref().map(|file| std::fs::read(file).unwrap());
    let before = contents();
    let refusal = Store::open(&database.url()).await.unwrap_err();
    assert!(refusal.to_string().contains("a newer release of piprobe"), "{refusal}");
    assert!(contents() == before);
}

async fn processes_that_start_together_share_one_migration_and_one_lease(database: Database) {
    let stores = futures::future::join_all((0..4).map(|_| database.open())).await;
    let leases = futures::future::try_join_all(stores.iter().map(|store| store.try_lease("crawl"))).await.unwrap();
    assert_eq!(leases.iter().flatten().count(), 1);
    assert!(stores[0].try_lease("mail").await.unwrap().is_some());
    drop(leases);
    crate::support::eventually("the lease", async || stores[1].try_lease("crawl").await.unwrap()).await;
}

#[tokio::test]
async fn a_lease_is_known_to_be_lost_when_the_database_restarts() {
    let database = Database::postgres();
    let store = database.open().await;
    let mut lease = store.try_lease("crawl").await.unwrap().unwrap();
    database.crash();
    database.start();
    lease.lost().await;
    assert!(store.try_lease("crawl").await.unwrap().is_some());
}
