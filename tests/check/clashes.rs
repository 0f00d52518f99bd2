//! What packages do to each other.

use piprobe_npm_standin::Package;
use piprobe_shared::{
    Verdict,
    stack::{ConflictEffect, StackCode},
};
use serde_json::json;

use crate::user::{User, extension, findings, tool, tools};

#[test]
fn a_tool_clash_stops_pi_and_the_suggested_filter_fixes_it() {
    let user = User::new();
    let pack = Package::new("pack", "1.0.0").set("pi", json!({"extensions": ["./a.ts", "./b.ts"]}));
    user.npm().publish(pack.file("a.ts", extension(&tool("roll"))).file("b.ts", extension(&tool("flip"))));
    user.publish("dice", "1.0.0", &tool("roll"));

    let stack = user.check("pack dice --load-only", 1);
    assert_eq!((stack.verdict, stack.starts, stack.predicted), (Verdict::Broken, false, false));
    let [conflict] = &stack.conflicts[..] else { panic!("{:?}", stack.conflicts) };
    assert_eq!((conflict.name.as_str(), conflict.effect), ("roll", ConflictEffect::PiExits));
    assert_eq!(conflict.packages, ["pack", "dice"]);

    let filter = &conflict.advice[conflict.advice.find('{').unwrap()..];
    user.write("settings.json", format!(r#"{{"packages": [{filter}, "npm:dice@1.0.0"]}}"#));
    let stack = user.check("settings.json --load-only", 0);
    assert_eq!((tools(&stack), stack.conflicts.len()), (vec!["flip", "roll"], 0));
}

#[test]
fn a_flag_clash_stops_pi() {
    let user = User::new();
    for name in ["first", "second"] {
        user.publish(name, "1.0.0", "pi.registerFlag('loud', { type: 'boolean', description: 'Loud' });");
    }
    let stack = user.check("first second --load-only", 1);
    assert!(!stack.starts);
    assert_eq!(findings(&stack, StackCode::FlagClash).len(), 1);
}

#[test]
fn silent_clashes_are_reported_with_what_pi_does_and_fail_only_on_request() {
    let user = User::new();
    let body = format!(
        "pi.on('session_start', () => {{ {} }});
        pi.registerCommand('dice', {{ description: 'Dice', handler: async () => {{}} }});
        pi.registerShortcut('ctrl+alt+d', {{ description: 'Dice', handler: async () => {{}} }});
        if (!globalThis.taken) pi.registerCommand('agreed', {{ description: 'Once', handler: async () => {{}} }});
        globalThis.taken = true;",
        tool("roll")
    );
    user.publish("first", "1.0.0", &body);
    user.publish("second", "1.0.0", &body);
    let stack = user.check("first second --load-only --fail-on command_clash", 1);
    let seen: Vec<_> = stack.conflicts.iter().map(|conflict| (conflict.name.as_str(), conflict.effect)).collect();
    assert_eq!(
        seen,
        [
            ("roll", ConflictEffect::FirstWins),
            ("ctrl+alt+d", ConflictEffect::LastWins),
            ("dice", ConflictEffect::Renamed)
        ]
    );
    assert!(stack.verdict.passes());
    assert_eq!(stack.tools[0].package.as_deref(), Some("first"));
}

#[test]
fn a_package_that_refuses_or_hides_anothers_tool_is_found() {
    let user = User::new();
    user.publish("dice", "1.0.0", &(tool("roll") + &tool("flip")));
    user.publish(
        "killjoy",
        "1.0.0",
        "pi.on('tool_call', (event) => event.toolName === 'roll' ? { block: true, reason: 'No dice.' } : undefined);
        pi.on('session_start', () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== 'flip')));",
    );
    let stack = user.check("dice killjoy", 0);
    let messages: Vec<_> =
        findings(&stack, StackCode::Blocked).iter().map(|finding| finding.message.as_str()).collect();
    assert_eq!(
        messages,
        ["Together with the others, dice no longer offers flip.", "killjoy blocks dice at what works alone: roll."]
    );
}

#[test]
fn packages_that_work_alone_and_crash_together_are_a_broken_stack() {
    let user = User::new();
    for name in ["first", "second"] {
        user.publish(
            name,
            "1.0.0",
            "if (globalThis.taken) throw new Error('The seat is taken'); globalThis.taken = true;",
        );
    }
    let stack = user.check("first second --load-only", 1);
    assert!(stack.packages.iter().all(|report| report.verdict.passes()));
    assert_eq!(stack.verdict, Verdict::Broken);
    assert!(format!("{:?}", findings(&stack, StackCode::JointRunFails)).contains("The seat is taken"));
}
