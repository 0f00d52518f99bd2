//! Rate limits and size limits.

use piprobe_store::{Release, entity::probe};
use piprobe_web::Settings;
use reqwest::StatusCode;
use sea_orm::{EntityTrait, PaginatorTrait};
use serde_json::json;

use crate::{
    samples::unprobed,
    site::{Catalog, expect, problem},
};

#[tokio::test]
async fn each_client_behind_a_proxy_has_its_own_allowance_and_this_machine_has_no_limit() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve_with(Settings { rate_limit: 1, ..Settings::default() }).await;
    let from = |chain: &str| site.get("/api/v1/packages").header("x-forwarded-for", chain);
    expect(from("203.0.113.7"), StatusCode::OK).await;
    // Whatever the client puts first, the proxy appends the address that it saw.
    let refused = expect(from("198.51.100.1, 203.0.113.7"), StatusCode::TOO_MANY_REQUESTS).await;
    assert!(refused.headers().contains_key("retry-after"));
    expect(from("203.0.113.8"), StatusCode::OK).await;
    for _ in 0..3 {
        site.text("/api/v1/packages").await;
    }
}

#[tokio::test]
async fn asking_for_probes_is_limited_for_everyone() {
    let mut package = unprobed("pi-many", "", 0);
    package.versions.extend((0..60).map(|n| Release { version: format!("0.{n}.0"), ..Release::default() }));
    let catalog = Catalog::of(vec![package]).await;
    let site = catalog.serve().await;
    let mut states = Vec::new();
    for n in 0..60 {
        states.push(site.json(&format!("/api/v1/packages/pi-many?version=0.{n}.0")).await["probe_state"].take());
    }
    let queued = states.iter().filter(|state| *state == "queued").count();
    assert!(queued >= 30 && states.contains(&json!("rate_limited")), "{states:?}");
    assert_eq!(probe::Entity::find().count(catalog.store.db()).await.unwrap(), queued as u64);
    assert_eq!(site.json("/api/v1/packages/pi-many?version=0.0.0").await["probe_state"], "queued");

    let mut statuses = Vec::new();
    for name in ["pi-a", "pi-b", "pi-c"] {
        statuses.push(site.post("/api/v1/packages").json(&json!({"name": name})).send().await.unwrap().status());
    }
    assert!(statuses.contains(&StatusCode::TOO_MANY_REQUESTS));
}

#[tokio::test]
async fn oversized_input_is_refused_with_its_limit() {
    let catalog = Catalog::sample().await;
    let site = catalog.serve().await;
    let search = |chars: usize| site.get(&format!("/api/v1/packages?q={}", "a".repeat(chars)));
    assert!(problem(search(1_001), StatusCode::BAD_REQUEST).await.contains("1,000"));
    assert!(problem(search(40_000), StatusCode::URI_TOO_LONG).await.contains("32 KiB"));
    let batch = site.post("/api/v1/lookup").json(&json!({"packages": vec!["pi-lookup"; 101]}));
    assert!(problem(batch, StatusCode::BAD_REQUEST).await.contains("100"));
    let file = site.post("/api/v1/check").body(" ".repeat(1_100_000));
    assert!(problem(file, StatusCode::BAD_REQUEST).await.contains("1 MiB"));
    assert!(
        problem(site.post("/api/v1/check").body(" ".repeat(3 << 20)), StatusCode::PAYLOAD_TOO_LARGE)
            .await
            .contains("2 MiB")
    );
}
