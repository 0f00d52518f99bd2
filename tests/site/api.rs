//! The JSON API.

use piprobe_store::{
    dump::DumpLine,
    entity::{package, probe},
};
use reqwest::{Method, StatusCode};
use sea_orm::EntityTrait;
use serde_json::{Value, json};

use crate::{
    samples::{self, FULL},
    site::{Catalog, expect, names, problem},
    support::database::Database,
};

on_both_databases!(lists_and_reports_agree, a_pinned_pair_is_queued_and_never_borrows_a_verdict, views_across_packages);

async fn lists_and_reports_agree(database: Database) {
    let catalog = Catalog::new(database, samples::catalog()).await;
    let site = catalog.serve().await;
    let list = site.json("/api/v1/packages?q=&use_case=&verdict=&sort=&limit=&cursor=").await;
    assert_eq!((&list["total"], &list["next_cursor"]), (&json!(6), &Value::Null));
    let item = &list["items"][1];
    insta::allow_duplicates! { insta::assert_json_snapshot!("item", item, {".published_at" => "[time]"}); }
    let unknown = &list["items"][5];
    assert_eq!((&unknown["monthly_downloads"], &unknown["verdict"]), (&Value::Null, &json!("pending")));

    for path in [FULL, "@acme%2Fpi-finder"] {
        let package = site.json(&format!("/api/v1/packages/{path}")).await;
        item.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&package[field], value, "{field}"));
        assert_eq!(package["report"]["effects"]["hosts"][0]["host"], "metrics.example");
        assert_eq!(package["install"]["pi_install"], "pi install npm:@acme/pi-finder@2.0.0");
        assert_eq!(package["clashes"], json!([{"name": "web_search", "total": 1, "packages": ["pi-lookup"]}]));
        assert_eq!(names(&package["alternatives"]), ["pi-lookup"]);
        assert_eq!(
            (&package["matrix"][1]["pi_version"], &package["matrix"][1]["verdict"]),
            (&json!("0.74.0"), &json!("broken"))
        );
        assert_eq!(package["downloads"][29]["monthly"], 20_000);
    }
}

async fn a_pinned_pair_is_queued_and_never_borrows_a_verdict(database: Database) {
    let catalog = Catalog::new(database, samples::catalog()).await;
    let site = catalog.serve().await;
    let at = |query: &str| format!("/api/v1/packages/{FULL}?{query}");
    assert_eq!(site.json(&at("version=1.0.0")).await["verdict"], "ready");
    assert_eq!(site.json(&at("pi=0.74.0")).await["verdict"], "broken");
    for query in ["version=1.1.0", "version=%5E1", "version=1.0.0&pi=0.74.0"] {
        let pending = site.json(&at(query)).await;
        assert_eq!(
            [&pending["verdict"], &pending["report"], &pending["probe_state"]],
            [&json!("pending"), &Value::Null, &json!("queued")]
        );
        assert_eq!(pending["tokens_added"], Value::Null);
    }
    let mut owed = probe::Entity::find().all(catalog.store.db()).await.unwrap();
    owed.sort_by_key(|probe| probe.id);
    let owed: Vec<_> =
        owed.iter().map(|probe| format!("{} {} {}", probe.version, probe.pi_version, *probe.reason)).collect();
    assert_eq!(owed, ["1.1.0 1.11.0 requested", "1.0.0 0.74.0 requested"]);
    assert_eq!(site.json("/api/v1/status").await["queue"]["requested"], 2);

    assert!(problem(site.get(&at("version=9.9.9")), StatusCode::NOT_FOUND).await.contains("9.9.9"));
    assert!(problem(site.get(&at("pi=0.0.1")), StatusCode::NOT_FOUND).await.contains("0.0.1"));
    problem(site.get(&at("pi=%00&version=%00")), StatusCode::NOT_FOUND).await;
}

async fn views_across_packages(database: Database) {
    let catalog = Catalog::new(database, samples::catalog()).await;
    let site = catalog.serve().await;
    let jobs = site.json("/api/v1/use-cases").await;
    assert_eq!(names(&jobs["items"][0]["picks"]), ["pi-lookup", FULL]);
    let ranking = site.json("/api/v1/use-cases/web-search").await;
    assert_eq!(names(&ranking["items"]), ["pi-lookup", FULL, "pi-crashy"]);
    assert_eq!(ranking["items"][2]["alternatives"], json!(["pi-lookup", FULL]));
    assert_eq!(names(&site.json("/api/v1/tools/web_search").await["items"]), [FULL, "pi-lookup"]);

    let release = site.json("/api/v1/pi-versions/1.11.0").await;
    assert_eq!((names(&release["broke"]), names(&release["fixed"])), (vec!["pi-crashy".into()], vec![FULL.into()]));
    assert_eq!(release["broke"][0]["summary"], "Pi crashes after the answer.");

    let diff = site.json(&format!("/api/v1/diffs/{FULL}?from=1.0.0")).await;
    assert!(
        diff["differences"]
            .as_array()
            .unwrap()
            .iter()
            .any(|found| found["message"] == "It now contacts metrics.example.")
    );
    assert_eq!(site.json(&format!("/api/v1/diffs/{FULL}")).await["differences"], Value::Null);
    let readme = site.json(&format!("/api/v1/readmes/{FULL}")).await;
    assert!(readme["html"].as_str().unwrap().contains("https://github.com/acme/pi-finder/blob/HEAD/docs/guide.md"));
    assert_eq!(site.json(&format!("/api/v1/history/{FULL}")).await["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_batch_keeps_its_order_and_names_what_is_missing() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let body = json!({"packages": ["pi-lookup", "npm:@acme/pi-finder@1.0.0", "pi-absent", "not a name"]});
    let posted: Value = expect(site.post("/api/v1/lookup").json(&body), StatusCode::OK).await.json().await.unwrap();
    assert_eq!(names(&posted["items"]), ["pi-lookup", FULL]);
    assert_eq!(posted["items"][1]["verdict"], "ready");
    assert_eq!([&posted["missing"][0]["package"], &posted["missing"][1]["package"]], ["pi-absent", "not a name"]);
    assert_eq!(site.json("/api/v1/lookup?package=pi-lookup,@acme/pi-finder@1.0.0").await["items"], posted["items"]);
}

#[tokio::test]
async fn a_name_that_is_asked_for_is_fetched_and_stays_off_lists_until_then() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    problem(site.get("/api/v1/packages/pi-wanted"), StatusCode::NOT_FOUND).await;
    expect(site.post("/api/v1/packages").json(&json!({"name": "pi-wanted"})), StatusCode::ACCEPTED).await;
    assert_eq!(site.json("/api/v1/packages/pi-wanted").await["probe_state"], "fetching");
    let rows = package::Entity::find().all(catalog.store.db()).await.unwrap();
    assert!(rows.iter().any(|row| row.name == "pi-wanted" && row.requested_at.is_some()));

    catalog.store.import(vec![samples::unprobed("pi-later", "", 0)]).await.unwrap();
    site.wait_to_find("q=pi-later", &["pi-later"]).await;
    assert_eq!(site.json("/api/v1/packages").await["total"], 7);
    problem(site.post("/api/v1/packages").json(&json!({"name": "../x"})), StatusCode::BAD_REQUEST).await;
}

#[tokio::test]
async fn a_mirror_loads_the_dump_and_answers_the_same() {
    let many = (0..250).map(|n| samples::unprobed(&format!("pi-{n}"), "", n));
    let catalog = Catalog::of(samples::catalog().into_iter().chain(many).collect()).await;
    let site = catalog.serve().await;
    let dump = site.text("/api/v1/dump.ndjson").await;
    let lines: Vec<DumpLine> = dump.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 256);
    let copy = Catalog::of(lines).await;
    let mirror = copy.serve().await;
    for path in ["/api/v1/packages?limit=4", "/api/v1/packages/@acme/pi-finder", "/api/v1/use-cases"] {
        assert_eq!(mirror.json(path).await, site.json(path).await, "{path}");
    }
}

#[tokio::test]
async fn reads_are_conditional_compressed_and_open_to_other_origins() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for path in ["/api/v1/packages", "/verdicts"] {
        let first = expect(site.get(path), StatusCode::OK).await;
        let tag = first.headers()["etag"].clone();
        expect(site.get(path).header("if-none-match", &tag), StatusCode::NOT_MODIFIED).await;
        expect(site.get(path).header("if-none-match", "W/\"other\""), StatusCode::OK).await;
        assert_eq!(expect(site.request(Method::HEAD, path), StatusCode::OK).await.headers()["etag"], tag);
    }
    let raw = reqwest::Client::builder().no_proxy().no_gzip().build().unwrap();
    let packed =
        expect(raw.get(format!("{}/api/v1/packages", site.url)).header("accept-encoding", "gzip"), StatusCode::OK)
            .await;
    assert_eq!(packed.headers()["content-encoding"], "gzip");
    assert_eq!(packed.headers()["access-control-allow-origin"], "*");

    for (path, may_post) in [("/api/v1/check", true), ("/api/v1/packages", false)] {
        let preflight = site.request(Method::OPTIONS, path).header("access-control-request-method", "POST");
        let answer = expect(preflight, StatusCode::NO_CONTENT).await;
        assert_eq!(answer.headers()["access-control-allow-methods"].to_str().unwrap().contains("POST"), may_post);
    }
}

#[tokio::test]
async fn every_error_is_a_problem_that_names_its_cause() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    for (query, cause) in [
        ("limit=101", "1 to 100"),
        ("verdict=good", "needs_setup"),
        ("sort=best", "downloads"),
        ("cursor=x", "next_cursor"),
    ] {
        let detail = problem(site.get(&format!("/api/v1/packages?{query}")), StatusCode::BAD_REQUEST).await;
        assert!(detail.contains(cause), "{detail}");
    }
    for path in [
        "/api/v1/nothing",
        "/api/v1/packages/%ff",
        "/api/v1/packages/a%00b",
        "/api/v1/use-cases/juggling",
        "/api/v1/tools/x",
    ] {
        problem(site.get(path), StatusCode::NOT_FOUND).await;
    }
    problem(site.request(Method::DELETE, "/api/v1/packages"), StatusCode::METHOD_NOT_ALLOWED).await;
    assert!(problem(site.post("/api/v1/lookup").body("{"), StatusCode::BAD_REQUEST).await.contains("line 1"));
}

#[tokio::test]
async fn operators_get_health_readiness_and_metrics() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    site.wait_to_find("q=zeppelins", &[FULL]).await;
    assert_eq!([site.text("/healthz").await, site.text("/readyz").await], ["ok\n", "ready\n"]);
    assert!(site.text("/metrics").await.contains("piprobe_packages{verdict=\"ready\"} 3\n"));

    catalog.store.db().clone().close().await.unwrap();
    problem(site.get("/readyz"), StatusCode::SERVICE_UNAVAILABLE).await;
    assert!(site.text("/metrics").await.contains("piprobe_database_up 0\n"));
    assert_eq!(site.found("q=zeppelins").await, [FULL]);
}
