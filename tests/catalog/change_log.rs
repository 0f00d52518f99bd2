//! What gets into the change log, with which cause, and what is kept quiet.

use piprobe_shared::{
    Report, UseCase,
    Verdict::{Broken, Caveats, Ready},
    change::{Cause, ChangeKind},
    report::Dependency,
};
use piprobe_store::{
    ChangeFilter, ChangePage,
    entity::{probe::Reason, verdict_history},
    queue::Judged,
};
use sea_orm::prelude::*;

use crate::support::{
    catalog::Catalog,
    database::Database,
    reports::{Edit, PI, report},
};

on_both_databases!(
    a_regression_is_stored_and_announced_only_when_it_repeats,
    a_regression_that_does_not_repeat_is_not_announced,
    a_new_host_counts_even_when_its_name_changes_on_every_run,
    pi_releases_and_dependencies_are_named_as_causes,
    a_release_that_breaks_only_on_an_older_pi_is_announced,
    backfill_new_rules_and_pinned_versions_are_quiet,
    new_rules_and_the_first_probe_under_them_are_quiet_and_the_next_is_not,
    a_pick_changes_hands_on_a_release_and_on_a_withdrawal,
    a_cursor_skips_nothing_under_concurrent_writers,
);

async fn with_good_package(database: Database) -> Catalog {
    let catalog = Catalog::new(database).await;
    catalog.backfill("pi-a", 0).await;
    catalog.settle(report("pi-a", "1.0.0", Ready)).await;
    catalog
}

async fn titles(catalog: &Catalog) -> Vec<(String, Cause)> {
    catalog.announced().await.iter().map(|change| (change.title(), change.cause)).collect()
}

async fn a_regression_is_stored_and_announced_only_when_it_repeats(database: Database) {
    let catalog = with_good_package(database).await;
    catalog.release("pi-a", "1.1.0").await;
    assert!(!catalog.run(report("pi-a", "1.1.0", Broken)).await);
    assert_eq!((catalog.reports().await.len(), catalog.announced().await.len()), (1, 0));
    assert!(catalog.run(report("pi-a", "1.1.0", Broken)).await);

    catalog.release("pi-a", "1.1.1").await;
    assert!(catalog.run(report("pi-a", "1.1.1", Ready).calling("api.example")).await, "good news needs no second run");
    let changes = catalog.announced().await;
    let steps: Vec<_> = changes.iter().map(|change| (change.title(), change.regression)).collect();
    assert_eq!(
        steps,
        [("pi-a 1.1.0 went from Ready to Broken".into(), true), ("pi-a 1.1.1 went from Broken to Ready".into(), false)]
    );
    assert_eq!(changes[0].details(), ["It is broken.", "Caused by a package release (1.0.0 to 1.1.0)."]);
    assert_eq!(verdict_history::Entity::find().count(catalog.store.db()).await.unwrap(), 3);
}

async fn a_regression_that_does_not_repeat_is_not_announced(database: Database) {
    let catalog = with_good_package(database).await;
    catalog.release("pi-a", "1.1.0").await;
    assert!(!catalog.run(report("pi-a", "1.1.0", Broken)).await);
    assert!(catalog.run(report("pi-a", "1.1.0", Ready)).await);
    assert!(catalog.announced().await.is_empty());
    let stored = catalog.store.report(catalog.reports().await[1].id).await.unwrap();
    assert_eq!((stored.verdict, stored.probe.flaky), (Ready, true));
}

async fn a_new_host_counts_even_when_its_name_changes_on_every_run(database: Database) {
    let catalog = with_good_package(database).await;
    catalog.release("pi-a", "1.1.0").await;
    for (host, stored) in [("a.example", false), ("b.example", false), ("c.example", true)] {
        assert_eq!(catalog.run(report("pi-a", "1.1.0", Ready).calling(host)).await, stored);
    }
    let [change] = &catalog.announced().await[..] else { panic!("one change") };
    assert_eq!((change.kind, change.regression), (ChangeKind::BehaviourChanged, true));
    assert_eq!(change.differences[0].message, "It now contacts c.example.");
}

async fn pi_releases_and_dependencies_are_named_as_causes(database: Database) {
    let catalog = with_good_package(database).await;
    catalog.use_pi(&["1.12.0", PI]).await;
    catalog.settle(report("pi-a", "1.0.0", Caveats).on_pi("1.12.0")).await;

    let write = catalog.store.write().await.unwrap();
    write.owe_all(Reason::Recheck).await.unwrap();
    write.commit().await.unwrap();
    let mut moved = report("pi-a", "1.0.0", Broken).on_pi("1.12.0");
    moved.install.dependencies.push(Dependency { name: "dep".into(), version: "2.0.0".into() });
    catalog.settle(moved).await;
    assert_eq!(
        titles(&catalog).await,
        [
            ("pi-a 1.0.0 went from Ready to Caveats on Pi 1.12.0".into(), Cause::PiRelease),
            ("pi-a 1.0.0 went from Caveats to Broken".into(), Cause::Dependency)
        ]
    );
    assert_eq!(catalog.owed().await, ["pi-a@1.0.0 on 1.11.0"]);

    catalog.use_pi(&["0.74.0"]).await;
    assert!(catalog.run(report("pi-a", "1.0.0", Ready).on_pi("0.74.0")).await);
    assert_eq!(titles(&catalog).await.len(), 2, "going back to an older Pi is no release");
}

async fn a_release_that_breaks_only_on_an_older_pi_is_announced(database: Database) {
    let catalog = with_good_package(database).await;
    catalog.use_pi(&[PI, "1.5.0"]).await;
    catalog.settle(report("pi-a", "1.0.0", Ready).on_pi("1.5.0")).await;
    for (version, headline, older) in [("1.1.0", Ready, Broken), ("1.2.0", Ready, Ready), ("1.3.0", Broken, Broken)] {
        catalog.publish(report("pi-a", version, headline)).await;
        catalog.settle(report("pi-a", version, older).on_pi("1.5.0")).await;
    }
    let changes = catalog.announced().await;
    let pairs: Vec<_> = changes.iter().map(|change| (change.to_version.as_str(), change.pi_version.as_str())).collect();
    assert_eq!(pairs, [("1.1.0", "1.5.0"), ("1.3.0", PI)]);
}

async fn backfill_new_rules_and_pinned_versions_are_quiet(database: Database) {
    let catalog = with_good_package(database).await;
    let row = catalog.reports().await.remove(0);
    let write = catalog.store.write().await.unwrap();
    let judged = Judged { report: report("pi-a", "1.0.0", Caveats), observations: Vec::new(), readme: None };
    write.record_rejudged(&row, judged).await.unwrap();
    write.owe_now(row.package_id, "0.9.0", &[PI.into()]).await.unwrap();
    write.commit().await.unwrap();
    assert!(catalog.run(report("pi-a", "0.9.0", Broken)).await);
    catalog.publish(report("pi-a", "1.1.0", Caveats)).await;
    assert!(catalog.announced().await.is_empty());

    let all = ChangeFilter { include_unannounced: true, ..Default::default() };
    let logged = catalog.store.changes(&all, ChangePage::After(0), 10).await.unwrap();
    let logged: Vec<_> = logged.iter().map(|row| (row.change.kind, row.change.cause)).collect();
    assert_eq!(logged, [(ChangeKind::FirstVerdict, Cause::PackageRelease), (ChangeKind::VerdictChanged, Cause::Rules)]);

    catalog.publish(report("pi-new", "1.0.0", Ready)).await;
    assert_eq!(titles(&catalog).await, [("pi-new 1.0.0 has its first verdict: Ready".into(), Cause::PackageRelease)]);
}

async fn new_rules_and_the_first_probe_under_them_are_quiet_and_the_next_is_not(database: Database) {
    let catalog = with_good_package(database).await;
    let new_rules = |mut report: Report| {
        report.probe.rules_version = 2;
        report
    };
    let row = catalog.reports().await.remove(0);
    let rejudged = new_rules(Report { verdict: Caveats, ..catalog.store.report(row.id).await.unwrap() });
    let write = catalog.store.write().await.unwrap();
    write.record_rejudged(&row, Judged { report: rejudged, observations: Vec::new(), readme: None }).await.unwrap();
    write.commit().await.unwrap();

    for (verdict, announced) in [(Caveats, 0), (Broken, 1)] {
        let write = catalog.store.write().await.unwrap();
        write.owe_all(Reason::Reprobe).await.unwrap();
        write.commit().await.unwrap();
        catalog.settle(new_rules(report("pi-a", "1.0.0", verdict).calling("new.example"))).await;
        assert_eq!(catalog.announced().await.len(), announced);
    }
}

async fn a_pick_changes_hands_on_a_release_and_on_a_withdrawal(database: Database) {
    let catalog = Catalog::new(database).await;
    for (name, tokens) in [("light", 100), ("middle", 5000), ("heavy", 20_000)] {
        catalog.backfill(name, 0).await;
        catalog.settle(report(name, "1.0.0", Ready).passing(UseCase::Mcp, tokens)).await;
    }
    catalog.publish(report("light", "2.0.0", Broken)).await;
    let middle = catalog.package("middle").await;
    let write = catalog.store.write().await.unwrap();
    write.log_withdrawal(&middle, None).await.unwrap();
    write.commit().await.unwrap();

    let filter = ChangeFilter { use_case: Some(UseCase::Mcp), ..Default::default() };
    let changes = catalog.store.changes(&filter, ChangePage::After(0), 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(changes.iter().map(|row| row.change.title())),
        [
            "light 2.0.0 went from Ready to Broken",
            "middle 1.0.0 is the new pick for MCP",
            "middle 1.0.0 was unpublished",
            "heavy 1.0.0 is the new pick for MCP"
        ]
    );
}

async fn a_cursor_skips_nothing_under_concurrent_writers(database: Database) {
    const WRITERS: u64 = 4;
    const EACH: u64 = 20;
    let catalog = with_good_package(database).await;
    let package = catalog.package("pi-a").await;
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..WRITERS {
        // A store of its own, as another process would have.
        let (store, package) = (catalog.database.open().await, package.clone());
        writers.spawn(async move {
            for n in 0..EACH {
                let write = store.write().await.unwrap();
                write.log_withdrawal(&package, Some(&format!("{writer} {n}"))).await.unwrap();
                tokio::time::sleep(std::time::Duration::from_millis((writer * 7 + n * 3) % 11)).await;
                write.commit().await.unwrap();
            }
        });
    }
    let (mut cursor, mut seen, mut finished) = (0, 0, false);
    while !finished {
        while let Some(writer) = writers.try_join_next() {
            writer.unwrap();
        }
        finished = writers.is_empty();
        let page = catalog.store.changes(&ChangeFilter::default(), ChangePage::After(cursor), 100).await.unwrap();
        (cursor, seen) = (page.last().map_or(cursor, |row| row.id), seen + page.len() as u64);
    }
    assert_eq!(seen, WRITERS * EACH);
}
