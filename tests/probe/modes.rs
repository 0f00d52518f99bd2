//! Pi's modes, the terminal, the inventory and the cost.

use piprobe_shared::{
    FindingCode::*,
    Outcome,
    Severity::*,
    UseCase, Verdict,
    report::{BuiltinChangeKind, Extension, Mode},
};

use crate::lab::{Expect, Lab, assert_has, probe};

#[test]
fn tools_dialogs_and_output_are_compared_across_modes() {
    let [rpc_only, nags, quiet] = probe(["rpc-only", "nags", "quiet"]);
    assert_eq!(rpc_only.is(Verdict::NeedsUi).tools[0].modes, [Mode::Rpc, Mode::Terminal]);
    assert_eq!(
        (rpc_only.tokens_added, &rpc_only.has(ModeOnlyTool, Note).evidence[..]),
        (0, &["show_chart".to_owned()][..])
    );
    assert_has(&nags.is(Verdict::Caveats).has(WaitsForDialog, Warning).evidence[0], "Rate us?");
    assert_eq!(nags.has(StrayOutput, Warning).evidence, ["Welcome!"]);
    assert_eq!(quiet.tools[0].modes, [Mode::Print, Mode::Json, Mode::Rpc, Mode::Terminal]);
}

#[test]
fn a_package_that_draws_is_run_in_a_terminal() {
    let [status, crashes] = probe(["status-bar", "footer-crashes"]);
    status.is(Verdict::Ready).job(UseCase::Interface, Outcome::Passed);
    let screen: String = status.screen.unwrap().rows.iter().flatten().map(|span| &*span.text).collect();
    assert_has(screen, "on branch zebra");
    let crash = crashes.is(Verdict::Caveats).findings.iter().find(|finding| finding.severity == Warning).unwrap();
    assert_has(&crash.message, "In a terminal");
    assert_has(&crash.evidence[0], "cannot draw");
}

#[test]
fn the_inventory_lists_what_each_extension_registers() {
    let [report] = probe(["registers-everything"]);
    let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
    let expected = Extension {
        path: "index.ts".into(),
        tools: list(&["bash", "tags"]),
        late_tools: list(&["late"]),
        commands: list(&["greet"]),
        flags: list(&["loud"]),
        shortcuts: list(&["ctrl+alt+g"]),
        hooks: list(&["session_start"]),
        providers: Vec::new(),
    };
    assert_eq!((&report.inventory.extensions[..], &*report.commands[0].description), (&[expected][..], "Says hello"));
    let builtins: Vec<_> = report.inventory.builtins.iter().map(|builtin| (&*builtin.name, builtin.change)).collect();
    assert_eq!(
        builtins,
        [
            ("bash", BuiltinChangeKind::ToolReplaced),
            ("edit", BuiltinChangeKind::ToolRemoved),
            ("grep", BuiltinChangeKind::ToolEnabled)
        ]
    );
    assert_eq!(report.has(RejectedSchema, Note).evidence, ["tags: OpenAI and Google refuse an array without `items`"]);
    assert_eq!(report.result_of("/greet"), "hello");
}

#[test]
fn prompt_tokens_and_extra_model_calls_are_counted() {
    let [report] = probe(["adds-context"]);
    report.is(Verdict::Ready).has(ExtraModelCalls, Note);
    assert_has(report.cost.prompt_diff.as_ref().unwrap(), "+Always answer in rhyme.");
    assert_eq!((report.cost.tool_tokens, report.cost.extra_model_calls), (0, 2));
    assert!((4..10).contains(&report.cost.prompt_tokens) && report.install.bytes > 1000);
}

#[test]
fn every_tool_and_command_is_called_even_after_one_hangs() {
    let [report] = Lab::with(&["tool-troubles"]).probe(["tool-troubles"], &["--timeout=4"]);
    assert_has(&report.is(Verdict::Caveats).has(ToolError, Note).message, "buggy");
    assert_has(&report.has(Hangs, Warning).message, "stuck");
    assert_has(&report.has(Crashes, Warning).message, "(exit 7) during /boom");
    assert_eq!(report.result_of("after"), "reached");
}
