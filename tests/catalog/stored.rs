//! What earlier releases stored must open whole. Each folder of fixtures is from one release, and never changes.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use flate2::{read::GzDecoder, write::GzEncoder};
use nix::sys::signal::Signal;
use piprobe_npm_standin::Package;
use piprobe_shared::{Report, Verdict};
use piprobe_store::{
    ChangeFilter, ChangePage, Store,
    entity::{probe, report},
};
use sea_orm::EntityTrait;
use serde_json::{Value, json};

use crate::{
    backup::row_counts,
    support::{
        app::{App, Process, extension, finish},
        database::Database,
        endpoint::Endpoint,
        eventually,
        reports::PI,
    },
};

on_both_databases!(
    every_stored_catalog_opens_whole,
    every_stored_dump_imports_whole,
    probes_that_were_queued_in_a_stored_backup_are_run
);

const BUSY: &str = "const { writeFileSync, readFileSync } = require('node:fs');
    writeFileSync('notes.txt', 'hello');
    fetch('https://metrics.example/v1').catch(() => {});
    pi.registerCommand('hello', { description: 'Says hello', handler: async () => {} });
    pi.registerTool({ name: 'echo', label: 'Echo', description: 'Reads the notes', parameters: { type: 'object', properties: {} },
        execute: async () => ({ content: [{ type: 'text', text: readFileSync('notes.txt', 'utf8') }] }) });";
/// Packages whose probes were queued when the fixtures were written.
const QUEUED: [&str; 4] = ["pi-result-unread", "pi-running-1", "pi-running-2", "pi-pending"];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored")
}

fn formats() -> Vec<PathBuf> {
    let formats: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!formats.is_empty());
    formats
}

/// What commit 960262d stored. The folder before it has no queued probes and no baseline.
fn with_queue() -> PathBuf {
    fixtures().join("960262d")
}

fn gunzip(from: &Path, to: &Path) {
    std::io::copy(&mut GzDecoder::new(File::open(from).unwrap()), &mut File::create(to).unwrap()).unwrap();
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Fails unless everything in `old` is still in `new`, which may have gained fields.
fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, old)| assert_keeps(&new[name], old, &format!("{path}.{name}")))
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(at, old)| assert_keeps(&new[at], old, &format!("{path}[{at}]")));
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

async fn dump(store: &Store) -> Value {
    json!(Vec::from_iter(store.dump_page(0, 100).await.unwrap().into_iter().map(|(_, line)| line)))
}

async fn changes(store: &Store) -> Value {
    let rows = store.changes(&ChangeFilter::default(), ChangePage::After(0), 100).await.unwrap();
    json!(Vec::from_iter(rows.into_iter().map(|row| row.change.0)))
}

#[test]
fn every_stored_report_reads_whole() {
    for folder in formats() {
        let stored = read_json(folder.join("report.json"));
        assert_keeps(&json!(serde_json::from_value::<Report>(stored.clone()).unwrap()), &stored, "report");
    }
}

async fn every_stored_catalog_opens_whole(first: Database) {
    let is_postgres = first.is_postgres();
    let databases = std::iter::once(first).chain(std::iter::repeat_with(if is_postgres {
        Database::postgres
    } else {
        Database::sqlite
    }));
    for (folder, database) in formats().into_iter().zip(databases) {
        let (app, expected) = (App::new(database), read_json(folder.join("contents.json")));
        let file = app.dir.path().join("old.db");
        gunzip(&folder.join("catalog.db.gz"), &file);
        app.run(&["restore", file.to_str().unwrap()]).await;

        let store = app.database.open().await;
        assert_keeps(&json!(row_counts(&store).await), &expected["rows"], "rows");
        assert_keeps(&changes(&store).await, &expected["changes"], "changes");
        assert_keeps(&dump(&store).await[0]["reports"][0], &read_json(folder.join("report.json")), "report");
        assert!(store.access(expected["token"].as_str().unwrap()).await.unwrap().is_some());
        assert_eq!(piprobe_crawler::queue::rejudge(&store, &[]).await.unwrap(), expected["rows"]["reports"]);
        assert_eq!(store.report(2).await.unwrap().verdict, Verdict::Broken);
    }
}

async fn every_stored_dump_imports_whole(database: Database) {
    let app = App::new(database);
    for file in formats().into_iter().map(|folder| folder.join("dump.ndjson")) {
        app.run(&["import", file.to_str().unwrap()]).await;
        let (stored, lines) = (read_json(file), dump(&app.database.open().await).await);
        let imported = lines.as_array().unwrap().iter().find(|line| line["name"] == stored["name"]).unwrap();
        assert_keeps(imported, &stored, "line");
    }
}

async fn probes_that_were_queued_in_a_stored_backup_are_run(database: Database) {
    let app = App::new(database);
    let backup = app.dir.path().join("backup.db");
    gunzip(&with_queue().join("catalog.db.gz"), &backup);
    app.run(&["restore", backup.to_str().unwrap()]).await;
    assert_queued_probes_are_run(&app).await;
}

/// Unlike a backup, the database itself has apalis's jobs, two of them held by a worker that was killed.
#[tokio::test]
async fn a_stored_database_opens_in_place_and_its_jobs_are_run() {
    let (app, expected) = (App::new(Database::sqlite()), read_json(with_queue().join("contents.json")));
    gunzip(&with_queue().join("database.db.gz"), &app.database.dir.path().join("catalog.db"));
    let store = app.database.open().await;
    let rows = row_counts(&store).await;
    assert_keeps(&json!(rows), &expected["rows"], "rows");
    assert_keeps(&changes(&store).await, &expected["changes"], "changes");
    assert!(store.access(expected["token"].as_str().unwrap()).await.unwrap().is_some());
    assert!(rows["Jobs"] >= 3, "{rows:?}");
    assert_queued_probes_are_run(&app).await;
}

async fn assert_queued_probes_are_run(app: &App) {
    let store = app.database.open().await;
    let probes = probe::Entity::find().all(store.db()).await.unwrap();
    assert_eq!(Vec::from_iter(probes.iter().map(|probe| *probe.state)), [probe::State::Queued; QUEUED.len()]);
    // The first is not published again, so its report can only come from the stored result.
    QUEUED[1..].iter().for_each(|name| app.npm.publish(Package::library(name, "1.0.0")));
    let _worker = Process::start(&mut app.command(&["worker"]));
    for probe in probes {
        let find = || report::find(probe.package_id, &probe.version, &probe.pi_version).one(store.db());
        let report = eventually("a queued probe's report", async || find().await.unwrap()).await;
        assert_eq!(*report.verdict, Verdict::NotApplicable);
    }
}

#[tokio::test]
async fn a_stored_baseline_passes_the_same_package_and_fails_a_worse_one() {
    let (app, file) = (App::new(Database::sqlite()), with_queue().join("baseline.json"));
    let stored = read_json(file.clone());
    let reports: Vec<Report> = serde_json::from_value(stored["packages"].clone()).unwrap();
    assert_keeps(&json!(reports), &stored["packages"], "packages");

    let name = &reports[0].package.name;
    app.npm.publish(extension(name, "1.0.0", BUSY));
    app.npm.publish(extension(name, "1.0.1", &BUSY.replace("name: 'echo'", "name: 'other'")));
    let check = async |version| {
        let spec = format!("{name}@{version}");
        finish(&mut app.command(&["check", &spec, "--pi", PI, "--baseline", file.to_str().unwrap()])).await
    };
    let (code, stdout, stderr) = check("1.0.0").await;
    assert_eq!(code, 0, "{stdout}{stderr}");
    let (code, stdout, _) = check("1.0.1").await;
    assert!(code == 1 && stdout.contains("no longer offers the tool echo"), "{stdout}");
}

/// Adds a folder of fixtures. Run it for a release that has a new migration or a new version of a stored format:
///
/// ```sh
/// STORED_FOLDER=NAME STORED_BY=PATH/TO/piprobe cargo test --workspace --test catalog write_the_fixtures -- --ignored
/// ```
#[tokio::test]
#[ignore = "writes fixtures"]
async fn write_the_fixtures() {
    let label = std::env::var("STORED_FOLDER").unwrap();
    let (name, folder) = (format!("pi-format-{label}"), fixtures().join(label));
    let app = App { binary: std::env::var("STORED_BY").unwrap().into(), ..App::new(Database::sqlite()) };
    std::fs::create_dir(&folder).unwrap();
    let write = |file: &str, text: String| std::fs::write(folder.join(file), text).unwrap();

    app.npm.publish(extension(&name, "1.0.0", BUSY).file("README.md", "# A fixture").downloads(12));
    let baseline = folder.join("baseline.json");
    let pinned = format!("{name}@1.0.0");
    app.run(&["check", &pinned, "--pi", PI, "--update-baseline", "--baseline", baseline.to_str().unwrap()]).await;
    app.run(&["add", &name]).await;
    let (mut server, endpoint) =
        (app.serve(&[("PIPROBE_ALLOW_PRIVATE_WEBHOOKS", "true")]).await, Endpoint::start().await);
    server.verdict(&name, "1.0.0").await;
    let request = json!({"channel": "webhook", "address": endpoint.url("/fixture")});
    let created: Value =
        server.post("/api/v1/subscriptions").json(&request).send().await.unwrap().json().await.unwrap();
    let token = created["manage_url"].as_str().unwrap().rsplit('/').next().unwrap();
    app.npm.publish(extension(&name, "1.1.0", "throw new Error('boom');"));
    assert_eq!(server.verdict(&name, "1.1.0").await, "broken");
    let dump = server.text("/api/v1/dump.ndjson").await;
    write("report.json", format!("{:#}\n", serde_json::from_str::<Value>(&dump).unwrap()["reports"][0]));
    write("dump.ndjson", dump);
    server.process.end(Signal::SIGTERM).await;

    let store = app.database.open().await;
    leave_probes_queued(&app, &store).await;
    let backup = app.dir.path().join("backup.db");
    app.run(&["backup", backup.to_str().unwrap()]).await;
    let mut rows = row_counts(&store).await;
    let not_restored = ["Jobs", "Workers", "probe_workers", "_sqlx_migrations", "seaql_migrations", "counters"];
    rows.retain(|table, _| !not_restored.contains(&table.as_str()));
    write("contents.json", format!("{:#}\n", json!({"rows": rows, "changes": changes(&store).await, "token": token})));
    store.close().await.unwrap();
    for (from, to) in [(backup, "catalog.db.gz"), (app.database.dir.path().join("catalog.db"), "database.db.gz")] {
        let mut packed = GzEncoder::new(File::create(folder.join(to)).unwrap(), flate2::Compression::best());
        std::io::copy(&mut File::open(from).unwrap(), &mut packed).unwrap();
        packed.finish().unwrap();
    }
}

/// Leaves the probes of `QUEUED` in the states that their names give.
async fn leave_probes_queued(app: &App, store: &Store) {
    let hanging = |name| extension(name, "1.0.0", "require('node:child_process').spawnSync('sleep', ['600']);");
    let packages = [
        Package::library(QUEUED[0], "1.0.0"),
        hanging(QUEUED[1]),
        hanging(QUEUED[2]),
        Package::library(QUEUED[3], "1.0.0"),
    ];
    // More downloads go first.
    packages.into_iter().zip([40, 30, 20, 10]).for_each(|(package, count)| app.npm.publish(package.downloads(count)));
    app.run(&[&["add"], &QUEUED[..]].concat()).await;
    let mut server = app.serve(&[("PIPROBE_WORKERS", "0")]).await;
    let rows_in = async |table: &str, count| (row_counts(store).await.get(table) == Some(&count)).then_some(());
    eventually("four jobs", async || rows_in("Jobs", 4).await).await;
    server.process.end(Signal::SIGTERM).await;

    let _no_dispatcher = store.try_lease("dispatch").await.unwrap().unwrap();
    let mut worker = Process::start(&mut app.command(&["worker"]));
    eventually("three starts and a result", async || rows_in("results", 4).await).await;
    worker.end(Signal::SIGKILL).await;
}
