//! From a release on the registry, through the real Pi, to the people who follow it.

use nix::sys::signal::Signal;
use piprobe_npm_standin::Package;
use serde_json::{Value, json};

use crate::support::{
    app::{App, Server, extension, skill},
    database::Database,
    endpoint::Endpoint,
    eventually,
    smtp::{Smtp, secret_link},
};

on_both_databases!(a_bad_release_is_one_event_on_all_three_routes);

async fn subscribe(server: &Server, channel: &str, address: &str) -> Value {
    let request = json!({"channel": channel, "address": address, "packages": ["pi-demo"]});
    server
        .post("/api/v1/subscriptions")
        .json(&request)
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap()
        .json()
        .await
        .unwrap()
}

async fn a_bad_release_is_one_event_on_all_three_routes(database: Database) {
    let (app, endpoint, smtp) = (App::new(database), Endpoint::start().await, Smtp::start().await);
    let env = [
        ("PIPROBE_SMTP_URL", smtp.url.as_str()),
        ("PIPROBE_MAIL_FROM", "news@catalog.example"),
        ("PIPROBE_ALLOW_PRIVATE_WEBHOOKS", "true"),
        ("PIPROBE_LOG", "debug"),
    ];
    app.npm.publish(skill("pi-demo", "1.0.0"));
    app.run(&["add", "pi-demo"]).await;
    let mut server = app.serve(&env).await;
    assert_eq!(server.verdict("pi-demo", "1.0.0").await, "ready");
    let cursor = server.json("/api/v1/changes").await["next_cursor"].as_str().unwrap().to_owned();

    let receipt = subscribe(&server, "webhook", &endpoint.url("/hang-once")).await;
    subscribe(&server, "email", "ann@people.example").await;
    let link = secret_link(&smtp.wait("ann@people.example", 1).await[0].body_text(0).unwrap());
    server.post(&link).form(&[("action", "confirm")]).send().await.unwrap().error_for_status().unwrap();
    let manage_url = receipt["manage_url"].as_str().unwrap();
    eventually("the webhook's confirmation", async || server.text(manage_url).await.contains("Active").then_some(()))
        .await;

    app.npm.publish(extension("pi-demo", "1.1.0", "throw new Error('boom');"));
    let mails = smtp.wait("ann@people.example", 2).await;
    assert_eq!(mails[1].subject(), Some("pi-demo 1.1.0 went from Ready to Broken"));
    assert!(mails[1].body_text(0).unwrap().contains("Caused by a package release (1.0.0 to 1.1.0)."));

    // The endpoint has not answered yet, so this kill falls between the verdict and its delivery.
    endpoint.wait("/hang-once", 1).await;
    server.process.end(Signal::SIGKILL).await;
    let log = server.process.log();
    for secret in ["ann@", "hang-once", receipt["secret"].as_str().unwrap(), link.rsplit('/').next().unwrap()] {
        assert!(!log.contains(secret), "the log holds {secret}");
    }
    let server = app.serve(&env).await;
    let hooks = endpoint.wait("/hang-once", 2).await;
    hooks[1].verify(receipt["secret"].as_str().unwrap());
    assert_eq!(hooks[0].id(), hooks[1].id());

    let changes = server.json(&format!("/api/v1/changes?cursor={cursor}")).await;
    let [change] = &changes["items"].as_array().unwrap()[..] else { panic!("{changes}") };
    let facts =
        ["kind", "cause", "from", "to", "from_version", "to_version"].map(|field| change[field].as_str().unwrap());
    assert_eq!(facts, ["verdict_changed", "package_release", "ready", "broken", "1.0.0", "1.1.0"]);
    assert_eq!(&hooks[1].json()["data"], change);

    let feed = server.text("/feeds/changes.atom?package=pi-demo&regressions_only=true").await;
    let [entry] = &feed_rs::parser::parse(feed.as_bytes()).unwrap().entries[..] else { panic!("{feed}") };
    assert_eq!(entry.title.as_ref().unwrap().content, change["title"]);
    assert!(entry.categories.iter().any(|category| category.term == "package_release"));
    assert!(smtp.inbox("ann@people.example")[1..].iter().all(|mail| mail.message_id() == mails[1].message_id()));
}

#[tokio::test]
async fn a_dependency_that_moves_is_noticed_and_named_as_the_cause() {
    let app = App::new(Database::sqlite());
    let helper = |version, code: &str| Package::library("helper", version).set("main", "main.js").file("main.js", code);
    app.npm.publish(helper("1.0.0", ""));
    app.npm.publish(
        Package::new("pi-demo", "1.0.0")
            .dependency("helper", "^1")
            .file("index.ts", "import 'helper'; export default function () {}"),
    );
    app.run(&["add", "pi-demo"]).await;
    let server = app.serve(&[("PIPROBE_DEPENDENCY_SCHEDULE", "*/2 * * * * *")]).await;
    assert_ne!(server.verdict("pi-demo", "1.0.0").await, "broken");
    let resolutions = || app.npm.requests().iter().filter(|request| request.path.ends_with("/helper")).count();
    let before = resolutions();
    eventually("two rechecks", async || (resolutions() >= before + 2).then_some(())).await;
    assert_eq!(server.process.log().matches("Probed pi-demo").count(), 1, "an unchanged tree costs no probe");

    app.npm.publish(helper("1.1.0", "throw new Error('boom');"));
    let change = eventually("the change", async || {
        server.json("/api/v1/changes?regressions_only=true").await["items"].get(0).cloned()
    })
    .await;
    assert_eq!([&change["cause"], &change["to"], &change["to_version"]], ["dependency", "broken", "1.0.0"]);
}

#[tokio::test]
async fn a_mirror_loads_the_dump_and_probes_nothing() {
    let (origin, mirror) = (App::new(Database::sqlite()), App::new(Database::sqlite()));
    origin.npm.publish(skill("@acme/pi-demo", "1.0.0").file("README.md", "# From the tarball"));
    origin.run(&["add", "@acme/pi-demo"]).await;
    let server = origin.serve(&[]).await;
    server.verdict("@acme/pi-demo", "1.0.0").await;
    let dump = mirror.dir.path().join("dump.ndjson");
    std::fs::write(&dump, server.text("/api/v1/dump.ndjson").await).unwrap();

    assert_eq!(mirror.run(&["import", dump.to_str().unwrap()]).await, "Read 1 line: 1 package and 1 report were new\n");
    mirror.npm.publish(skill("@acme/pi-demo", "1.0.0"));
    assert!(mirror.run(&["crawl"]).await.ends_with("0 probes queued.\n"));
    let (copy, path) = (mirror.serve(&[("PIPROBE_WORKERS", "0")]).await, "/api/v1/packages/@acme/pi-demo");
    assert_eq!(copy.json(path).await["report"], server.json(path).await["report"]);
    assert!(copy.text("/package/@acme/pi-demo").await.contains("From the tarball"));
}
