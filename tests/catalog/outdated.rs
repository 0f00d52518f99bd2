//! After an upgrade whose probe records more, the catalog probes its older results again.

use nix::sys::signal::Signal;
use piprobe_judge::observation::FORMAT;
use piprobe_shared::{
    Report,
    Verdict::{Broken, Ready},
    report::{Dependency, Tool},
};
use piprobe_store::{
    ChangeFilter, ChangePage, Store,
    entity::{
        probe::{self, Reason},
        report, report_body,
    },
    pack,
    queue::{Judged, is_outdated},
    unpack,
};
use sea_orm::prelude::*;
use serde_json::{Value, json};

use crate::support::{
    app::{App, skill},
    catalog::Catalog,
    database::Database,
    eventually,
    reports::{Edit, PI, report},
};

on_both_databases!(
    current_results_in_an_older_format_are_owed_once_and_last,
    the_first_probe_in_a_new_format_is_quiet_and_the_next_is_not,
    an_upgraded_catalog_probes_again_across_a_crash_and_announces_nothing
);

const OLD_FORMAT: u32 = FORMAT - 1;
const OLD_PI: &str = "1.5.0";

/// Stores a report with observations of this format, as an earlier probe would have left it.
async fn put(catalog: &Catalog, report: Report, format: Option<u32>) {
    let id = catalog.package(&report.package.name).await.id;
    let write = catalog.store.write().await.unwrap();
    write.put_report(id, &report, format.map(|format| pack(&json!({"format": format})).unwrap())).await.unwrap();
    write.commit().await.unwrap();
}

/// Ends the most urgent probe with this report, in the current format.
async fn settle(catalog: &Catalog, report: Report) {
    loop {
        let (probe, observations) = (catalog.probes().await.remove(0), pack(&json!({"format": FORMAT})).unwrap());
        let write = catalog.store.write().await.unwrap();
        let stored = write.record(&probe, Judged { report: report.clone(), observations, readme: None }).await.unwrap();
        write.commit().await.unwrap();
        if stored {
            return;
        }
    }
}

async fn logged_regressions(store: &Store) -> Vec<bool> {
    let filter = ChangeFilter { regressions_only: true, include_unannounced: true, ..Default::default() };
    store.changes(&filter, ChangePage::After(0), 100).await.unwrap().iter().map(|row| row.announced).collect()
}

async fn current_results_in_an_older_format_are_owed_once_and_last(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.use_pi(&[PI, OLD_PI]).await;
    let packages = [
        ("rare", 10, Some(OLD_FORMAT)),
        ("popular", 9000, Some(OLD_FORMAT)),
        ("hidden", 50, Some(OLD_FORMAT)),
        ("current", 50, Some(FORMAT)),
        ("imported", 50, None),
    ];
    for (name, downloads, format) in packages {
        catalog.backfill(name, downloads).await;
        for pi in [PI, OLD_PI, "1.0.0"] {
            put(&catalog, report(name, "1.0.0", Ready).on_pi(pi), format).await;
        }
        put(&catalog, report(name, "0.9.0", Ready), Some(OLD_FORMAT)).await;
    }
    catalog.store.set_hidden(catalog.package("hidden").await.id, true).await.unwrap();
    catalog.backfill("unprobed", 0).await;

    catalog.store.owe_outdated(FORMAT).await.unwrap();
    let on = |name: &str, pi: &str| format!("{name}@1.0.0 on {pi}");
    assert_eq!(
        catalog.owed().await,
        [on("unprobed", PI), on("popular", PI), on("rare", PI), on("popular", OLD_PI), on("rare", OLD_PI)]
    );

    // Even if those probes left the observations as they were, another process would not owe them again.
    let rechecks = probe::Column::Reason.eq(piprobe_store::Word(Reason::Recheck));
    probe::Entity::delete_many().filter(rechecks).exec(catalog.store.db()).await.unwrap();
    catalog.database.open().await.owe_outdated(FORMAT).await.unwrap();
    assert_eq!(catalog.owed().await, [on("unprobed", PI)]);
}

async fn the_first_probe_in_a_new_format_is_quiet_and_the_next_is_not(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.use_pi(&[PI, OLD_PI]).await;
    catalog.backfill("pi-a", 0).await;
    for pi in [PI, OLD_PI] {
        put(&catalog, report("pi-a", "1.0.0", Ready).on_pi(pi), Some(OLD_FORMAT)).await;
    }
    catalog.store.owe_outdated(FORMAT).await.unwrap();

    // The rules are the same, and the tree has drifted, as most do.
    let mut seen = report("pi-a", "1.0.0", Ready).calling("new.example");
    seen.install.dependencies.push(Dependency { name: "left-pad".into(), version: "1.0.0".into() });
    settle(&catalog, seen.clone()).await;
    assert_eq!(Vec::from_iter(catalog.probes().await.iter().map(|probe| *probe.reason)), [Reason::Recheck]);
    settle(&catalog, Report { verdict: Broken, ..seen.clone() }.on_pi(OLD_PI)).await;
    assert_eq!((logged_regressions(&catalog.store).await, catalog.announced().await), (vec![false], vec![]));

    let write = catalog.store.write().await.unwrap();
    write.owe_all(Reason::Recheck).await.unwrap();
    write.commit().await.unwrap();
    settle(&catalog, Report { verdict: Broken, ..seen }).await;
    assert_eq!(logged_regressions(&catalog.store).await, [false, true]);
}

async fn an_upgraded_catalog_probes_again_across_a_crash_and_announces_nothing(database: Database) {
    let app = App::new(database);
    app.npm.publish(skill("pi-a", "1.0.0"));
    app.run(&["add", "pi-a"]).await;
    let mut server = app.serve(&[]).await;
    assert_eq!(server.verdict("pi-a", "1.0.0").await, "ready");
    server.process.end(Signal::SIGTERM).await;

    // Makes it the result of an older probe that saw a tool, so that the new result is a regression.
    let store = app.database.open().await;
    let row = report::Entity::find().one(store.db()).await.unwrap().unwrap();
    let body = report_body::Entity::find_by_id(row.id).one(store.db()).await.unwrap().unwrap();
    let (mut old, mut observations): (Report, Value) =
        (unpack(&body.report).unwrap(), unpack(&body.observations.unwrap()).unwrap());
    old.tools.push(Tool { name: "lost".into(), ..Tool::default() });
    observations["format"] = OLD_FORMAT.into();
    let write = store.write().await.unwrap();
    write.put_report(row.package_id, &old, Some(pack(&observations).unwrap())).await.unwrap();
    // The older release did not know this format, so it had no cursor for it.
    write.set_counter(&format!("format_{FORMAT}_examined_report"), 0).await.unwrap();
    write.commit().await.unwrap();

    let mut server = app.serve(&[("PIPROBE_WORKERS", "0")]).await;
    let probes = async || probe::Entity::find().all(store.db()).await.unwrap();
    eventually("a queued probe", async || probes().await.pop().filter(|it| *it.state == probe::State::Queued)).await;
    server.process.end(Signal::SIGKILL).await;

    let _server = app.serve(&[]).await;
    eventually("the probe to end", async || probes().await.is_empty().then_some(())).await;
    assert!(!is_outdated(store.db(), row.id, FORMAT).await.unwrap());
    assert_eq!(store.report(row.id).await.unwrap().tools, []);
    assert_eq!(logged_regressions(&store).await, [false]);
}
