use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::crawl::json::tests::{any_json, seeded};

fn answer(document: Value) -> Option<Answer> {
    parse(&"pi-demo".parse().unwrap(), &document.to_string()).map(|(_, answer)| answer)
}

fn published(document: Value) -> Listing {
    match answer(document) {
        Some(Answer::Published(listing)) => *listing,
        other => panic!("{other:?}"),
    }
}

fn of_manifest(manifest: Value) -> Listing {
    published(json!({"name": "pi-demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}))
}

#[test]
fn the_keyword_or_a_manifest_makes_a_pi_package() {
    let many: Vec<_> = (0..300).map(|n| format!("k{n}")).chain([KEYWORD.to_owned()]).collect();
    for manifest in [json!({"keywords": many}), json!({"keywords": "cli, pi-package"}), json!({"pi": {"skills": []}})] {
        assert!(of_manifest(manifest).is_pi);
    }
    for manifest in [json!({"keywords": ["pi", "pi-packages"]}), json!({"pi": 3}), json!({})] {
        assert!(!of_manifest(manifest).is_pi);
    }
}

#[test]
fn only_the_latest_version_decides() {
    let versions = json!({"1.0.0": {"pi": {}}, "1.1.0": {}, "2.0.0-rc.1": {"pi": {}}, "0.1": 7, "0.2.0": null});
    assert!(published(json!({"dist-tags": {"latest": "1.0.0"}, "versions": versions})).is_pi);
    let untagged = published(json!({"dist-tags": {"latest": "9.0.0"}, "versions": versions}));
    assert_eq!((untagged.latest.version.as_str(), untagged.is_pi), ("1.1.0", false));
}

#[test]
fn a_version_left_only_in_time_was_removed() {
    let time = json!({"created": "x", "unpublished": null, "0.9.0": "2026-09-01T10:00:00.000Z", "1.0.0": 5});
    let releases = published(json!({"time": time, "versions": {"1.0.0": {}}})).releases;
    let seen: Vec<_> = releases.iter().map(|r| (r.version.as_str(), r.removed, r.published_at.is_some())).collect();
    assert_eq!(seen, [("0.9.0", true, true), ("1.0.0", false, false)]);
}

#[test]
fn a_stub_is_unpublished_but_an_empty_or_foreign_document_is_nothing() {
    let stub = json!({"name": "pi-demo", "time": {"unpublished": {"time": "2026-09-09T08:00:00.000Z", "name": "ann"}}});
    assert!(matches!(answer(stub), Some(Answer::Unpublished { at: Some(_), security_hold: false, .. })));
    assert_eq!(answer(json!({"versions": {"0.0.0-stage": {}}})), Some(Answer::NotFound));
    for nothing in [json!({}), json!([]), json!({"error": "down"}), json!({"name": "pi-demo", "versions": {}})] {
        assert_eq!(answer(nothing), None);
    }
    assert_eq!(answer(json!({"name": "other", "versions": {"1.0.0": {}}})), None);
}

#[test]
fn a_security_holder_needs_all_three_signs() {
    let holder = |user: &str| {
        let versions = json!({"0.0.1-security": {"repository": "npm/security-holder"}});
        answer(json!({"versions": versions, "maintainers": [{"name": user}]}))
    };
    assert!(matches!(holder("npm"), Some(Answer::Unpublished { security_hold: true, .. })));
    assert!(matches!(holder("ann"), Some(Answer::Published(_))));
}

#[test]
fn every_way_of_naming_a_repository_gives_its_web_address() {
    for repository in [
        json!("acme/demo"),
        json!("github:acme/demo#main"),
        json!("github.com/acme/demo"),
        json!("git@github.com:acme/demo.git"),
        json!({"url": "git+ssh://git@github.com/acme/demo.git"}),
        json!({"url": "git+ssh://git@github.com:acme/demo.git"}),
        json!({"url": "ssh://git@github.com:22/acme/demo"}),
        json!([{}, {"url": "git://github.com/acme/demo.git"}]),
        json!({"url": "git+https://ann:secret@github.com/acme/demo.git/"}),
    ] {
        let listing = of_manifest(json!({"repository": repository}));
        assert_eq!(listing.metadata.repository.as_deref(), Some("https://github.com/acme/demo"), "{repository}");
    }
    for repository in [json!({}), json!("javascript:alert(1)"), json!("../demo"), json!("file:///home/ann")] {
        assert_eq!(of_manifest(json!({"repository": repository})).metadata.repository, None);
    }
}

#[test]
fn older_shapes_of_the_other_fields_are_read() {
    let listing = of_manifest(json!({
        "licenses": [{"type": "MIT"}, "ISC"], "deprecated": true, "engines": ["node"], "readme": "ERROR: No README data found!",
        "maintainers": ["ann <ann@example.com>", {"name": "ann"}, {"name": "bo@example.com"}, {"name": "cy"}],
        "peerDependencies": {"@earlier/pi-coding-agent": ">=0.70"},
        "dist": {"attestations": {"provenance": {}}},
    }));
    assert_eq!(listing.metadata.license.unwrap(), "MIT OR ISC");
    assert_eq!(listing.metadata.maintainers, ["ann", "cy"]);
    assert_eq!(listing.metadata.pi_range.unwrap(), ">=0.70");
    assert!(listing.latest.deprecated.is_some() && listing.latest.provenance && listing.readme.is_none());
    for taken_back in [json!(false), json!("")] {
        assert_eq!(of_manifest(json!({"deprecated": taken_back})).latest.deprecated, None);
    }
}

const FIELDS: &str = "keywords|license|licenses|repository|homepage|maintainers|deprecated|description|readme|pi|\
    engines|peerDependencies|dist|url|type|name|directory";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_shape_of_a_manifest_loses_the_package_or_yields_unsafe_text(
        fields in prop::collection::vec((FIELDS, any_json(FIELDS)), 0..12),
    ) {
        let listing = of_manifest(Value::from_iter(fields));
        prop_assert_eq!(&listing.latest.version, "1.0.0");
        prop_assert!(listing.metadata.maintainers.iter().all(|user| !user.contains('@')));
        for address in listing.metadata.repository.iter().chain(&listing.metadata.homepage) {
            prop_assert!(address.starts_with("http://") || address.starts_with("https://"), "{}", address);
        }
        let optional = [listing.metadata.license, listing.metadata.pi_range, listing.latest.deprecated, listing.metadata.repository_directory];
        let lines = optional.into_iter().flatten().chain(listing.metadata.keywords).chain([listing.metadata.description]);
        prop_assert!(!lines.chain(listing.metadata.maintainers).collect::<String>().contains(char::is_control));
        prop_assert!(!listing.readme.unwrap_or_default().contains('\0'));
    }

    #[test]
    fn nothing_but_the_stubs_marker_unpublishes(document in any_json("versions|time|dist-tags|latest|1\\.0\\.0|_rev")) {
        let unpublished = matches!(answer(document), Some(Answer::Unpublished { .. } | Answer::NotFound));
        prop_assert!(!unpublished);
    }
}
