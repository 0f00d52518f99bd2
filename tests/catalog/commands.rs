//! The catalog's commands, with good input and bad.

use piprobe_npm_standin::{Fault, Package};

use crate::support::{
    app::{App, finish, skill},
    database::Database,
    eventually, free_port,
};

fn app() -> App {
    App::new(Database::sqlite())
}

#[tokio::test]
async fn add_names_each_mistake_and_carries_on() {
    let app = app();
    for version in ["1.0.0", "1.2.0", "2.0.0"] {
        app.npm.publish(skill("pi-a", version));
    }
    let (code, stdout, stderr) =
        finish(&mut app.command(&["add", "pi-typo", "npm:pi-a@^1", "pi-a@3.0.0", "pi-a"])).await;
    assert_eq!(
        stdout,
        "Tracking pi-a@1.2.0: queued for a probe on Pi 1.11.0\nTracking pi-a@2.0.0: queued for a probe on Pi 1.11.0\n"
    );
    assert_eq!(
        stderr,
        "error: pi-typo was not found in this registry; check the spelling\nerror: pi-a has no version 3.0.0; the latest is 2.0.0\n"
    );
    assert_eq!(code, 2);
    assert!(app.run(&["crawl"]).await.ends_with("2 probes queued.\n"));
    assert!(app.npm.requests().iter().all(|request| !request.path.ends_with(".tgz")), "neither command probes");
}

#[tokio::test]
async fn an_unreachable_registry_is_named_and_the_package_is_fetched_later() {
    let (app, nowhere) = (app(), format!("127.0.0.1:{}", free_port()));
    app.npm.publish(skill("pi-a", "1.0.0"));
    for args in [&["add", "pi-a"][..], &["crawl"]] {
        let (code, stdout, stderr) =
            finish(app.command(args).env("PIPROBE_REGISTRY_URL", format!("http://{nowhere}/"))).await;
        assert!(code == 2 && format!("{stdout}{stderr}").contains(&nowhere), "{stdout}{stderr}");
    }
    assert!(app.run(&["crawl"]).await.ends_with("1 probe queued.\n"));
}

#[tokio::test]
async fn a_wrong_setting_stops_serve_with_one_line_that_names_it() {
    let (app, taken) = (app(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, not_a_database) = (taken.local_addr().unwrap().to_string(), app.dir.path().join("notes.txt"));
    std::fs::write(&not_a_database, "my notes, which are long enough to be read as a header").unwrap();
    let cases = [
        ("PIPROBE_LISTEN", address.clone(), format!("cannot listen on {address}")),
        ("PIPROBE_DATABASE_URL", "mysql://u:hunter2@db/x".into(), "must start with sqlite: or postgres://".into()),
        (
            "PIPROBE_DATABASE_URL",
            format!("postgres://u:hunter2@127.0.0.1:{}/x", free_port()),
            "Connection refused".into(),
        ),
        ("PIPROBE_DATABASE_URL", "postgres://u:hunter2@host:port/x".into(), "the database URL".into()),
        ("PIPROBE_DATABASE_URL", format!("sqlite:{}", not_a_database.display()), "not a database".into()),
        ("PIPROBE_SMTP_URL", "smtp://u:hunter2@127.0.0.1".into(), "needs PIPROBE_MAIL_FROM".into()),
        ("PIPROBE_LOG", "loud".into(), "PIPROBE_LOG must be".into()),
    ];
    for (variable, value, cause) in cases {
        let (code, _, stderr) = finish(app.command(&["serve"]).env(variable, value)).await;
        assert!(
            code == 2 && stderr.contains(&cause) && stderr.lines().count() == 1 && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
    assert!(std::fs::read_to_string(not_a_database).unwrap().starts_with("my notes"));
}

#[tokio::test]
async fn a_first_start_that_is_serving_pages_while_it_makes_its_tables_has_no_errors() {
    let app = app();
    app.npm.publish(Package::new("pi-a", "1.0.0").set("os", ["darwin"]));
    let env = [("PIPROBE_DISCOVER", "true")];
    let (first, second) = tokio::join!(app.serve(&env), app.serve(&env));
    for server in [first, second] {
        assert_eq!(server.verdict("pi-a", "1.0.0").await, "not_applicable");
        assert!(!server.process.log().contains("Background work stopped"));
    }
}

#[tokio::test]
async fn without_a_sandbox_serve_shows_the_fix_and_worker_refuses() {
    let app = app();
    app.npm.publish(skill("pi-a", "1.0.0"));
    app.run(&["add", "pi-a"]).await;
    let server = app.serve(&[("PATH", "")]).await;
    eventually("the fix", async || server.text("/").await.contains("bubblewrap").then_some(())).await;
    assert_eq!(server.json("/api/v1/packages/pi-a").await["verdict"], "pending");
    let (code, _, stderr) = finish(app.command(&["worker"]).env("PATH", "")).await;
    assert!(code == 2 && stderr.contains("bubblewrap"), "{stderr}");
}

#[tokio::test]
async fn our_failures_are_no_verdicts_and_hold_up_no_other_package() {
    let app = app();
    // The cache is shared, so each run needs tarballs that it has not seen.
    let unseen = |name| skill(name, "1.0.0").file("run", app.dir.path().to_str().unwrap());
    for name in ["pi-corrupt", "pi-outage", "pi-good"] {
        app.npm.publish(unseen(name));
    }
    app.npm.corrupt_tarball("pi-corrupt", "1.0.0");
    app.npm.inject(Fault::Status(503).on("pi-outage-1.0.0.tgz"));
    app.run(&["add", "pi-corrupt", "pi-outage", "pi-good"]).await;
    let server = app.serve(&[]).await;
    assert_eq!(server.verdict("pi-good", "1.0.0").await, "ready");
    for name in ["pi-corrupt", "pi-outage"] {
        server.process.wait_for_log(&format!("Could not probe {name}")).await;
        let item = server.json(&format!("/api/v1/packages/{name}")).await;
        assert_eq!((item["verdict"].as_str(), item["report"].is_null()), (Some("pending"), true));
    }
    app.npm.clear_faults();
    assert_eq!(server.verdict("pi-outage", "1.0.0").await, "ready");
}

#[tokio::test]
async fn the_operator_can_reprobe_rejudge_and_hide() {
    let app = app();
    app.npm.publish(Package::library("a-library", "1.0.0"));
    app.run(&["add", "a-library"]).await;
    let server = app.serve(&[]).await;
    assert_eq!(server.verdict("a-library", "1.0.0").await, "not_applicable");
    let probed_at = async || server.json("/api/v1/packages/a-library").await["report"]["probe"]["probed_at"].clone();
    let first = probed_at().await;
    assert_eq!(app.run(&["rejudge"]).await, "Re-judged 1 report\n");
    assert_eq!(probed_at().await, first);
    assert_eq!(app.run(&["reprobe", "a-library"]).await, "Queued 1 package on Pi 1.11.0\n");
    eventually("a new probe", async || (probed_at().await != first).then_some(())).await;

    for (args, status, changes) in [(&["hide", "a-library"][..], 404, 0), (&["hide", "--undo", "a-library"], 200, 1)] {
        app.run(args).await;
        eventually("the page", async || {
            (server.get("/api/v1/packages/a-library").await.status() == status).then_some(())
        })
        .await;
        assert_eq!(server.json("/api/v1/changes").await["items"].as_array().unwrap().len(), changes);
    }
    let (code, _, stderr) = finish(&mut app.command(&["hide", "pi-typo"])).await;
    assert_eq!((code, stderr.as_str()), (2, "error: pi-typo is not in the catalog\n"));
}
