//! Download counts: where they come from, their history, and the service's refusals.

use chrono::{Days, Utc};
use piprobe_npm_standin::{Fault, Package, Service};
use piprobe_store::entity::download;
use sea_orm::{ActiveModelTrait, Set};

use crate::rig::{DISCOVER, Rig};

async fn counts(rig: &Rig) -> Vec<Option<i64>> {
    rig.listed().await.into_values().map(|row| row.monthly_downloads).collect()
}

#[tokio::test]
async fn searchs_counts_are_taken_first_and_unknown_is_not_zero() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("@a/pi-searched", "1.0.0").downloads(70));
    rig.npm.publish(Package::new("@a/pi-unsearched", "1.0.0").downloads(8).unsearchable());
    rig.npm.publish(Package::new("pi-unknown", "1.0.0"));
    rig.npm.publish(Package::new("pi-zero", "1.0.0").downloads(0));
    rig.pass(DISCOVER).await;

    assert_eq!(counts(&rig).await, [Some(70), Some(8), None, Some(0)]);
    let asked: Vec<_> = rig.requests_for("/downloads/").into_iter().map(|request| request.path).collect();
    assert_eq!(
        asked,
        ["pi-unknown,pi-zero", "@a/pi-unsearched"].map(|names| format!("/downloads/point/last-month/{names}"))
    );
}

#[tokio::test]
async fn a_batch_that_the_firewall_refuses_is_halved() {
    let rig = Rig::new().await;
    (100..300).for_each(|n| rig.npm.publish(Package::new(&format!("pi-{n}"), "1.0.0").downloads(n).unsearchable()));
    rig.npm.forbid_downloads_pair("pi-100", "pi-101");
    let summary = rig.pass(DISCOVER).await;
    assert_eq!(counts(&rig).await, (100..300).map(Some).collect::<Vec<_>>());
    assert!(summary.problems.is_empty() && rig.requests_for("/downloads/").len() <= 16, "{summary}");
}

#[tokio::test]
async fn a_failing_service_is_named_once_and_leaves_the_counts_alone() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("pi-a", "1.0.0").downloads(5));
    rig.add("pi-a").await;
    for fault in [Fault::Status(500), Fault::Status(403), Fault::Garbage, Fault::Json(r#"{"downloads":9000000000}"#)] {
        rig.npm.inject(fault.at(Service::Downloads));
        let summary = rig.pass(&[]).await;
        assert_eq!(summary.to_string().matches("the downloads service").count(), 1, "{summary}");
        assert_eq!(counts(&rig).await, [Some(5)]);
        rig.npm.clear_faults();
    }
    assert!(rig.pass(&[]).await.problems.is_empty());
}

#[tokio::test]
async fn history_is_kept_by_the_last_day_counted_and_gives_the_trend() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("pi-a", "1.0.0").downloads(50));
    rig.add("pi-a").await;
    let (id, today) = (rig.package("pi-a").await.id, Utc::now().date_naive());
    for (days_ago, monthly) in [(5, 45), (12, 30), (15, 20)] {
        let row =
            download::ActiveModel { package_id: Set(id), day: Set(today - Days::new(days_ago)), monthly: Set(monthly) };
        row.insert(rig.store.db()).await.unwrap();
    }
    rig.npm.set_downloads("pi-a", Some(60));
    rig.pass(&[]).await;

    let row = rig.package("pi-a").await;
    assert_eq!((row.monthly_downloads, row.earlier_downloads), (Some(60), Some(30)));
    let newest = rig.all::<download::Entity>().await.into_iter().max_by_key(|row| row.day).unwrap();
    assert!(newest.monthly == 60 && newest.day < today, "{newest:?}");
}
