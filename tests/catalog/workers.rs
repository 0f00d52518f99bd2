//! Workers: what they may do, and what happens when they stop or die.

use nix::sys::signal::Signal;
use piprobe_npm_standin::Package;
use piprobe_store::{
    Store,
    entity::{probe, report},
};
use sea_orm::prelude::*;

use crate::support::{
    app::{App, Process, extension, finish},
    database::Database,
    eventually,
};

on_both_databases!(
    ctrl_c_ends_the_probe_and_hands_its_job_back,
    a_package_that_kills_its_worker_is_parked_in_plain_view,
    a_new_release_overtakes_a_backlog
);

/// Starts a process that is easy to find, and then keeps Pi from loading.
fn endless(marker: &str) -> Package {
    let code = format!("require('node:child_process').spawnSync('sh', ['-c', 'sleep 600; : {marker}']);");
    extension("pi-endless", "1.0.0", &code)
}

fn is_running(marker: &str) -> bool {
    let command_lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(marker))
}

async fn only_probe(store: &Store) -> probe::Model {
    probe::Entity::find().one(store.db()).await.unwrap().unwrap()
}

async fn ctrl_c_ends_the_probe_and_hands_its_job_back(database: Database) {
    let marker = format!("marker-{}-{}", std::process::id(), database.is_postgres());
    let (store, app, temporary) = (database.open().await, App::new(database), tempfile::tempdir().unwrap());
    app.npm.publish(endless(&marker));
    app.run(&["add", "pi-endless"]).await;
    let mut server = app.serve(&[("TMPDIR", temporary.path().to_str().unwrap())]).await;
    eventually("the package to run", async || is_running(&marker).then_some(())).await;
    eventually("the start to be counted", async || (only_probe(&store).await.starts == 1).then_some(())).await;
    assert!(server.process.end(Signal::SIGINT).await.success());
    eventually("the sandbox to end", async || (!is_running(&marker)).then_some(())).await;
    let left = temporary.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(left.filter(|name| name != "node-compile-cache")), [""; 0]);

    let _server = app.serve(&[("PIPROBE_WORKERS", "0")]).await;
    eventually("the job to be free", async || (only_probe(&store).await.starts == 0).then_some(())).await;
    assert_eq!(only_probe(&store).await.attempts, 0);
    assert_eq!(report::Entity::find().count(store.db()).await.unwrap(), 0);
}

async fn a_package_that_kills_its_worker_is_parked_in_plain_view(database: Database) {
    let app = App::new(database);
    app.npm.publish(endless("fatal"));
    app.run(&["add", "pi-endless"]).await;
    let (store, server) = (app.database.open().await, app.serve(&[("PIPROBE_WORKERS", "0")]).await);
    let fall_silent = match app.database.is_postgres() {
        true => "UPDATE apalis.workers SET last_seen = last_seen - interval '1 hour'",
        false => "UPDATE Workers SET last_seen = last_seen - 3600",
    };
    for deaths in 1..=3 {
        let mut worker = Process::start(&mut app.command(&["worker"]));
        eventually("the probe to start", async || (only_probe(&store).await.starts == deaths).then_some(())).await;
        worker.end(Signal::SIGKILL).await;
        store.db().execute_unprepared(fall_silent).await.unwrap();
    }
    let _worker = Process::start(&mut app.command(&["worker"]));
    for page in ["/status", "/package/pi-endless"] {
        eventually(page, async || {
            server.text(page).await.contains("died during each of the last 3 tries").then_some(())
        })
        .await;
    }
    assert_eq!(server.json("/api/v1/packages/pi-endless").await["verdict"], "pending");

    app.npm.publish(Package::library("pi-endless", "1.0.1"));
    assert_eq!(server.verdict("pi-endless", "1.0.1").await, "not_applicable");
}

async fn a_new_release_overtakes_a_backlog(database: Database) {
    const BACKLOG: u64 = 300;
    let app = App::new(database);
    let cheap = |name: &str| Package::new(name, "1.0.0").set("os", ["darwin"]);
    for n in 0..BACKLOG {
        app.npm.publish(cheap(&format!("pi-old-{n}")).downloads(1000 + n).published_at(chrono::DateTime::UNIX_EPOCH));
    }
    app.run(&["crawl", "--discover"]).await;
    let (store, _server) = (app.database.open().await, app.serve(&[("PIPROBE_WORKERS", "0")]).await);
    let queued = probe::Entity::find().filter(probe::Column::State.eq("queued"));
    eventually("a full queue", async || (queued.clone().count(store.db()).await.unwrap() > 0).then_some(())).await;
    app.npm.publish(cheap("pi-new").published_at(chrono::Utc::now()));
    app.run(&["crawl", "--discover"]).await;
    let urgent = queued.filter(probe::Column::Reason.eq("new_release"));
    eventually("the release to be queued", async || urgent.clone().one(store.db()).await.unwrap()).await;

    let _worker = Process::start(&mut app.command(&["worker"]));
    let probed = async || {
        let reports = report::Entity::find().order_by_id_asc().all(store.db()).await.unwrap();
        let first = reports.get(..6)?.iter();
        Some(futures::future::join_all(first.map(async |row| store.report(row.id).await.unwrap().package.name)).await)
    };
    // A worker has two jobs in hand, and either may end first.
    let first = eventually("six reports", probed).await;
    assert!(first.iter().all(|name| name == "pi-new" || name.starts_with("pi-old-29")), "{first:?}");
    assert!(["pi-new", "pi-old-299"].iter().all(|name| first.iter().any(|probed| probed == name)), "{first:?}");
}

#[tokio::test]
async fn a_workers_role_can_probe_and_do_nothing_else() {
    let app = App::new(Database::postgres());
    app.npm.publish(Package::library("a-library", "1.0.0"));
    app.run(&["add", "a-library"]).await;
    app.run(&["grant-worker", "prober"]).await;
    let url = app.database.url_as("prober");
    let _worker = Process::start(app.command(&["worker"]).env("PIPROBE_DATABASE_URL", &url));
    let server = app.serve(&[("PIPROBE_WORKERS", "0")]).await;
    assert_eq!(server.verdict("a-library", "1.0.0").await, "not_applicable");

    let as_worker = Store::open(&url).await.unwrap();
    let open_to_workers = ["pi_versions", "probe_workers", "seaql_migrations"];
    let tables = crate::backup::row_counts(&app.database.open().await).await.into_keys();
    let closed = tables.filter(|table| !open_to_workers.contains(&table.as_str()));
    let forbidden = closed.flat_map(|table| [format!("SELECT * FROM {table}"), format!("DELETE FROM {table}")]);
    let writes = [
        "UPDATE reports SET verdict = 'ready'",
        "INSERT INTO changes DEFAULT VALUES",
        "UPDATE apalis.jobs SET job = ''",
        "DELETE FROM pi_versions",
    ];
    for statement in forbidden.chain(writes.map(String::from)) {
        let error = as_worker.db().execute_unprepared(&statement).await.unwrap_err();
        assert!(error.to_string().contains("permission denied"), "{statement}: {error}");
    }
    let (code, _, stderr) = finish(app.command(&["serve"]).env("PIPROBE_DATABASE_URL", &url)).await;
    assert!(code == 2 && stderr.contains("can only run `piprobe worker`"), "{stderr}");
}

#[tokio::test]
async fn a_worker_whose_control_run_fails_takes_no_jobs() {
    let app = App::new(Database::sqlite());
    app.npm.publish(Package::library("a-library", "1.0.0"));
    app.run(&["add", "a-library"]).await;
    // A Pi release that installs and then does not work.
    let broken_pi = Package::library(piprobe_npm::PI_PACKAGE, "0.0.1").set("bin", serde_json::json!({"pi": "cli.js"}));
    app.npm.publish(broken_pi.file("cli.js", "process.exit(1);"));
    let server = app.serve(&[("PIPROBE_PI_VERSIONS", "0.0.1")]).await;
    let line = server.process.wait_for_log("Not taking probe jobs").await;
    assert!(line["message"].as_str().unwrap().contains("even without a package"), "{line}");
    eventually("the status", async || {
        server.text("/metrics").await.contains("piprobe_workers_stopped 1").then_some(())
    })
    .await;
    let probe = only_probe(&app.database.open().await).await;
    assert_eq!((probe.starts, probe.attempts), (0, 0));
}
