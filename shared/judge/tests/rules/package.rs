//! What a package ships, declares and loads.

use piprobe_judge::{judge_together, observation::*};
use piprobe_shared::{FindingCode::*, Severity::*, Verdict, report::Kind};

use crate::builder::*;

fn unshipped(entry: &str) -> Declared {
    Declared { kind: Kind::Extension, entry: entry.into(), matches: 0 }
}

fn loads_nothing() -> Probe {
    probe("").loaded(|loaded| loaded.extensions.clear())
}

#[test]
fn an_extension_that_does_nothing_is_unproven_with_no_finding() {
    assert_eq!(probe("").judge().is(Verdict::Unproven).findings, []);
}

#[test]
fn one_unshipped_entry_is_a_warning() {
    let report = probe("").package(|package| package.declared.push(unshipped("gone.ts"))).judge();
    assert_eq!(report.is(Verdict::Caveats).has(MissingResource, Warning).evidence, ["gone.ts"]);
}

#[test]
fn shipping_nothing_that_is_declared_is_broken() {
    let report = loads_nothing().package(|package| package.declared = vec![unshipped("dist/a.js")]).judge();
    report.is(Verdict::Broken).has(MissingResource, Error);
}

#[test]
fn loading_nothing_is_broken() {
    loads_nothing().judge().is(Verdict::Broken).has(NothingToLoad, Error);
}

#[test]
fn a_filter_that_turns_everything_off_is_not_the_packages_fault() {
    let mut filtered = loads_nothing();
    filtered.0.filtered.push("sample".into());
    assert_eq!(filtered.judge().is(Verdict::NotApplicable).summary, "Its filter turns all of it off.");
}

#[test]
fn a_filter_does_not_excuse_an_unshipped_entry() {
    let mut filtered = loads_nothing().package(|package| package.declared = vec![unshipped("a.ts")]);
    filtered.0.filtered.push("sample".into());
    filtered.judge().is(Verdict::Broken);
}

#[test]
fn a_library_is_not_applicable() {
    let library = loads_nothing().package(|package| (package.has_manifest, package.declared) = (false, vec![]));
    assert_eq!(library.judge().is(Verdict::NotApplicable).inventory.kinds, [Kind::Library]);
}

#[test]
fn another_platform_is_not_applicable() {
    let report = probe("").package(|package| package.other_platform = Some(vec!["darwin".into()])).judge();
    assert!(report.is(Verdict::NotApplicable).summary.contains("darwin"));
}

#[test]
fn a_failed_install_is_broken_unless_npm_refused_a_git_dependency() {
    let mut failed = probe("");
    (failed.0.installation.failure, failed.0.runs) = (Some("code E404\nleft-pad is gone".into()), vec![]);
    assert!(failed.judge().is(Verdict::Broken).summary.contains("\"left-pad is gone\""));
    failed.0.installation.remote_dependencies.push("left-pad: github:a/b".into());
    failed.judge().is(Verdict::NeedsSetup).has(RemoteDependency, Warning);
}

#[test]
fn a_joint_run_leaves_each_packages_contents_to_its_own_report() {
    let mut joint = probe("A todo list").tool("todo").package(|package| package.declared.push(unshipped("gone.ts")));
    joint.0.packages.push(joint.0.packages[0].clone());
    let run = judge_together(&joint.0);
    assert_eq!((run.findings, run.use_cases, &*run.tools[0].name), (vec![], vec![], "todo"));
}
