//! The crawler's storage on PostgreSQL, where the other tests use SQLite.

use piprobe_npm::PI_PACKAGE;
use piprobe_npm_standin::{Package, Settings};
use piprobe_store::entity::package::State;

use crate::{
    discovery::assert_found,
    rig::{DISCOVER, Rig},
    support::database::Database,
};

#[tokio::test(flavor = "multi_thread")]
async fn an_ecosystem_is_crawled_and_kept_fresh() {
    let database = Database::postgres();
    let rig = Rig { store: database.open().await, ..Rig::with(Settings::quirky(10_000)).await };
    let planted = rig.npm.populate(700, None).unwrap();
    rig.npm.publish(Package::library(PI_PACKAGE, "1.0.0"));
    rig.pass(&["--discover", "--starter=on"]).await;
    assert_found(&rig, &planted, planted.iter().filter(|package| package.findable)).await;

    let [released, gone, flawed] = [0, 1, 2].map(|n| planted[n].name.as_str());
    rig.npm.publish(Package::new(released, "9.0.0").set("description", "\0").file("README.md", "\0"));
    rig.npm.unpublish(gone);
    rig.npm.add_advisory(flawed, "<9.0.0", "high", "\0");
    let untouched = rig.package(&planted[3].name).await.revision;
    let summary = rig.pass(DISCOVER).await;

    assert_eq!((summary.admitted, summary.new_versions, summary.withdrawn), (0, 1, 1));
    assert_eq!(*rig.package(gone).await.state, State::Unpublished);
    assert_eq!(rig.package(flawed).await.advisories.len(), 1);
    assert_eq!(rig.package(&planted[3].name).await.revision, untouched);
    assert_eq!(rig.add("pi-none").await, piprobe_crawler::crawl::Outcome::NotFound);
    assert!(rig.store.requested_names(10).await.unwrap().is_empty());
}
