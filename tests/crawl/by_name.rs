//! Tracking packages by name: what is stored, and how each state of a package shows.

use piprobe_crawler::crawl::Outcome;
use piprobe_npm::PI_PACKAGE;
use piprobe_npm_standin::Package;
use piprobe_shared::{UseCase, change::ChangeKind};
use piprobe_store::entity::{
    change,
    package::{Origin, State},
    pi_version, readme, version,
};
use serde_json::json;

use crate::rig::{DISCOVER, Rig, is_packument};

#[tokio::test]
async fn an_added_package_is_stored_with_its_metadata_and_no_address() {
    let rig = Rig::new().await;
    let published = "2026-09-01T10:00:00Z".parse().unwrap();
    rig.npm.publish(Package::new("@acme/pi-todo", "0.9.0"));
    rig.npm.publish(
        Package::new("@acme/pi-todo", "1.0.0")
            .set("description", "A todo list:\0 tracks the agent's tasks")
            .set("license", json!({"type": "MIT"}))
            .set("repository", json!({"url": "git+https://git.example/acme/pi.git", "directory": "packages/todo"}))
            .set("peerDependencies", json!({PI_PACKAGE: "^1.5"}))
            .file("README.md", "# Todo")
            .maintainers(["ann", "bo"])
            .published_at(published)
            .with_provenance()
            .downloads(120),
    );
    rig.npm
        .publish(Package::new("@acme/pi-todo", "2.0.0-rc.1").tag("next").maintainers(["bo"]).file("README.md", "# 2"));

    assert_eq!(rig.add("@acme/pi-todo").await, Outcome::Admitted);
    let row = rig.package("@acme/pi-todo").await;
    assert_eq!((row.version.as_deref(), row.published_at, row.provenance), (Some("1.0.0"), Some(published), true));
    assert_eq!(row.description, "A todo list:\\u{0} tracks the agent's tasks");
    assert_eq!((row.license.as_deref(), row.pi_range.as_deref()), (Some("MIT"), Some("^1.5")));
    assert_eq!(row.repository.as_deref(), Some("https://git.example/acme/pi"));
    assert_eq!(row.repository_directory.as_deref(), Some("packages/todo"));
    assert_eq!(*row.maintainers, ["bo"]);
    assert_eq!((row.monthly_downloads, row.use_cases.first()), (Some(120), Some(&UseCase::TaskList)));
    assert!(!format!("{row:?}").contains("example.com"));
    assert_eq!(rig.all::<version::Entity>().await.len(), 3);
    assert_eq!(rig.all::<readme::Entity>().await[0].markdown, "# 2");
}

#[tokio::test]
async fn starter_names_that_the_registry_lacks_are_not_found_and_harm_nothing() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("pi-lens", "1.0.0"));
    rig.npm.publish(Package::new("pi-unasked", "1.0.0"));

    let summary = rig.pass(&["--starter=on"]).await;
    assert_eq!(rig.listed_names().await, ["pi-lens"]);
    assert_eq!((summary.not_found.len(), summary.failures.len(), summary.registry_failed()), (22, 0, false));
    assert!(summary.to_string().contains("Not found in this registry: "), "{summary}");
    assert_eq!(*rig.package("pi-code").await.state, State::NotFound);
    assert_eq!(rig.package("pi-lens").await.monthly_downloads, None);
    assert!(rig.requests_for("search?").is_empty() && rig.requests_for("_all_docs").is_empty());

    rig.npm.publish(Package::new("pi-code", "1.0.0"));
    assert_eq!(rig.pass(&["--starter=on"]).await.admitted, 1);
}

#[tokio::test]
async fn only_the_operator_can_list_what_is_not_a_pi_package() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::library("left-pad", "1.0.0"));
    rig.store.request_package(&"left-pad".parse().unwrap(), Origin::Requested).await.unwrap();
    rig.pass(&[]).await;
    assert_eq!(*rig.package("left-pad").await.state, State::NotPi);
    assert_eq!(rig.add("left-pad").await, Outcome::Admitted);
    assert_eq!(rig.add("left-pda").await, Outcome::NotFound);
}

#[tokio::test]
async fn an_unchanged_catalog_costs_conditional_requests_and_changes_nothing() {
    let rig = Rig::new().await;
    for n in 0..20 {
        rig.npm.publish(Package::new(&format!("pi-{n}"), "1.0.0").downloads(5).file("README.md", "# Hello"));
    }
    rig.npm.publish(Package::library("raspberry-pi", "1.0.0"));
    rig.pass(DISCOVER).await;
    let revisions = async || rig.listed().await.into_values().map(|row| row.revision).collect::<Vec<_>>();
    let before = revisions().await;
    rig.npm.take_requests();

    assert_eq!(rig.pass(DISCOVER).await.same, 20);
    let statuses: Vec<_> = rig.npm.requests().iter().filter(|r| is_packument(r)).map(|r| r.status).collect();
    assert_eq!(statuses, [304; 20]);
    assert_eq!(revisions().await, before);
}

#[tokio::test]
async fn a_withdrawn_package_keeps_its_history_and_can_return() {
    let rig = Rig::new().await;
    let names = ["pi-held", "pi-purged", "pi-quiet", "pi-stub"];
    for name in names {
        rig.npm.publish(Package::new(name, "1.0.0").set("description", "Once here").downloads(9));
    }
    rig.pass(DISCOVER).await;
    rig.npm.hold_for_security("pi-held");
    rig.npm.purge("pi-purged");
    rig.npm.unpublish_quietly("pi-quiet");
    rig.npm.unpublish("pi-stub");

    assert_eq!(rig.pass(DISCOVER).await.withdrawn, 4);
    rig.pass(DISCOVER).await;
    for name in names {
        let row = rig.package(name).await;
        assert_eq!((*row.state, row.version.as_deref()), (State::Unpublished, Some("1.0.0")), "{name}");
        assert_eq!((row.description.as_str(), row.monthly_downloads), ("Once here", Some(9)));
        assert_eq!((row.unpublished_at.is_some(), row.security_hold), (true, name == "pi-held"));
    }
    assert!(rig.all::<version::Entity>().await.iter().all(|version| version.removed));
    let kinds: Vec<_> = rig.all::<change::Entity>().await.iter().map(|change| *change.kind).collect();
    assert_eq!(kinds, [ChangeKind::Unpublished; 4]);

    rig.npm.publish(Package::new("pi-stub", "2.0.0"));
    rig.pass(&[]).await;
    assert!(rig.is_listed_at("pi-stub", "2.0.0").await);
    assert_eq!(rig.package("pi-stub").await.unpublished_at, None);
}

#[tokio::test]
async fn deprecating_removing_a_version_and_dropping_the_keyword_all_show() {
    let rig = Rig::new().await;
    for (name, version) in [("pi-old", "1.0.0"), ("pi-back", "1.0.0"), ("pi-back", "1.1.0"), ("pi-left", "1.0.0")] {
        rig.npm.publish(Package::new(name, version));
    }
    rig.pass(DISCOVER).await;
    rig.npm.deprecate("pi-old", "Use pi-new.");
    rig.npm.remove_version("pi-back", "1.1.0");
    rig.npm.publish(Package::library("pi-left", "2.0.0"));
    rig.pass(DISCOVER).await;

    assert_eq!(rig.package("pi-old").await.deprecated.as_deref(), Some("Use pi-new."));
    assert_eq!(*rig.all::<change::Entity>().await[0].kind, ChangeKind::Deprecated);
    assert!(rig.is_listed_at("pi-back", "1.0.0").await);
    assert!(rig.all::<version::Entity>().await.iter().all(|row| row.removed == (row.version == "1.1.0")));
    assert_eq!(*rig.package("pi-left").await.state, State::NotPi);
}

#[tokio::test]
async fn pi_releases_are_those_that_users_would_install() {
    let rig = Rig::new().await;
    let releases = async || {
        rig.pass(&[]).await;
        let mut versions: Vec<_> = rig.all::<pi_version::Entity>().await.into_iter().map(|row| row.version).collect();
        versions.sort();
        versions
    };
    for (version, tag) in [("1.0.0", "latest"), ("1.1.0", "latest"), ("1.2.0-rc.1", "next"), ("2.0.0", "next")] {
        rig.npm.publish(Package::library(PI_PACKAGE, version).tag(tag));
    }
    assert_eq!(releases().await, ["1.0.0", "1.1.0"]);
    rig.npm.remove_version(PI_PACKAGE, "1.1.0");
    assert_eq!(releases().await, ["1.0.0"]);
    assert!(rig.listed().await.is_empty());

    rig.store.choose_pi_versions(&["2.0.0".parse().unwrap()]).await.unwrap();
    rig.npm.deprecate(PI_PACKAGE, "The document changes.");
    assert_eq!(releases().await, ["1.0.0", "2.0.0"], "the operator's choice stands");
}

#[tokio::test]
async fn an_advisory_holds_only_for_the_versions_in_its_range() {
    let rig = Rig::new().await;
    rig.npm.publish(Package::new("pi-a", "1.0.0"));
    rig.add("pi-a").await;
    rig.pass(&[]).await;
    rig.npm.add_advisory("pi-a", "<1.0.1", "low", "Slow pattern");
    rig.npm.add_advisory("pi-a", "<2.0.0", "critical", "Runs anything");
    let titles = async || {
        rig.pass(&[]).await;
        rig.package("pi-a").await.advisories.iter().map(|advisory| advisory.title.clone()).collect::<Vec<_>>()
    };
    assert_eq!(titles().await, ["Runs anything", "Slow pattern"]);
    rig.npm.publish(Package::new("pi-a", "1.0.1"));
    assert_eq!(titles().await, ["Runs anything"]);
}
