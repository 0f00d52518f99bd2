//! The feed, the form and the secret links, as a visitor uses them.

use piprobe_shared::{
    Report,
    Verdict::{Broken, Ready},
};
use reqwest::{Method, header};
use serde_json::{Value, json};

use crate::support::{
    app::{App, Server},
    catalog::Catalog,
    database::Database,
    endpoint::Endpoint,
    eventually,
    reports::report,
    smtp::{Smtp, secret_link},
};

async fn site(env: &[(&str, &str)]) -> (App, Server) {
    let app = App::new(Database::sqlite());
    let server = app.serve(&[&[("PIPROBE_WORKERS", "0")], env].concat()).await;
    (app, server)
}

async fn subscribe(server: &Server, request: Value) -> (u16, Value) {
    let response = server.post("/api/v1/subscriptions").json(&request).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn the_feed_is_valid_whatever_a_package_says_and_answers_conditional_requests() {
    let catalog = Catalog::new(Database::sqlite()).await;
    catalog.publish(report("pi-a", "1.0.0", Ready)).await;
    catalog.publish(report("pi-b", "1.0.0", Ready)).await;
    catalog
        .publish(Report { summary: "]]><script>x</script>&\0\u{ffff}".into(), ..report("pi-a", "2.0.0", Broken) })
        .await;
    let app = App::new(catalog.database);
    app.npm.inject(piprobe_npm_standin::Fault::Status(503));
    let server = app.serve(&[("PIPROBE_WORKERS", "0")]).await;
    let entries = async |query: &str| {
        feed_rs::parser::parse(server.text(&format!("/feeds/changes.atom{query}")).await.as_bytes()).unwrap().entries
    };
    let (all, of_a) = (entries("").await, entries("?package=npm:pi-a@1.0.0").await);
    assert_eq!((all.len(), of_a.len(), entries("?use_case=mcp").await.len()), (3, 2, 0));
    assert_eq!(all[0].id, of_a[0].id);
    let body = all[0].content.as_ref().unwrap().body.as_ref().unwrap();
    assert!(body.starts_with("<p>]]&gt;&lt;script&gt;x&lt;/script&gt;&amp;\\u{0}\u{fffd}</p>"), "{body}");

    for (given, asked) in [(header::ETAG, header::IF_NONE_MATCH), (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE)] {
        eventually("a 304", async || {
            let known = server.get("/feeds/changes.atom").await.headers()[&given].clone();
            let again = server.request(Method::GET, "/feeds/changes.atom").header(&asked, known).send().await.unwrap();
            (again.status() == 304).then_some(())
        })
        .await;
    }
    let page = server.json("/api/v1/changes?limit=2").await;
    let rest = server.json(&format!("/api/v1/changes?cursor={}", page["next_cursor"].as_str().unwrap())).await;
    assert_eq!([&page["items"][1]["package"], &rest["items"][0]["to_version"]], ["pi-b", "2.0.0"]);
    assert_eq!(server.json("/api/v1/changes?cursor=3").await, json!({"items": [], "next_cursor": null}));
    assert_eq!(server.get("/api/v1/changes?cursor=x").await.status(), 400);
}

#[tokio::test]
async fn by_default_there_is_no_e_mail_and_no_private_endpoint() {
    let ((_app, server), endpoint) = (site(&[]).await, Endpoint::start().await);
    let form = server.text("/subscribe?package=pi-typo").await;
    assert!(form.contains("Webhook") && form.contains("Atom") && !form.contains("E-mail"));
    assert!(form.contains("Not in the catalog: pi-typo"));
    assert_eq!(subscribe(&server, json!({"channel": "email", "address": "ann@people.example"})).await.0, 409);
    let cases = [
        (json!({"channel": "webhook", "address": endpoint.url("/")}), "public addresses only"),
        (json!({"channel": "webhook", "address": endpoint.url("/"), "package": "pi-a"}), "unknown field `package`"),
        (json!({"channel": "webhook", "address": endpoint.url("/"), "packages": ["a b"]}), "not an npm package name"),
    ];
    for (request, cause) in cases {
        let (status, problem) = subscribe(&server, request).await;
        assert!(status == 400 && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert!(endpoint.all().is_empty());
}

#[tokio::test]
async fn a_webhook_is_tested_and_deleted_by_its_link_and_shown_nowhere() {
    let ((app, server), endpoint) =
        (site(&[("PIPROBE_ALLOW_PRIVATE_WEBHOOKS", "true")]).await, Endpoint::start().await);
    let (status, receipt) =
        subscribe(&server, json!({"channel": "webhook", "address": endpoint.url("/private-path"), "use_case": "mcp"}))
            .await;
    assert_eq!(status, 202);
    let (link, secret) = (receipt["manage_url"].as_str().unwrap(), receipt["secret"].as_str().unwrap());
    let token = link.rsplit('/').next().unwrap();
    let api = format!("/api/v1/subscriptions/{token}");
    eventually("confirmation", async || (server.json(&api).await["state"] == "active").then_some(())).await;

    server.post(link).form(&[("action", "test")]).send().await.unwrap().error_for_status().unwrap();
    let test = endpoint.wait("/private-path", 1).await.remove(0);
    test.verify(secret);
    assert_eq!(test.json()["type"], "subscription.test");
    eventually("the log", async || server.text(link).await.contains("HTTP 204 No Content").then_some(())).await;
    for path in [link, &api, "/status", "/api/v1/status", "/metrics", "/api/v1/dump.ndjson"] {
        let text = server.text(path).await;
        assert!(!text.contains("private-path") && !text.contains(secret), "{path}");
    }
    let backup = app.dir.path().join("backup.db");
    app.run(&["backup", backup.to_str().unwrap()]).await;
    let stored = String::from_utf8_lossy(&std::fs::read(backup).unwrap()).into_owned();
    assert!(stored.contains("private-path") && !stored.contains(token), "only the token's hash is stored");

    assert_eq!(server.request(Method::DELETE, &api).send().await.unwrap().status(), 204);
    assert_eq!(server.get(link).await.status(), 404);
}

#[tokio::test]
async fn opening_a_mailed_link_changes_nothing_and_one_click_unsubscribes() {
    let smtp = Smtp::start().await;
    let (_app, server) = site(&[("PIPROBE_SMTP_URL", &smtp.url), ("PIPROBE_MAIL_FROM", "news@catalog.example")]).await;
    let submit = async || {
        let form = [("channel", "email"), ("address", " ann@people.example "), ("package", "pi-a")];
        let response =
            server.post("/subscribe").header(header::HOST, "forged.example").form(&form).send().await.unwrap();
        (response.status(), response.text().await.unwrap())
    };
    let answer = submit().await;
    let mail = smtp.wait("ann@people.example", 1).await.remove(0);
    let link = secret_link(&mail.body_text(0).unwrap());
    assert!(link.starts_with(&server.url), "{link}");
    let (api, unsubscribe) = (link.replace("/subscriptions/", "/api/v1/subscriptions/"), format!("{link}/unsubscribe"));
    for opened in [&link, &unsubscribe, &format!("{link}?action=confirm")] {
        assert_eq!(server.get(opened).await.status(), 200);
    }
    assert_eq!(server.json(&api).await["state"], "unconfirmed");
    for form in [&[("action", "confirm")][..], &[("action", "save"), ("daily", "true")]] {
        server.post(&link).form(form).send().await.unwrap().error_for_status().unwrap();
    }
    let saved = server.json(&api).await;
    assert_eq!((saved["state"].as_str(), saved["daily"].as_bool()), (Some("active"), Some(true)));

    let one_click = server.post(&unsubscribe).form(&[("List-Unsubscribe", "One-Click")]);
    for _ in 0..10 {
        assert!(submit().await == answer, "the answer tells nothing about the address");
    }
    assert_eq!(one_click.send().await.unwrap().status(), 200);
    assert_eq!(server.get(&link).await.status(), 404);
    let statuses = futures::future::join_all((0..30).map(|_| submit())).await;
    assert!(statuses.iter().any(|(status, _)| *status == 429));
    assert_eq!(smtp.wait("ann@people.example", 4).await.len(), 4, "the first, and three that went unanswered");
}
