//! Real packages at pinned versions, from the registry in npm's configuration.

use piprobe_shared::{
    Outcome, Report, UseCase, Verdict,
    stack::{self, Member, Source, StackCode},
};

use crate::user::{PI, User, findings, tools};

const WEB: &str = "pi-web-access@0.48.0";
const SUBAGENTS: &str = "pi-subagents@0.88.1";
const OTHER_SUBAGENTS: &str = "@tintinweb/pi-subagents@0.19.0";
const TODO: &str = "@juicesharp/rpiv-todo@2.11.0";
const OTHER_TODO: &str = "@99percentpeople/pi-todo@1.2.8";
const GUARD: &str = "cc-safety-net@2.4.5";
const PERMISSIONS: &str = "@gotgenes/pi-permission-system@20.7.3";
const BACKGROUND: &str = "@99percentpeople/pi-background-tasks@2.1.1";
const ALL: [&str; 12] = [
    WEB,
    SUBAGENTS,
    OTHER_SUBAGENTS,
    TODO,
    OTHER_TODO,
    GUARD,
    PERMISSIONS,
    BACKGROUND,
    "pi-mcp-adapter@2.36.0",
    "@juicesharp/rpiv-ask-user-question@2.11.0",
    "pi-lens@3.8.73",
    "context-mode@1.0.169",
];

fn name(spec: &str) -> &str {
    spec.rsplit_once('@').unwrap().0
}

#[test]
fn both_known_clashes_are_named() {
    let stack = User::on_npm().check(&format!("{TODO} {OTHER_TODO} {SUBAGENTS} {BACKGROUND} --load-only"), 1);
    let clashes: Vec<_> = stack.conflicts.iter().filter(|conflict| !conflict.possible).collect();
    assert_eq!(clashes.iter().map(|conflict| &conflict.name).collect::<Vec<_>>(), ["bg_wait", "todo"]);
    assert_eq!(clashes[0].packages, [name(SUBAGENTS), name(BACKGROUND)]);
    assert_eq!(clashes[1].packages, [name(TODO), name(OTHER_TODO)]);
    assert_eq!((stack.verdict, stack.starts), (Verdict::Broken, false));
}

#[test]
fn a_set_that_works_passes_with_its_nine_tools() {
    let stack = User::on_npm().check(&format!("{WEB} {OTHER_SUBAGENTS} {TODO} {GUARD}"), 0);
    assert_eq!(
        tools(&stack).join(" "),
        "Agent SubagentWorkflow fetch_content get_search_content get_subagent_result source_check steer_subagent todo web_search"
    );
    assert_eq!((stack.verdict, stack.findings), (Verdict::Caveats, Vec::new()));
}

#[test]
fn a_permission_system_blocks_the_others_until_it_is_given_an_allow_list() {
    let user = User::on_npm();
    let stack = user.check(&format!("{PERMISSIONS} {TODO}"), 1);
    assert_eq!(stack.verdict, Verdict::NeedsSetup);
    assert_eq!(findings(&stack, StackCode::Blocked)[0].packages, [name(PERMISSIONS), name(TODO)]);

    user.write(
        "allow.json",
        r#"{"permission": {"*": "allow", "bash": {"*": "deny", "ls *": "allow", "git status*": "allow"}}}"#,
    );
    let file = "allow.json:~/.pi/agent/extensions/pi-permission-system/config.json";
    let stack = user.check(&format!("{PERMISSIONS} {TODO} --file {file}"), 0);
    let job = &stack.packages[0].use_cases[0];
    assert_eq!((job.id, job.outcome), (UseCase::CommandGuard, Outcome::Passed));
    assert!(findings(&stack, StackCode::Blocked).is_empty());
}

#[test]
fn an_old_pi_names_the_three_packages_that_fail_on_it() {
    let stack = User::on_npm()
        .check(&format!("{SUBAGENTS} {OTHER_SUBAGENTS} {PERMISSIONS} {GUARD} --load-only --pi 0.74.0"), 1);
    assert_eq!(
        findings(&stack, StackCode::JointRunFails)[0].packages,
        [SUBAGENTS, OTHER_SUBAGENTS, PERMISSIONS].map(name)
    );
}

#[test]
#[ignore = "starts Pi on 66 pairs of packages, which takes minutes"]
fn the_prediction_agrees_with_the_real_run_for_every_pair() {
    let user = User::on_npm();
    let stored = user.run(&format!("probe --json --pi {PI} {}", ALL.join(" "))).expect(1).stdout;
    let stored: Vec<Report> = stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let member =
        |index: usize| Member::new(Source::from_typed(ALL[index]).unwrap().into(), Some(stored[index].clone()));
    let (mut disagreements, mut stopped, mut possible) = (Vec::new(), 0, Vec::new());
    for (a, b) in (0..ALL.len()).flat_map(|a| (a + 1..ALL.len()).map(move |b| (a, b))) {
        let predicted = stack::assess(vec![member(a), member(b)], Vec::new(), PI, None);
        let real = user.run(&format!("check --json --load-only --pi {PI} {} {}", ALL[a], ALL[b])).stack();
        if (predicted.starts, tools(&predicted)) != (real.starts, tools(&real)) {
            disagreements.push(format!(
                "{} and {}: {:?}, really {:?}",
                ALL[a],
                ALL[b],
                tools(&predicted),
                tools(&real)
            ));
        }
        stopped += usize::from(!real.starts);
        possible
            .extend(predicted.conflicts.into_iter().filter(|conflict| conflict.possible).map(|conflict| conflict.name));
    }
    assert_eq!((disagreements, stopped), (Vec::new(), 2));
    assert!(possible.contains(&"99settings".to_owned()), "{possible:?}");
}
