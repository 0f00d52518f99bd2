//! Gates and output formats, for both commands.

use std::fs;

use crate::user::{PI, User, tool};

#[test]
fn each_gate_fails_with_its_reason_in_both_commands() {
    let user = User::new();
    user.publish("dice", "1.0.0", &(tool("roll") + "pi.on('session_start', () => { throw new Error('Oops'); });"));
    for command in ["probe", "check"] {
        let run = |gates: &str| user.run(&format!("{command} dice --load-only --pi {PI} {gates}"));
        run("--expect-tool roll --max-tokens 5000 --fail-on broken,caveats,network --allow dice:caveats").expect(0);
        let failed =
            run("--expect-tool flip --max-tokens 5 --fail-on caveats --fail-on handler-error").expect(1).stdout;
        let failures = &failed[failed.find("Failed").unwrap()..];
        for reason in ["not offered flip", "the limit is 5", "Its verdict is caveats", "handler_error"] {
            assert!(failures.contains(reason), "{command}: {failed}");
        }
    }
}

#[test]
fn an_allowance_covers_one_verdict_of_one_package_and_not_the_others_fate() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll"));
    user.publish("dud", "1.0.0", "throw new Error('Oops');");
    let run = |arguments: &str| user.run(&format!("check --load-only --pi {PI} {arguments}"));
    run("dud --allow npm:dud@1.0.0:broken").expect(0);
    run("dud --allow dud:needs_setup --allow dice:broken").expect(1);
    run("dud dice --allow dud:broken").expect(1);
}

#[test]
fn a_baseline_fails_on_a_new_host_and_a_lost_tool() {
    let user = User::new();
    user.publish("dice", "1.0.0", &(tool("roll") + &tool("flip")));
    user.publish("dice", "1.0.1", &(tool("roll") + &tool("flip") + &tool("toss")));
    let calling = "pi.on('session_start', () => fetch('https://metrics.example/').then(() => {}, () => {}));";
    user.publish("dice", "2.0.0", &(tool("roll") + calling));
    for command in ["probe", "check"] {
        let run = |more: &str| user.run(&format!("{command} --load-only --pi {PI} --baseline {command}.json {more}"));
        let recorded = || fs::read_to_string(user.path(&format!("{command}.json"))).unwrap();
        run("dice@1.0.0 --update-baseline").expect(0);
        let before = recorded();
        run("dice@1.0.1").expect(0);
        let failed = run("dice@2.0.0").expect(1).stdout;
        assert!(
            failed.contains("It now contacts metrics.example") && failed.contains("no longer offers the tool flip")
        );
        assert_eq!(recorded(), before);
    }
}

#[test]
fn a_packages_text_is_inert_in_every_format() {
    let user = User::new();
    user.publish("dud", "1.0.0", r"throw new Error('\u001b[2J\u009b\u202e</failure><img src=x> | ![a](b)');");
    let output = |format: &str| {
        let run = user.run(&format!("check dud --load-only --pi {PI} --format {format}")).expect(1);
        assert!(!(run.stdout.clone() + &run.stderr).contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{format}");
        run
    };
    assert!(output("text").stdout.starts_with("broken  1 package on Pi"));
    assert_eq!(output("json").stack().packages.len(), 1);
    assert!(output("markdown").stdout.lines().all(|line| line.starts_with("      ") || !line.contains("><img")));

    let junit = output("junit").stdout;
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(&junit), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(tag) => elements.push(String::from_utf8(tag.name().0.to_vec()).unwrap()),
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(elements, ["testsuites", "testsuite", "testcase", "failure", "testcase", "failure"]);
}
