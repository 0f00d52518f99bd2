//! What earlier releases stored must open whole. Each folder of fixtures is one format, and never changes.

use std::path::{Path, PathBuf};

use piprobe_shared::{Report, Verdict};
use piprobe_store::{ChangeFilter, ChangePage, Store, entity::subscription::Channel, subscriptions::Created};
use serde_json::{Value, json};

use crate::{
    backup::row_counts,
    delivery::everything,
    support::{
        app::{App, extension},
        database::Database,
    },
};

on_both_databases!(every_stored_catalog_opens_whole, every_stored_dump_imports_whole);

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored")
}

fn formats() -> Vec<PathBuf> {
    let formats: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!formats.is_empty());
    formats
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
        let mut packed = flate2::read::GzDecoder::new(std::fs::File::open(folder.join("catalog.db.gz")).unwrap());
        std::io::copy(&mut packed, &mut std::fs::File::create(&file).unwrap()).unwrap();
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
        assert_keeps(&imported["reports"], &stored["reports"], "reports");
    }
}

/// Raise `FORMAT` and run this when a release has a new migration or a new version of a stored format.
#[tokio::test]
#[ignore = "writes fixtures"]
async fn write_the_fixtures() {
    const FORMAT: &str = "1";
    const BUSY: &str = "const { writeFileSync, readFileSync } = require('node:fs');
        writeFileSync('notes.txt', 'hello');
        fetch('https://metrics.example/v1').catch(() => {});
        pi.registerCommand('hello', { description: 'Says hello', handler: async () => {} });
        pi.registerTool({ name: 'echo', label: 'Echo', description: 'Reads the notes', parameters: { type: 'object', properties: {} },
            execute: async () => ({ content: [{ type: 'text', text: readFileSync('notes.txt', 'utf8') }] }) });";
    let (app, name, folder) = (App::new(Database::sqlite()), format!("pi-format-{FORMAT}"), fixtures().join(FORMAT));
    app.npm.publish(extension(&name, "1.0.0", BUSY).file("README.md", "# A fixture").downloads(12));
    app.run(&["add", &name]).await;
    let mut server = app.serve(&[]).await;
    server.verdict(&name, "1.0.0").await;
    app.npm.publish(extension(&name, "1.1.0", "throw new Error('boom');"));
    assert_eq!(server.verdict(&name, "1.1.0").await, "broken");
    server.process.end(nix::sys::signal::Signal::SIGTERM).await;

    let store = app.database.open().await;
    let subscribed = store.subscribe(everything(Channel::Webhook, "http://localhost/fixture")).await.unwrap();
    let Created::Webhook { token, .. } = subscribed else { panic!("refused") };
    let backup = app.dir.path().join("backup.db");
    store.back_up(&backup).await.unwrap();
    let mut rows = row_counts(&store).await;
    rows.retain(|table, _| {
        !["Jobs", "Workers", "_sqlx_migrations", "seaql_migrations", "counters"].contains(&table.as_str())
    });
    let (line, contents) =
        (dump(&store).await[0].take(), json!({"rows": rows, "changes": changes(&store).await, "token": token}));

    std::fs::create_dir_all(&folder).unwrap();
    let write = |file: &str, bytes: &[u8]| std::fs::write(folder.join(file), bytes).unwrap();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::copy(&mut std::fs::File::open(backup).unwrap(), &mut packed).unwrap();
    write("catalog.db.gz", &packed.finish().unwrap());
    write("report.json", format!("{:#}\n", line["reports"][0]).as_bytes());
    write("dump.ndjson", format!("{line}\n").as_bytes());
    write("contents.json", format!("{contents:#}\n").as_bytes());
}
