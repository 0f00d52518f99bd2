//! Recorded fixtures whose verdict is easy to get for the wrong reason.

use piprobe_shared::{FindingCode::*, Outcome, Severity::*, Verdict};

use crate::{builder::Expect, replay::report};

#[track_caller]
fn says(name: &str, words: &str) {
    let summary = report(name).summary;
    assert!(summary.contains(words), "{summary}");
}

#[test]
fn a_message_is_not_the_job() {
    for name in ["coming-soon", "prints-usage", "only-speaks"] {
        assert!(report(name).use_cases.iter().all(|job| job.outcome == Outcome::Untested), "{name}");
    }
}

#[test]
fn a_command_is_run_with_an_argument() {
    report("prints-usage").has(HandlerError, Note);
}

#[test]
fn a_tool_that_always_fails_or_hangs_is_a_warning() {
    report("only-tool-throws").has(ToolError, Warning);
    report("task-tool-hangs").has(Hangs, Warning);
}

#[test]
fn a_package_that_fits_no_use_case_gets_none() {
    assert_eq!(report("converts-units").use_cases, []);
}

#[test]
fn the_network_is_blamed_only_on_evidence() {
    says("crash-after-a-request", "Cannot read properties of undefined");
    report("crash-after-a-request").lacks(NeedsSetup);
    report("crash-without-service").is(Verdict::NeedsSetup);
}

#[test]
fn a_key_that_pi_sent_is_not_the_packages() {
    report("refreshes-models").lacks(SendsKey).lacks(NetworkAtLoad);
}

#[test]
fn a_lost_prompt_and_a_mode_with_no_way_out_are_findings() {
    report("swallows-prompt").has(SwallowsPrompt, Error);
    report("plan-traps").has(NoWayOut, Warning);
}
