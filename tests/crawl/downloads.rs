//! Download counts: where they come from, their history, and the service's refusals.

use chrono::{Days, Utc};
use piprobe_npm_standin::{Fault, Package, Service};
use piprobe_store::entity::download;
use sea_orm::{ActiveModelTrait, Set};

use crate::test_env::{DISCOVER, TestEnv};

async fn counts(env: &TestEnv) -> Vec<Option<i64>> {
    env.listed().await.into_values().map(|row| row.monthly_downloads).collect()
}

#[tokio::test]
async fn searchs_counts_are_taken_first_and_unknown_is_not_zero() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("@a/pi-searched", "1.0.0").downloads(70));
    env.npm.publish(Package::new("@a/pi-unsearched", "1.0.0").downloads(8).unsearchable());
    env.npm.publish(Package::new("pi-unknown", "1.0.0"));
    env.npm.publish(Package::new("pi-zero", "1.0.0").downloads(0));
    env.pass(DISCOVER).await;

    assert_eq!(counts(&env).await, [Some(70), Some(8), None, Some(0)]);
    let asked: Vec<_> = env.requests_for("/downloads/").into_iter().map(|request| request.path).collect();
    assert_eq!(
        asked,
        ["pi-unknown,pi-zero", "@a/pi-unsearched"].map(|names| format!("/downloads/point/last-month/{names}"))
    );
}

#[tokio::test]
async fn a_batch_that_the_firewall_refuses_is_halved() {
    let env = TestEnv::new().await;
    (100..300).for_each(|n| env.npm.publish(Package::new(&format!("pi-{n}"), "1.0.0").downloads(n).unsearchable()));
    env.npm.forbid_downloads_pair("pi-100", "pi-101");
    let summary = env.pass(DISCOVER).await;
    assert_eq!(counts(&env).await, (100..300).map(Some).collect::<Vec<_>>());
    assert!(summary.problems.is_empty() && env.requests_for("/downloads/").len() <= 16, "{summary}");
}

#[tokio::test]
async fn a_failing_service_is_named_once_and_leaves_the_counts_alone() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-a", "1.0.0").downloads(5));
    env.add("pi-a").await;
    for fault in [Fault::Status(500), Fault::Status(403), Fault::Garbage, Fault::Json(r#"{"downloads":9000000000}"#)] {
        env.npm.inject(fault.at(Service::Downloads));
        let summary = env.pass(&[]).await;
        assert_eq!(summary.to_string().matches("the downloads service").count(), 1, "{summary}");
        assert_eq!(counts(&env).await, [Some(5)]);
        env.npm.clear_faults();
    }
    assert!(env.pass(&[]).await.problems.is_empty());
}

#[tokio::test]
async fn history_is_kept_by_the_last_day_counted_and_gives_the_trend() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-a", "1.0.0").downloads(50));
    env.add("pi-a").await;
    let (id, today) = (env.package("pi-a").await.id, Utc::now().date_naive());
    for (days_ago, monthly) in [(5, 45), (12, 30), (15, 20)] {
        let row =
            download::ActiveModel { package_id: Set(id), day: Set(today - Days::new(days_ago)), monthly: Set(monthly) };
        row.insert(env.store.db()).await.unwrap();
    }
    env.npm.set_downloads("pi-a", Some(60));
    env.pass(&[]).await;

    let row = env.package("pi-a").await;
    assert_eq!((row.monthly_downloads, row.earlier_downloads), (Some(60), Some(30)));
    let newest = env.all::<download::Entity>().await.into_iter().max_by_key(|row| row.day).unwrap();
    assert!(newest.monthly == 60 && newest.day < today, "{newest:?}");
}
