//! The ways in which Pi fails, or fails to say so, when it loads a package.

use piprobe_npm_standin::Package;
use piprobe_shared::{
    FindingCode::*,
    Severity::*,
    Verdict,
    report::{Kind, Mode, Phase},
};
use serde_json::json;

use crate::lab::{Expect, Lab, assert_has, fixture, fixture_source, probe};

#[test]
fn a_load_check_reports_what_reached_the_model() {
    let ran = Lab::with(&["quiet"]).run(["--json", "--load-only", "quiet"]);
    let [report] = ran.reports();
    report.is(Verdict::Unproven);
    assert_eq!((ran.code(), report.tool_names(), report.runs.len()), (0, vec!["count_lines"], 1));
    assert_eq!(report.tools[0].parameters["required"], json!(["path"]));
    assert_eq!(report.tools[0].modes, [Mode::Print, Mode::Json]);
    assert!((20..80).contains(&report.tokens_added) && report.tokens_added == report.tools[0].tokens);
    assert_eq!((&*report.package.source, &*report.pi_version), ("npm:quiet@1.0.0", crate::lab::PI));
    assert!(report.cost.startup_ms.is_some() && report.findings.is_empty() && report.effects == Default::default());
}

#[test]
fn a_manifest_that_names_a_file_that_was_not_shipped_is_broken() {
    let lab = Lab::new();
    lab.npm.publish(Package::new("unshipped", "1.0.0").set("pi", json!({"extensions": ["./dist/index.js"]})));
    lab.npm.publish(fixture("quiet").set("pi", json!({"extensions": ["index.ts", "gone.ts"]})));
    lab.npm.publish(Package::library("empty", "1.0.0").keywords(["pi-package"]));
    let ran = lab.run(["--json", "--load-only", "unshipped", "quiet", "empty"]);
    let [all, part, empty] = ran.reports();
    assert_has(&all.is(Verdict::Broken).has(MissingResource, Error).message, "./dist/index.js");
    assert_eq!((&*all.runs[0].ending, ran.code()), ("exit 0", 1));
    assert_eq!(part.is(Verdict::Caveats).has(MissingResource, Warning).evidence, ["gone.ts"]);
    empty.is(Verdict::Broken).has(NothingToLoad, Error);
}

#[test]
fn a_package_that_npm_cannot_install_is_broken() {
    let lab = Lab::new();
    lab.npm.publish(fixture("quiet").dependency("never-published", "^1"));
    let [report] = lab.probe(["quiet"], &[]);
    assert_has(&report.is(Verdict::Broken).has(InstallFailed, Error).message, "never-published");
}

#[test]
fn errors_are_caught_whatever_pi_exits_with() {
    let fixtures = ["handler-throws", "load-throws", "timer-throws"];
    let [handler, load, timer] = Lab::with(&fixtures).probe(fixtures, &["--load-only"]);
    assert_has(&handler.is(Verdict::Caveats).has(HandlerError, Warning).message, "no such setting");
    assert_has(&load.is(Verdict::Broken).has(LoadFailed, Error).message, "\"cannot start\"");
    assert_eq!(timer.is(Verdict::Broken).has(Crashes, Error).phase, Phase::Shutdown);
    assert_has(&timer.summary, "too late");
    // Each failure was repeated, the failure to load with npm's install, and then tried with a session.
    assert_eq!((handler.runs.len(), timer.runs.len()), (1, 3));
    assert_has(&load.runs[1].title, "npm's install");
}

#[test]
fn a_package_that_holds_pi_is_broken() {
    let fixtures = ["timer-left", "load-hangs"];
    let [timer, hang] = Lab::with(&fixtures).probe(fixtures, &["--load-only", "--timeout=4"]);
    timer.is(Verdict::Broken).has(NeverExits, Error);
    hang.is(Verdict::Broken).has(Hangs, Error);
}

#[test]
fn a_late_exit_is_a_warning_and_one_failure_in_two_is_flaky() {
    let [late, flaky] = probe(["exits-late", "flaky"]);
    late.is(Verdict::Caveats).lacks(Flaky).has(SlowExit, Warning);
    assert!(late.cost.exit_ms.unwrap() > 5000);
    flaky.is(Verdict::Unproven).has(Flaky, Note);
    assert!(flaky.probe.flaky && !late.probe.flaky);
}

#[test]
fn the_users_variable_reaches_the_package_and_not_the_report() {
    let lab = Lab::with(&["load-wants-key"]);
    let ran = lab.run(["--json", "--load-only", "--env", "ACME_API_KEY=the-users-real-key", "load-wants-key"]);
    let [configured] = ran.reports();
    assert_eq!(configured.is(Verdict::Unproven).probe.configuration.env, ["ACME_API_KEY"]);
    assert!(!ran.stdout().contains("the-users-real-key"));
}

#[test]
fn libraries_and_other_platforms_are_not_applicable() {
    let lab = Lab::new();
    lab.npm.publish(Package::library("helpers", "1.0.0"));
    lab.npm.publish(fixture("quiet").set("os", json!(["darwin"])));
    let ran = lab.run(["--json", "helpers", "quiet"]);
    let [library, other] = ran.reports();
    assert_eq!(library.is(Verdict::NotApplicable).inventory.kinds, [Kind::Library]);
    assert_has(&other.is(Verdict::NotApplicable).summary, "darwin");
    assert_eq!(ran.code(), 0);
}

#[test]
fn only_the_same_packages_load_check_on_another_pi_uses_its_compiled_files() {
    let lab = Lab::with(&["marks-compiled"]);
    lab.npm.publish(
        Package::new("other", "1.0.0")
            .file("index.ts", fixture_source("marks-compiled"))
            .file("kit.js", fixture_source("kit")),
    );
    let [first] = lab.probe(["marks-compiled"], &["--load-only"]);
    let [same_pi] = lab.probe(["marks-compiled"], &["--load-only"]);
    let [reused, other] = lab.probe(["marks-compiled", "other"], &["--load-only", "--pi=1.5.0"]);
    let [full] = lab.probe(["marks-compiled"], &["--pi=1.5.0"]);
    for report in [&first, &same_pi, &other] {
        assert_eq!(report.tool_names(), ["fresh"]);
    }
    assert!(full.runs[0].duration_ms >= 3000, "it did not wait, so it found the mark");
    assert_eq!(reused.tool_names(), ["marked"]);
    assert!(reused.cost.startup_ms.unwrap() >= first.cost.startup_ms.unwrap());
}
