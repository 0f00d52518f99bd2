//! The change feed's faults: late rows, lagging packuments and a reset.

use piprobe_npm_standin::Package;

use crate::test_env::{DISCOVER, EVERY_SECOND, TestEnv, until};

fn unindexed(name: &str, version: &str) -> Package {
    Package::new(name, version).unsearchable()
}

#[tokio::test]
async fn a_row_behind_the_cursor_is_found() {
    let env = TestEnv::new().await;
    env.npm.publish(unindexed("pi-a", "1.0.0"));
    env.pass(DISCOVER).await;
    env.npm.publish_late(unindexed("pi-late", "1.0.0"));
    assert_eq!(env.pass(DISCOVER).await.admitted, 1);
    assert_eq!(env.requests_for("_all_docs?limit=10000").iter().filter(|r| !r.path.contains("startkey")).count(), 1);
}

#[tokio::test]
async fn a_packument_that_lags_its_row_stays_queued_until_it_catches_up() {
    let env = TestEnv::new().await;
    env.npm.publish(unindexed("pi-a", "1.0.0"));
    env.pass(DISCOVER).await;
    env.npm.publish_lagging(unindexed("pi-a", "1.1.0"), 2);
    env.npm.publish_lagging(unindexed("pi-scanned", "1.0.0"), 4);

    env.pass(DISCOVER).await;
    assert!(env.is_listed_at("pi-a", "1.1.0").await);
    assert_eq!(env.store.crawl_status().await.unwrap().queued, 1);
    env.pass(DISCOVER).await;
    assert!(env.is_listed_at("pi-scanned", "1.0.0").await);
}

#[tokio::test]
async fn a_feed_that_is_numbered_afresh_is_followed_from_its_new_head() {
    let env = TestEnv::new().await;
    env.npm.publish(unindexed("pi-a", "1.0.0"));
    env.pass(DISCOVER).await;
    env.npm.publish(unindexed("pi-before", "1.0.0"));
    env.npm.reset_feed();
    env.npm.advance_feed(1_000_000);
    env.pass(DISCOVER).await;
    env.npm.publish(unindexed("pi-after", "1.0.0"));
    env.pass(DISCOVER).await;
    assert_eq!(env.listed_names().await, ["pi-a", "pi-after", "pi-before"]);
}

#[tokio::test]
async fn crawling_by_name_passes_nothing_over_for_a_later_discovery() {
    let env = TestEnv::new().await;
    env.pass(DISCOVER).await;
    env.npm.publish(unindexed("pi-meanwhile", "1.0.0"));
    env.npm.advance_feed(1_000_000);
    env.npm.publish(Package::library("other", "1.0.0"));
    assert_eq!(env.pass(&[]).await.admitted, 0);
    assert_eq!(env.pass(DISCOVER).await.admitted, 1);
}

#[tokio::test]
async fn a_release_in_the_feed_is_read_ahead_of_a_backlog() {
    let env = TestEnv::new().await;
    env.npm.publish(unindexed("pi-known", "1.0.0"));
    env.add("pi-known").await;
    // Five minutes of reading at the polite rate.
    (0..3000).for_each(|n| env.npm.publish(unindexed(&format!("pi-{n}"), "1.0.0")));
    let _running = env.run(&["--discover", "--pace=polite", "--feed-schedule", EVERY_SECOND]).await;
    until("the backlog is being read", async || env.listed().await.len() > 1).await;

    env.npm.publish(unindexed("pi-known", "1.1.0"));
    env.npm.publish(unindexed("pi-zz-new", "1.0.0"));
    let both = async || env.is_listed_at("pi-known", "1.1.0").await && env.is_listed_at("pi-zz-new", "1.0.0").await;
    until("both releases are read", both).await;
    assert!(env.listed().await.len() < 1500);
    let progress = env.store.crawl_status().await.unwrap().progress;
    assert!(progress.iter().any(|stage| stage.total >= 3000 && stage.seconds_left > Some(60)), "{progress:?}");
}
