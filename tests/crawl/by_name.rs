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

use crate::test_env::{DISCOVER, TestEnv, is_packument};

#[tokio::test]
async fn an_added_package_is_stored_with_its_metadata_and_no_address() {
    let env = TestEnv::new().await;
    let published = "2026-09-01T10:00:00Z".parse().unwrap();
    env.npm.publish(Package::new("@acme/pi-todo", "0.9.0"));
    env.npm.publish(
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
    env.npm
        .publish(Package::new("@acme/pi-todo", "2.0.0-rc.1").tag("next").maintainers(["bo"]).file("README.md", "# 2"));

    assert_eq!(env.add("@acme/pi-todo").await, Outcome::Admitted);
    let row = env.package("@acme/pi-todo").await;
    assert_eq!((row.version.as_deref(), row.published_at, row.provenance), (Some("1.0.0"), Some(published), true));
    assert_eq!(row.description, "A todo list:\\u{0} tracks the agent's tasks");
    assert_eq!((row.license.as_deref(), row.pi_range.as_deref()), (Some("MIT"), Some("^1.5")));
    assert_eq!(row.repository.as_deref(), Some("https://git.example/acme/pi"));
    assert_eq!(row.repository_directory.as_deref(), Some("packages/todo"));
    assert_eq!(*row.maintainers, ["bo"]);
    assert_eq!((row.monthly_downloads, row.use_cases.first()), (Some(120), Some(&UseCase::TaskList)));
    assert!(!format!("{row:?}").contains("example.com"));
    assert_eq!(env.all::<version::Entity>().await.len(), 3);
    assert_eq!(env.all::<readme::Entity>().await[0].markdown, "# 2");
}

#[tokio::test]
async fn starter_names_that_the_registry_lacks_are_not_found_and_harm_nothing() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-lens", "1.0.0"));
    env.npm.publish(Package::new("pi-unasked", "1.0.0"));

    let summary = env.pass(&["--starter=on"]).await;
    assert_eq!(env.listed_names().await, ["pi-lens"]);
    assert_eq!((summary.not_found.len(), summary.failures.len(), summary.registry_failed()), (22, 0, false));
    assert!(summary.to_string().contains("Not found in this registry: "), "{summary}");
    assert_eq!(*env.package("pi-code").await.state, State::NotFound);
    assert_eq!(env.package("pi-lens").await.monthly_downloads, None);
    assert!(env.requests_for("search?").is_empty() && env.requests_for("_all_docs").is_empty());

    env.npm.publish(Package::new("pi-code", "1.0.0"));
    assert_eq!(env.pass(&["--starter=on"]).await.admitted, 1);
}

#[tokio::test]
async fn only_the_operator_can_list_what_is_not_a_pi_package() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::library("left-pad", "1.0.0"));
    env.store.request_package(&"left-pad".parse().unwrap(), Origin::Requested).await.unwrap();
    env.pass(&[]).await;
    assert_eq!(*env.package("left-pad").await.state, State::NotPi);
    assert_eq!(env.add("left-pad").await, Outcome::Admitted);
    assert_eq!(env.add("left-pda").await, Outcome::NotFound);
}

#[tokio::test]
async fn an_unchanged_catalog_costs_conditional_requests_and_changes_nothing() {
    let env = TestEnv::new().await;
    for n in 0..20 {
        env.npm.publish(Package::new(&format!("pi-{n}"), "1.0.0").downloads(5).file("README.md", "# Hello"));
    }
    env.npm.publish(Package::library("raspberry-pi", "1.0.0"));
    env.pass(DISCOVER).await;
    let revisions = async || env.listed().await.into_values().map(|row| row.revision).collect::<Vec<_>>();
    let before = revisions().await;
    env.npm.take_requests();

    assert_eq!(env.pass(DISCOVER).await.same, 20);
    let statuses: Vec<_> = env.npm.requests().iter().filter(|r| is_packument(r)).map(|r| r.status).collect();
    assert_eq!(statuses, [304; 20]);
    assert_eq!(revisions().await, before);
}

#[tokio::test]
async fn a_withdrawn_package_keeps_its_history_and_can_return() {
    let env = TestEnv::new().await;
    let names = ["pi-held", "pi-purged", "pi-quiet", "pi-stub"];
    for name in names {
        env.npm.publish(Package::new(name, "1.0.0").set("description", "Once here").downloads(9));
    }
    env.pass(DISCOVER).await;
    env.npm.hold_for_security("pi-held");
    env.npm.purge("pi-purged");
    env.npm.unpublish_quietly("pi-quiet");
    env.npm.unpublish("pi-stub");

    assert_eq!(env.pass(DISCOVER).await.withdrawn, 4);
    env.pass(DISCOVER).await;
    for name in names {
        let row = env.package(name).await;
        assert_eq!((*row.state, row.version.as_deref()), (State::Unpublished, Some("1.0.0")), "{name}");
        assert_eq!((row.description.as_str(), row.monthly_downloads), ("Once here", Some(9)));
        assert_eq!((row.unpublished_at.is_some(), row.security_hold), (true, name == "pi-held"));
    }
    assert!(env.all::<version::Entity>().await.iter().all(|version| version.removed));
    let kinds: Vec<_> = env.all::<change::Entity>().await.iter().map(|change| *change.kind).collect();
    assert_eq!(kinds, [ChangeKind::Unpublished; 4]);

    env.npm.publish(Package::new("pi-stub", "2.0.0"));
    env.pass(&[]).await;
    assert!(env.is_listed_at("pi-stub", "2.0.0").await);
    assert_eq!(env.package("pi-stub").await.unpublished_at, None);
}

#[tokio::test]
async fn deprecating_removing_a_version_and_dropping_the_keyword_all_show() {
    let env = TestEnv::new().await;
    for (name, version) in [("pi-old", "1.0.0"), ("pi-back", "1.0.0"), ("pi-back", "1.1.0"), ("pi-left", "1.0.0")] {
        env.npm.publish(Package::new(name, version));
    }
    env.pass(DISCOVER).await;
    env.npm.deprecate("pi-old", "Use pi-new.");
    env.npm.remove_version("pi-back", "1.1.0");
    env.npm.publish(Package::library("pi-left", "2.0.0"));
    env.pass(DISCOVER).await;

    assert_eq!(env.package("pi-old").await.deprecated.as_deref(), Some("Use pi-new."));
    assert_eq!(*env.all::<change::Entity>().await[0].kind, ChangeKind::Deprecated);
    assert!(env.is_listed_at("pi-back", "1.0.0").await);
    assert!(env.all::<version::Entity>().await.iter().all(|row| row.removed == (row.version == "1.1.0")));
    assert_eq!(*env.package("pi-left").await.state, State::NotPi);
}

#[tokio::test]
async fn pi_releases_are_those_that_users_would_install() {
    let env = TestEnv::new().await;
    let releases = async || {
        env.pass(&[]).await;
        let mut versions: Vec<_> = env.all::<pi_version::Entity>().await.into_iter().map(|row| row.version).collect();
        versions.sort();
        versions
    };
    for (version, tag) in [("1.0.0", "latest"), ("1.1.0", "latest"), ("1.2.0-rc.1", "next"), ("2.0.0", "next")] {
        env.npm.publish(Package::library(PI_PACKAGE, version).tag(tag));
    }
    assert_eq!(releases().await, ["1.0.0", "1.1.0"]);
    env.npm.remove_version(PI_PACKAGE, "1.1.0");
    assert_eq!(releases().await, ["1.0.0"]);
    assert!(env.listed().await.is_empty());

    env.store.choose_pi_versions(&["2.0.0".parse().unwrap()]).await.unwrap();
    env.npm.deprecate(PI_PACKAGE, "The document changes.");
    assert_eq!(releases().await, ["1.0.0", "2.0.0"], "the operator's choice stands");
}

#[tokio::test]
async fn an_advisory_holds_only_for_the_versions_in_its_range() {
    let env = TestEnv::new().await;
    env.npm.publish(Package::new("pi-a", "1.0.0"));
    env.add("pi-a").await;
    env.pass(&[]).await;
    env.npm.add_advisory("pi-a", "<1.0.1", "low", "Slow pattern");
    env.npm.add_advisory("pi-a", "<2.0.0", "critical", "Runs anything");
    let titles = async || {
        env.pass(&[]).await;
        env.package("pi-a").await.advisories.iter().map(|advisory| advisory.title.clone()).collect::<Vec<_>>()
    };
    assert_eq!(titles().await, ["Runs anything", "Slow pattern"]);
    env.npm.publish(Package::new("pi-a", "1.0.1"));
    assert_eq!(titles().await, ["Runs anything"]);
}
