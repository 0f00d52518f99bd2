//! The crawler's storage on PostgreSQL, where the other tests use SQLite.

use piprobe_npm::PI_PACKAGE;
use piprobe_npm_standin::{Package, Settings};
use piprobe_store::entity::package::State;

use crate::{
    discovery::assert_found,
    support::database::Database,
    test_env::{DISCOVER, TestEnv},
};

#[tokio::test(flavor = "multi_thread")]
async fn an_ecosystem_is_crawled_and_kept_fresh() {
    let database = Database::postgres();
    let env = TestEnv { store: database.open().await, ..TestEnv::with(Settings::quirky(10_000)).await };
    let planted = env.npm.populate(700, None).unwrap();
    env.npm.publish(Package::library(PI_PACKAGE, "1.0.0"));
    env.pass(&["--discover", "--starter=on"]).await;
    assert_found(&env, &planted, planted.iter().filter(|package| package.findable)).await;

    let [released, gone, flawed] = [0, 1, 2].map(|n| planted[n].name.as_str());
    env.npm.publish(Package::new(released, "9.0.0").set("description", "\0").file("README.md", "\0"));
    env.npm.unpublish(gone);
    env.npm.add_advisory(flawed, "<9.0.0", "high", "\0");
    let untouched = env.package(&planted[3].name).await.revision;
    let summary = env.pass(DISCOVER).await;

    assert_eq!((summary.admitted, summary.new_versions, summary.withdrawn), (0, 1, 1));
    assert_eq!(*env.package(gone).await.state, State::Unpublished);
    assert_eq!(env.package(flawed).await.advisories.len(), 1);
    assert_eq!(env.package(&planted[3].name).await.revision, untouched);
    assert_eq!(env.add("pi-none").await, piprobe_crawler::crawl::Outcome::NotFound);
    assert!(env.store.requested_names(10).await.unwrap().is_empty());
}
