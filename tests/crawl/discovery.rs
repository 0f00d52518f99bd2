//! Finding the whole ecosystem, past search's window and with any service missing.

use piprobe_crawler::crawl::Service as Named;
use piprobe_npm_standin::{Fault, Package, Planted, Service, Settings};

use crate::rig::{DISCOVER, Rig, is_packument};

/// Fails unless the catalog has each of `wanted`, nothing but `planted`, and the right figures for all that it has.
pub async fn assert_found<'a>(rig: &Rig, planted: &[Planted], wanted: impl Iterator<Item = &'a Planted>) {
    let mut listed = rig.listed().await;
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
    let rig = Rig::with(Settings::quirky(10_000)).await;
    let planted = rig.npm.populate(15_000, None).unwrap();
    // Most of the ecosystem was published long before the first crawl.
    rig.npm.advance_feed(130_000);

    let summary = rig.pass(DISCOVER).await;
    assert_found(&rig, &planted, planted.iter().filter(|package| package.findable)).await;
    assert_eq!(summary.failures.keys().map(|name| name.as_str()).collect::<Vec<_>>(), ["pi-oversized"]);
    assert!(summary.problems.is_empty(), "{summary}");
    let coverage = summary.coverage.unwrap();
    assert!(coverage.shown_by_search > 14_000 && coverage.in_catalog > coverage.search_total, "{summary}");
    assert_eq!(rig.store.crawl_status().await.unwrap().coverage, Some(coverage));

    let requests = rig.npm.requests();
    assert!(!requests.iter().any(|request| request.path.starts_with("/rest-api")), "the name filter was ignored");
    assert!(!requests.iter().any(|request| request.status == 400));
    assert!(requests.iter().all(|request| request.user_agent.as_ref().unwrap().starts_with("piprobe/")));
    assert!(requests.iter().filter(|request| is_packument(request)).count() < 16_500, "{summary}");
}

#[tokio::test]
async fn reading_every_change_finds_the_rest() {
    let rig = Rig::with(Settings { search_window: 240, ..Settings::quirky(10_000) }).await;
    let planted = rig.npm.populate(1000, None).unwrap();
    assert!(planted.iter().any(|package| !package.findable));
    rig.npm.advance_feed(1_000_000);
    rig.pass(&["--discover", "--every-change"]).await;
    assert_found(&rig, &planted, planted.iter()).await;
}

#[tokio::test]
async fn search_alone_gets_past_a_window_by_keyword_and_by_maintainer() {
    let rig = Rig::with(Settings { search_window: 0, ..Settings::default() }).await;
    let long_name = "m".repeat(40);
    let publish = |name: &str, keywords: &[&str], user: &str| {
        rig.npm.publish(Package::new(name, "1.0.0").keywords([&["pi-package"], keywords].concat()).maintainers([user]));
    };
    publish("first", &["git"], "ann");
    publish("second", &[], &long_name);
    (0..300).for_each(|n| publish(&format!("filler-{n}"), &[], &format!("user{}", n % 2)));
    publish("by-keyword", &["git"], "bo");
    publish("by-the-maintainer-of-that", &[], "bo");
    publish("by-long-name", &[], &long_name);
    publish("out-of-reach", &[], "cy");
    rig.npm.publish(Package::library("unrelated", "1.0.0").keywords(["css"]).maintainers([&long_name]));

    let summary = rig.pass(&["--discover", "--replication-url=off"]).await;
    let coverage = summary.coverage.unwrap();
    assert_eq!((coverage.search_total, coverage.shown_by_search, coverage.in_catalog), (306, 305, 305));
    assert!(rig.find("out-of-reach").await.is_none());
    assert!(summary.to_string().contains("the change feed is off"), "{summary}");
}

#[tokio::test]
async fn a_missing_service_is_named_and_the_others_are_used() {
    for (path, missing, found) in [
        ("/v1/search", Named::Search, &["pi-old", "pi-recent"][..]),
        ("_all_docs", Named::Names, &["pi-old", "pi-recent", "searched"]),
        ("_changes", Named::Feed, &["pi-old", "pi-recent", "searched"]),
    ] {
        let rig = Rig::new().await;
        rig.npm.publish(Package::new("pi-old", "1.0.0").unsearchable());
        rig.npm.publish(Package::new("searched", "1.0.0"));
        rig.npm.advance_feed(1_000_000);
        rig.npm.inject(Fault::Status(404).on(path));
        let summary = rig.pass(DISCOVER).await;
        assert_eq!(summary.problems.keys().collect::<Vec<_>>(), [&missing]);
        assert!(summary.to_string().contains("is not offered (it answers 404"), "{summary}");

        rig.npm.publish(Package::new("pi-recent", "1.0.0").unsearchable());
        rig.pass(DISCOVER).await;
        assert_eq!(rig.listed_names().await, found);
    }
}

#[tokio::test]
async fn a_name_admits_nothing_and_a_manifest_needs_no_keyword() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::library("raspberry-pi", "1.0.0"));
    rig.npm.publish(Package::new("pi-forgetful", "1.0.0").keywords(["agent"]));
    rig.npm.publish(Package::new("hidden-gem", "1.0.0").unsearchable());
    rig.pass(DISCOVER).await;
    assert_eq!(rig.listed_names().await, ["pi-forgetful"]);
    assert!(rig.find("raspberry-pi").await.is_none());

    rig.npm.publish(Package::new("raspberry-pi", "2.0.0").unsearchable());
    rig.pass(&["--discover", "--every-change"]).await;
    assert_eq!(rig.listed_names().await, ["hidden-gem", "pi-forgetful", "raspberry-pi"]);
}

#[tokio::test]
async fn names_never_go_to_a_service_that_is_off() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("pi-private", "1.0.0"));
    rig.pass(&["--discover", "--downloads-url=off", "--replication-url=off", "--advisories=off"]).await;
    assert_eq!(rig.listed_names().await, ["pi-private"]);
    assert!(rig.npm.requests().iter().all(|request| request.service == Service::Registry && request.method == "GET"));
}
