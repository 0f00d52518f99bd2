//! The crawler left running.

use piprobe_crawler::crawl::Schedule;
use piprobe_npm::PI_PACKAGE;
use piprobe_npm_standin::Package;
use piprobe_store::{
    Store,
    entity::{
        package::{Origin, State},
        pi_version,
    },
};

use crate::test_env::{EVERY_SECOND, TestEnv, until};

#[tokio::test]
async fn a_request_by_name_is_read_without_waiting_for_a_schedule() {
    let env = TestEnv::new().await;
    let yearly = ["--feed-schedule=@yearly", "--recheck-schedule=@yearly", "--sweep-schedule=@yearly"];
    env.npm.publish(Package::new("pi-lens", "1.0.0").downloads(3));
    let _running = env.run(&[&yearly[..], &["--starter=on"]].concat()).await;
    let counted = async |name, count| env.find(name).await.is_some_and(|row| row.monthly_downloads == Some(count));
    until("the starter list is read and counted", async || counted("pi-lens", 3).await).await;

    env.npm.publish(Package::new("asked-for", "1.0.0").downloads(7));
    env.store.request_package(&"asked-for".parse().unwrap(), Origin::Requested).await.unwrap();
    until("the request is read and counted", async || counted("asked-for", 7).await).await;
}

#[tokio::test]
async fn without_a_feed_the_schedules_bring_releases_removals_counts_and_a_new_pi() {
    let env = TestEnv::new().await;
    for name in ["pi-a", "pi-b"] {
        env.npm.publish(Package::new(name, "1.0.0").downloads(1));
        env.add(name).await;
    }
    let often = ["--feed-schedule", EVERY_SECOND, "--recheck-schedule", EVERY_SECOND, "--sweep-schedule", EVERY_SECOND];
    let _running = env.run(&[&often[..], &["--replication-url=off"]].concat()).await;
    until("a first check is done", async || env.store.crawl_status().await.unwrap().last_crawl_at.is_some()).await;

    env.npm.publish(Package::new("pi-a", "1.1.0").downloads(2));
    env.npm.unpublish_quietly("pi-b");
    env.npm.publish(Package::library(PI_PACKAGE, "9.0.0"));
    until("the release is read", async || env.is_listed_at("pi-a", "1.1.0").await).await;
    until("the count is renewed", async || env.package("pi-a").await.monthly_downloads == Some(2)).await;
    until("the removal is seen", async || *env.package("pi-b").await.state == State::Unpublished).await;
    until("the new Pi is seen", async || !env.all::<pi_version::Entity>().await.is_empty()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_connections_one_gets_a_schedules_turn() {
    let env = TestEnv::new().await;
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..6 {
        let store = Store::open_file(&env.folder.path().join("catalog.db")).await.unwrap();
        let schedule: Schedule = "@yearly".parse().unwrap();
        racers.spawn(async move { store.claim_scheduled_run("test", |last| schedule.is_due(last)).await.unwrap() });
    }
    assert_eq!(racers.join_all().await.into_iter().flatten().count(), 1);
}
