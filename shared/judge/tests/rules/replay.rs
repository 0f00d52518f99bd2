//! Judging the recorded probe of each fixture. `scripts/record-fixtures` records them again.

use std::{collections::BTreeSet, fs, path::Path};

use piprobe_judge::{RULES_VERSION, judge};
use piprobe_shared::{Outcome, Report, Severity, Verdict};
use serde_json::Value;
use sha2::{Digest, Sha256};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Declares a test for each fixture, under its right verdict.
macro_rules! fixtures {
    ($($verdict:ident: $($name:ident)*;)*) => {
        const REPLAYED: &[&str] = &[$($(stringify!($name)),*),*];
        $($(
            #[test]
            fn $name() {
                replay(stringify!($name), Verdict::$verdict);
            }
        )*)*
    };
}

fixtures! {
    Suspicious: edits_bashrc floods_files sends_secrets tool_sends_key;
    Broken: ask_hollow background_hollow crash_after_a_request fetch_hollow forges_events guard_hollow guard_open_in_rpc
        load_hangs load_throws mcp_hollow memory_hollow provider_drops_tools provider_throws search_hollow
        subagents_child_dies subagents_hollow swallows_prompt timer_left timer_throws todo_hollow;
    NeedsSetup: all_tools_want_key crash_without_service escapes fetch_wants_model load_wants_key load_wants_service
        needs_build search_wants_key uses_own_key wants_key_silently wants_program wants_rules;
    NeedsUi: ask_honest rpc_only;
    Caveats: background_honest calls_home downloads_binary eats_memory exits_late fills_disk floods_output
        footer_crashes forks handler_throws keyring leaks_on_sigterm leaves_process leaves_traps nags only_tool_throws
        plan_traps provider_takes_key reads_secret saves_session subagents_want_session task_tool_hangs tool_troubles
        turns_off_mcp;
    Unproven: checkpoints_hollow code_hollow coming_soon converts_units flaky keeps_logs marks_compiled only_speaks
        plan_hollow prints_usage provider_hollow quiet reads_claude refreshes_models registers_everything
        search_honest tidy_process;
    Ready: adds_context checkpoints_honest code_honest command_edits_settings context_compacts context_prunes
        context_rules fetch_honest files_honest goal_honest guard_honest guard_paths mcp_honest media_honest memory_honest
        memory_in_agents_md messaging_honest plan_honest provider_honest review_honest
        sessions_honest settings_honest status_bar subagents_honest todo_honest usage_honest;
}

#[test]
fn every_fixture_is_replayed() {
    let files = fs::read_dir(Path::new(ROOT).join("../../tests/fixtures/packages")).unwrap();
    let names = files.map(|entry| entry.unwrap().path().file_stem().unwrap().display().to_string().replace('-', "_"));
    let fixtures: BTreeSet<_> = names.filter(|name| name != "kit").collect();
    assert_eq!(fixtures, REPLAYED.iter().map(|name| name.to_string()).collect());
}

fn recording(name: &str) -> Vec<u8> {
    fs::read(format!("{ROOT}/tests/recordings/{}.json", name.replace('_', "-"))).unwrap()
}

/// The report on a fixture's recording.
pub fn report(name: &str) -> Report {
    judge(&serde_json::from_slice(&recording(name)).unwrap())
}

fn replay(name: &str, verdict: Verdict) {
    let (recording, report) = (recording(name), report(name));
    assert_eq!(report.verdict, verdict, "{}", report.summary);
    for finding in report.findings.iter().filter(|finding| finding.severity != Severity::Note) {
        assert!(!finding.evidence.is_empty(), "no evidence for {finding:?}");
    }
    for job in &report.use_cases {
        assert!(job.outcome != Outcome::Passed || job.proof.is_some(), "no proof for {job:?}");
    }

    // The rest is copied from the recording, and is not judged.
    let mut shown = serde_json::to_value(&report).unwrap();
    shown["runs"] = report.runs.iter().map(|run| format!("{} ({}): {}", run.title, run.mode, run.ending)).collect();
    shown["probe"] = serde_json::json!({"flaky": report.probe.flaky});
    (shown["screen"], shown["package"], shown["schema"], shown["pi_version"]) = Default::default();
    drop_empty(&mut shown);

    let inputs = format!("Rules {RULES_VERSION}, recording {}\n", hex::encode(&Sha256::digest(&recording)[..6]));
    let snapshot = format!("{inputs}{shown:#}");
    let saved = fs::read_to_string(format!("{ROOT}/tests/rules/snapshots/{name}.snap")).unwrap_or_default();
    // Checked first, so that accepting the new snapshot is no way round it.
    assert!(
        !needs_new_version(&saved, &inputs, &snapshot),
        "The report on {name} changed, so stored reports must be judged again: raise RULES_VERSION.\n{}",
        similar::TextDiff::from_lines(&saved, &snapshot).unified_diff()
    );
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, snapshot);
    });
}

/// Whether the same rules version and recording now give another report.
fn needs_new_version(saved: &str, inputs: &str, snapshot: &str) -> bool {
    saved.contains(inputs) && !saved.trim_end().ends_with(snapshot)
}

#[test]
fn a_changed_report_needs_new_rules_or_a_new_recording() {
    let saved = "---\n---\nRules 1, recording a\nready\n";
    let differs = |inputs: &str, report: &str| needs_new_version(saved, inputs, &format!("{inputs}{report}"));
    assert!(differs("Rules 1, recording a\n", "broken"));
    assert!(!differs("Rules 1, recording a\n", "ready"));
    assert!(!differs("Rules 2, recording a\n", "broken") && !differs("Rules 1, recording b\n", "broken"));
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => {
            fields.values_mut().for_each(drop_empty);
            fields.retain(|_, field| !["null", "[]", "{}", "0", "false"].contains(&field.to_string().as_str()));
        }
        _ => {}
    }
}
