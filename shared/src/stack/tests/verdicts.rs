use crate::{
    Finding, FindingCode, Outcome, Report, Severity, UseCase, Verdict,
    report::{
        Depth, Exchange, Extension, Kind, Mode, Network, PackageId, Phase, ProbeInfo, RunLog, Tool, UseCaseResult,
    },
    stack::{
        ConflictEffect, Member, MemberStatus, Source, StackCode, StackFile, StackReport, assess, suggest_alternatives,
    },
};

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn with_tools(path: &str, tools: &[&str]) -> Extension {
    Extension { path: path.to_owned(), tools: strings(tools), ..Extension::default() }
}

/// A `ready` task list in which each tool costs 100 tokens.
fn report(name: &str, extensions: Vec<Extension>) -> Report {
    let probe = ProbeInfo {
        probed_at: Default::default(),
        duration_ms: 1,
        piprobe_version: String::new(),
        node_version: String::new(),
        rules_version: 1,
        depth: Depth::Full,
        network: Network::Off,
        flaky: false,
        live_model: None,
        configuration: Default::default(),
    };
    let package = PackageId { name: name.to_owned(), version: "1.0.0".to_owned(), ..PackageId::default() };
    let mut report = Report::new(package, "1.11.0".to_owned(), Verdict::Ready, probe);
    for name in extensions.iter().flat_map(|extension| extension.tools.iter().chain(&extension.late_tools)) {
        report.tools.push(Tool {
            name: name.clone(),
            tokens: 100,
            modes: vec![Mode::Print],
            at_start: true,
            ..Tool::default()
        });
        report.tokens_added += 100;
    }
    report.inventory.extensions = extensions;
    report.use_cases.push(UseCaseResult {
        proof: None,
        id: UseCase::TaskList,
        outcome: Outcome::Passed,
        reason: String::new(),
        trials: Vec::new(),
    });
    report
}

fn member(report: Report) -> Member {
    Member::new(Source::from_typed(&format!("{}@1.0.0", report.package.name)).unwrap().into(), Some(report))
}

fn simple(name: &str, tools: &[&str]) -> Member {
    member(report(name, vec![with_tools("index.ts", tools)]))
}

fn predict(members: Vec<Member>) -> StackReport {
    assess(members, Vec::new(), "1.11.0", None)
}

fn failing(mut report: Report, code: FindingCode, phase: Phase) -> Report {
    let (message, advice) = ("It threw.".to_owned(), String::new());
    report.findings.push(Finding { code, severity: Severity::Error, phase, message, advice, evidence: Vec::new() });
    Report { verdict: Verdict::Broken, ..report }
}

fn tools(stack: &StackReport) -> Vec<(&str, &str)> {
    stack.tools.iter().map(|owned| (owned.tool.name.as_str(), owned.package.as_deref().unwrap())).collect()
}

#[test]
fn a_tool_registered_twice_stops_pi_and_the_suggested_filter_ends_that() {
    let pack = report("pack", vec![with_tools("a.ts", &["todo"]), with_tools("b.ts", &["fetch"])]);
    let stack = predict(vec![member(pack.clone()), simple("list", &["todo"])]);
    assert_eq!((stack.verdict, stack.starts), (Verdict::Broken, false));
    assert_eq!(
        stack.summary,
        "pack and list both register the tool todo, so Pi exits with status 1 before any model request."
    );

    let advice = &stack.conflicts[0].advice;
    let settings = format!(r#"{{"packages": [{}]}}"#, &advice[advice.find('{').unwrap()..]);
    let filtered = StackFile::parse("settings.json", settings.as_bytes()).unwrap().packages.remove(0);
    let stack = predict(vec![Member::new(filtered, Some(pack)), simple("list", &["todo"])]);
    assert_eq!((stack.verdict, stack.tokens_added), (Verdict::Ready, 200));
    assert_eq!(tools(&stack), [("fetch", "pack"), ("todo", "list")]);
}

#[test]
fn late_tools_flags_and_shortcuts_each_meet_their_own_fate() {
    let late = Extension { late_tools: strings(&["todo"]), shortcuts: strings(&["Ctrl+K"]), ..Extension::default() };
    let early = Extension { shortcuts: strings(&["ctrl+k"]), ..with_tools("index.ts", &["todo"]) };
    let stack = predict(vec![member(report("late", vec![late])), member(report("early", vec![early]))]);
    let effects: Vec<_> = stack.conflicts.iter().map(|conflict| conflict.effect).collect();
    assert_eq!(effects, [ConflictEffect::FirstWins, ConflictEffect::LastWins]);
    assert_eq!((stack.verdict, tools(&stack)), (Verdict::Ready, vec![("todo", "late")]));

    let flagged = |name| member(report(name, vec![Extension { flags: strings(&["plan"]), ..Extension::default() }]));
    assert!(!predict(vec![flagged("a"), flagged("b")]).starts);
}

#[test]
fn a_shared_command_is_only_possible_until_a_run_settles_it() {
    let extension = Extension { commands: strings(&["setup"]), ..Extension::default() };
    let members = || vec![member(report("a", vec![extension.clone()])), member(report("b", vec![extension.clone()]))];
    assert!(predict(members()).conflicts[0].possible);
    let run = |extensions| assess(members(), Vec::new(), "1.11.0", Some(&report("joint", extensions).into())).conflicts;
    assert!(run(vec![extension.clone(), Extension::default()]).is_empty());
    assert!(!run(vec![extension.clone(), extension.clone()])[0].possible);
}

#[test]
fn a_stack_takes_its_worst_members_verdict_and_never_passes_on_a_guess() {
    let with = |verdict| member(Report { verdict, ..report("b", Vec::new()) });
    let unprobed = || Member::new(Source::from_typed("new").unwrap().into(), None);
    let missing = Member { status: MemberStatus::NotFound { meant: None }, ..unprobed() };
    for (members, verdict) in [
        (vec![], Verdict::NotApplicable),
        (vec![simple("a", &[]), with(Verdict::NotApplicable)], Verdict::Ready),
        (vec![simple("a", &[]), with(Verdict::Caveats)], Verdict::Caveats),
        (vec![simple("a", &[]), unprobed()], Verdict::Pending),
        (vec![with(Verdict::NeedsSetup), unprobed()], Verdict::NeedsSetup),
        (vec![simple("a", &[]), missing], Verdict::Broken),
    ] {
        assert_eq!(predict(members).verdict, verdict);
    }
}

#[test]
fn a_failed_joint_run_breaks_the_stack_and_names_those_that_fail_alone() {
    let joint = failing(report("joint", Vec::new()), FindingCode::LoadFailed, Phase::Load);
    let stack = assess(vec![simple("a", &["x"]), simple("b", &["y"])], Vec::new(), "1.11.0", Some(&joint.into()));
    assert_eq!(
        (stack.verdict, stack.starts, stack.findings[0].code),
        (Verdict::Broken, false, StackCode::JointRunFails)
    );

    let old = member(failing(report("old", Vec::new()), FindingCode::LoadFailed, Phase::Load));
    let stack = predict(vec![simple("a", &["x"]), old]);
    assert_eq!((stack.starts, &stack.findings[0].packages), (false, &strings(&["old"])));
}

#[test]
fn code_that_a_filter_turns_off_cannot_break_a_stack() {
    let mut report = failing(report("old", Vec::new()), FindingCode::LoadFailed, Phase::Load);
    report.inventory.kinds = vec![Kind::Extension, Kind::Skill];
    let mut old = member(report);
    old.entry.filter.extensions = Some(Vec::new());
    let stack = predict(vec![simple("a", &["x"]), old]);
    assert_eq!((stack.starts, stack.verdict), (true, Verdict::Unproven));
}

#[test]
fn a_tool_that_works_only_alone_is_blamed_on_the_package_that_gates_calls() {
    let calling = |name, is_error| {
        let mut report = report(name, vec![with_tools("index.ts", &["todo"])]);
        let transcript =
            vec![Exchange { call: "todo".to_owned(), result: Some("No.".to_owned()), is_error, ..Exchange::default() }];
        report.runs.push(RunLog {
            duration_ms: 0,
            title: String::new(),
            mode: Mode::Print,
            ending: String::new(),
            transcript,
            stderr: String::new(),
        });
        report
    };
    let gate = member(report("gate", vec![Extension { hooks: strings(&["tool_call"]), ..Extension::default() }]));
    let stack =
        assess(vec![gate, member(calling("list", false))], Vec::new(), "1.11.0", Some(&calling("joint", true).into()));
    assert_eq!(stack.findings[0].message, "gate blocks list at what works alone: todo.");
}

#[test]
fn an_alternative_does_the_same_job_and_clashes_with_nobody_left() {
    let mut stack = predict(vec![simple("a", &["todo"]), simple("b", &["todo"])]);
    let clashing = report("clashing", vec![with_tools("index.ts", &["todo"])]);
    let idle = Report { use_cases: Vec::new(), ..report("idle", Vec::new()) };
    let fitting = report("fitting", vec![with_tools("index.ts", &["tasks"])]);
    suggest_alternatives(&mut stack, &[&clashing, &idle, &fitting]);
    assert_eq!(stack.conflicts[0].alternatives, ["fitting"]);
    assert!(stack.findings[0].advice.starts_with("fitting can replace a."));
}
