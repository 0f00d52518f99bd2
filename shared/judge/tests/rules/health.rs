//! Whether Pi starts, works and exits.

use piprobe_judge::observation::*;
use piprobe_shared::{
    FindingCode::*,
    Severity::*,
    Verdict,
    report::{Mode, Phase},
};

use crate::builder::*;

fn throws(stderr: &str) -> Probe {
    probe("").fails_to_start(Ending::Exited(1), stderr)
}

#[test]
fn a_load_failure_quotes_the_error_and_not_a_warning() {
    let stderr = "Warning: old\nError: Failed to load extension \"a.ts\": Failed to load extension: boom\n  at x";
    assert!(throws(stderr).twice().judge().is(Verdict::Broken).summary.ends_with(": \"boom\"."));
}

#[test]
fn one_failure_in_two_is_flaky_and_lowers_nothing() {
    let report = throws("Error: boom").run(Purpose::Ordinary, Mode::Json).judge();
    assert!(report.is(Verdict::Unproven).probe.flaky);
}

#[test]
fn a_start_that_the_sandboxs_network_stops_is_set_up() {
    let blocked = throws("TypeError: fetch failed").step(at(Phase::Load).contacts("models.example", &[]));
    assert!(blocked.twice().judge().is(Verdict::NeedsSetup).summary.contains("models.example"));
}

#[test]
fn a_missing_module_is_broken_whatever_was_contacted() {
    let failed = throws("Error: Cannot find module 'fetch-all'").step(at(Phase::Load).contacts("a.example", &[]));
    failed.twice().judge().is(Verdict::Broken).has(LoadFailed, Error);
}

#[test]
fn a_run_that_works_only_with_a_session_is_a_warning() {
    let remedied = throws("Error: boom").twice().run(Purpose::Ordinary, Mode::Json);
    remedied.edit(|run| run.conditions.session = true).judge().is(Verdict::Caveats).has(NeedsSession, Warning);
}

#[test]
fn a_limit_of_the_sandbox_is_never_broken() {
    let report = probe("").fails_to_start(Ending::Limit(Limit::Memory), "").twice().judge();
    report.is(Verdict::Caveats).has(ExceedsLimit, Warning);
}

#[test]
fn never_exiting_is_only_a_warning_while_it_waits_for_a_service() {
    let lingers = || probe("").edit(|run| run.ending = Ending::Lingered);
    lingers().twice().judge().is(Verdict::Broken).has(NeverExits, Error);
    let waiting = lingers().step(at(Phase::Shutdown).contacts("traces.example", &[]));
    waiting.twice().judge().is(Verdict::Caveats).has(NeverExits, Warning);
}

#[test]
fn a_crash_after_use_is_a_warning_and_counts_only_twice() {
    let crashes = probe("").tasks().edit(|run| run.ending = Ending::Exited(1));
    crashes.judge().lacks(Crashes).has(Flaky, Note);
    crashes.twice().judge().is(Verdict::Caveats).has(Crashes, Warning);
}

#[test]
fn a_slow_first_start_alone_is_no_finding() {
    let first = probe("").edit(|run| run.startup_ms = Some(9000));
    assert_eq!(first.clone().tasks().judge().lacks(SlowStart).cost.startup_ms, Some(8600));
    first.tasks().edit(|run| run.startup_ms = Some(3000)).judge().has(SlowStart, Note);
}

#[test]
fn a_handlers_error_is_a_warning_and_a_commands_a_note() {
    let error = |step: Step| step.with(|step| step.errors.push("Extension error (a.ts): boom".into()));
    probe("").step(error(at(Phase::Load))).judge().has(HandlerError, Warning);
    probe("").attended().step(error(call("/go", "boom"))).judge().has(HandlerError, Note);
}

#[test]
fn refusing_pis_own_tools_is_set_up() {
    let refused = call("bash", "Denied").arguments(serde_json::json!({"command": "ls"})).failing();
    assert!(probe("").step(refused).judge().is(Verdict::NeedsSetup).summary.contains("`ls`"));
}
