//! Finding the whole ecosystem, past search's window and with any service missing.

use piprobe_crawler::crawl::Service as Named;
use piprobe_npm_standin::{Fault, Package, Planted, Service, Settings};

use crate::test_env::{DISCOVER, TestEnv, is_packument};

/// Fails unless the catalog has each of `wanted`, nothing but `planted`, and the right figures for all that it has.
pub async fn assert_found<'a>(env: &TestEnv, planted: &[Planted], wanted: impl Iterator<Item = &'a Planted>) {
    let mut listed = env.listed().await;
    let missing: Vec<_> = wanted.filter(|package| !listed.contains_key(&package.name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
    for package in planted {
        if let Some(row) = listed.remove(&package.name) {
            assert_eq!(row.version.as_ref(), Some(&package.version));
            assert_eq!(row.monthly_downloads.map(i64::unsigned_abs), package.monthly_downloads, "{}", row.name);
        }
    }
    assert!(listed.is_empty(), "{:?}", listed.keys());
}

#[tokio::test(flavor = "multi_thread")]
async fn fifteen_thousand_packages_are_found_through_every_quirk() {
    let env = TestEnv::with(Settings::quirky(10_000)).await;
    let planted = env.npm.populate(15_000, None).unwrap();
    // Most of the ecosystem was published long before the first crawl.
    env.npm.advance_feed(130_000);

    let summary = env.pass(DISCOVER).await;
    assert_found(&env, &planted, planted.iter().filter(|package| package.findable)).await;
    assert_eq!(summary.failures.keys().map(|name| name.as_str()).collect::<Vec<_>>(), ["pi-oversized"]);
    assert!(summary.problems.is_empty(), "{summary}");
    let coverage = summary.coverage.unwrap();
    assert!(coverage.shown_by_search > 14_000 && coverage.in_catalog > coverage.search_total, "{summary}");
    assert_eq!(env.store.crawl_status().await.unwrap().coverage, Some(coverage));

    let requests = env.npm.requests();
    assert!(!requests.iter().any(|request| request.path.starts_with("/rest-api")), "the name filter was ignored");
    assert!(!requests.iter().any(|request| request.status == 400));
    assert!(requests.iter().all(|request| request.user_agent.as_ref().unwrap().starts_with("piprobe/")));
    assert!(requests.iter().filter(|request| is_packument(request)).count() < 16_500, "{summary}");
}

#[tokio::test]
async fn reading_every_change_finds_the_rest() {
    let env = TestEnv::with(Settings { search_window: 240, ..Settings::quirky(10_000) }).await;
    let planted = env.npm.populate(1000, None).unwrap();
    assert!(planted.iter().any(|package| !package.findable));
    env.npm.advance_feed(1_000_000);
    env.pass(&["--discover", "--every-change"]).await;
    assert_found(&env, &planted, planted.iter()).await;
}

#[tokio::test]
async fn search_alone_gets_past_a_window_by_keyword_and_by_maintainer() {
    let env = TestEnv::with(Settings { search_window: 0, ..Settings::default() }).await;
    let long_name = "m".repeat(40);
    let publish = |name: &str, keywords: &[&str], user: &str| {
        env.npm.publish(Package::new(name, "1.0.0").keywords([&["pi-package"], keywords].concat()).maintainers([user]));
    };
    publish("first", &["git"], "ann");
    publish("second", &[], &long_name);
    (0..300).for_each(|n| publish(&format!("filler-{n}"), &[], &format!("user{}", n % 2)));
    publish("by-keyword", &["git"], "bo");
    publish("by-the-maintainer-of-that", &[], "bo");
    publish("by-long-name", &[], &long_name);
    publish("out-of-reach", &[], "cy");
    env.npm.publish(Package::library("unrelated", "1.0.0").keywords(["css"]).maintainers([&long_name]));

    let summary = env.pass(&["--discover", "--replication-url=off"]).await;
    let coverage = summary.coverage.unwrap();
    assert_eq!((coverage.search_total, coverage.shown_by_search, coverage.in_catalog), (306, 305, 305));
    assert!(env.find("out-of-reach").await.is_none());
    assert!(summary.to_string().contains("the change feed is off"), "{summary}");
}

#[tokio::test]
async fn a_missing_service_is_named_and_the_others_are_used() {
    for (path, missing, found) in [
        ("/v1/search", Named::Search, &["pi-old", "pi-recent"][..]),
        ("_all_docs", Named::Names, &["pi-old", "pi-recent", "searched"]),
        ("_changes", Named::Feed, &["pi-old", "pi-recent", "searched"]),
    ] {
        let env = TestEnv::new().await;
        env.npm.publish(Package::new("pi-old", "1.0.0").unsearchable());
        env.npm.publish(Package::new("searched", "1.0.0"));
        env.npm.advance_feed(1_000_000);
        env.npm.inject(Fault::Status(404).on(path));
        let summary = env.pass(DISCOVER).await;
        assert_eq!(summary.problems.keys().collect::<Vec<_>>(), [&missing]);
        assert!(summary.to_string().contains("is not offered (it answers 404"), "{summary}");

        env.npm.publish(Package::new("pi-recent", "1.0.0").unsearchable());
        env.pass(DISCOVER).await;
        assert_eq!(env.listed_names().await, found);
    }
}

#[tokio::test]
async fn a_name_admits_nothing_and_a_manifest_needs_no_keyword() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::library("raspberry-pi", "1.0.0"));
    env.npm.publish(Package::new("pi-forgetful", "1.0.0").keywords(["agent"]));
    env.npm.publish(Package::new("hidden-gem", "1.0.0").unsearchable());
    env.pass(DISCOVER).await;
    assert_eq!(env.listed_names().await, ["pi-forgetful"]);
    assert!(env.find("raspberry-pi").await.is_none());

    env.npm.publish(Package::new("raspberry-pi", "2.0.0").unsearchable());
    env.pass(&["--discover", "--every-change"]).await;
    assert_eq!(env.listed_names().await, ["hidden-gem", "pi-forgetful", "raspberry-pi"]);
}

#[tokio::test]
async fn names_never_go_to_a_service_that_is_off() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-private", "1.0.0"));
    env.pass(&["--discover", "--downloads-url=off", "--replication-url=off", "--advisories=off"]).await;
    assert_eq!(env.listed_names().await, ["pi-private"]);
    assert!(env.npm.requests().iter().all(|request| request.service == Service::Registry && request.method == "GET"));
}
