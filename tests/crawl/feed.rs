//! The change feed's faults: late rows, lagging packuments and a reset.

use piprobe_npm_standin::Package;

use crate::rig::{DISCOVER, EVERY_SECOND, Rig, until};

fn unindexed(name: &str, version: &str) -> Package {
    Package::new(name, version).unsearchable()
}

#[tokio::test]
async fn a_row_behind_the_cursor_is_found() {
    let rig = Rig::new().await;
    rig.npm.publish(unindexed("pi-a", "1.0.0"));
    rig.pass(DISCOVER).await;
    rig.npm.publish_late(unindexed("pi-late", "1.0.0"));
    assert_eq!(rig.pass(DISCOVER).await.admitted, 1);
    assert_eq!(rig.requests_for("_all_docs?limit=10000").iter().filter(|r| !r.path.contains("startkey")).count(), 1);
}

#[tokio::test]
async fn a_packument_that_lags_its_row_stays_queued_until_it_catches_up() {
    let rig = Rig::new().await;
    rig.npm.publish(unindexed("pi-a", "1.0.0"));
    rig.pass(DISCOVER).await;
    rig.npm.publish_lagging(unindexed("pi-a", "1.1.0"), 2);
    rig.npm.publish_lagging(unindexed("pi-scanned", "1.0.0"), 4);

    rig.pass(DISCOVER).await;
    assert!(rig.is_listed_at("pi-a", "1.1.0").await);
    assert_eq!(rig.store.crawl_status().await.unwrap().queued, 1);
    rig.pass(DISCOVER).await;
    assert!(rig.is_listed_at("pi-scanned", "1.0.0").await);
}

#[tokio::test]
async fn a_feed_that_is_numbered_afresh_is_followed_from_its_new_head() {
    let rig = Rig::new().await;
    rig.npm.publish(unindexed("pi-a", "1.0.0"));
    rig.pass(DISCOVER).await;
    rig.npm.publish(unindexed("pi-before", "1.0.0"));
    rig.npm.reset_feed();
    rig.npm.advance_feed(1_000_000);
    rig.pass(DISCOVER).await;
    rig.npm.publish(unindexed("pi-after", "1.0.0"));
    rig.pass(DISCOVER).await;
    assert_eq!(rig.listed_names().await, ["pi-a", "pi-after", "pi-before"]);
}

#[tokio::test]
async fn crawling_by_name_passes_nothing_over_for_a_later_discovery() {
    let rig = Rig::new().await;
    rig.pass(DISCOVER).await;
    rig.npm.publish(unindexed("pi-meanwhile", "1.0.0"));
    rig.npm.advance_feed(1_000_000);
    rig.npm.publish(Package::library("other", "1.0.0"));
    assert_eq!(rig.pass(&[]).await.admitted, 0);
    assert_eq!(rig.pass(DISCOVER).await.admitted, 1);
}

#[tokio::test]
async fn a_release_in_the_feed_is_read_ahead_of_a_backlog() {
    let rig = Rig::new().await;
    rig.npm.publish(unindexed("pi-known", "1.0.0"));
    rig.add("pi-known").await;
    // Five minutes of reading at the polite rate.
    (0..3000).for_each(|n| rig.npm.publish(unindexed(&format!("pi-{n}"), "1.0.0")));
    let _running = rig.run(&["--discover", "--pace=polite", "--feed-schedule", EVERY_SECOND]).await;
    until("the backlog is being read", async || rig.listed().await.len() > 1).await;

    rig.npm.publish(unindexed("pi-known", "1.1.0"));
    rig.npm.publish(unindexed("pi-zz-new", "1.0.0"));
    let both = async || rig.is_listed_at("pi-known", "1.1.0").await && rig.is_listed_at("pi-zz-new", "1.0.0").await;
    until("both releases are read", both).await;
    assert!(rig.listed().await.len() < 1500);
    let progress = rig.store.crawl_status().await.unwrap().progress;
    assert!(progress.iter().any(|stage| stage.total >= 3000 && stage.seconds_left > Some(60)), "{progress:?}");
}
