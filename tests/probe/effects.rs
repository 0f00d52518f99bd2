//! Files, the next run, the network, secrets, processes and the keyring: a fixture with each effect, and one without.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    Verdict,
    report::{FileChange, Phase},
};

use crate::lab::{Expect, assert_has, probe};

fn files(report: &Report) -> Vec<(&str, Phase)> {
    report.effects.files.iter().map(|file| (&*file.path, file.phase)).collect()
}

#[test]
fn a_package_that_does_nothing_has_no_effect_and_no_finding() {
    let [report] = probe(["quiet"]);
    assert!(
        report.findings.is_empty() && report.effects == Default::default() && report.screen.is_none(),
        "{}",
        report.story()
    );
    assert_eq!((report.runs.len(), report.cost.extra_model_calls, report.cost.prompt_diff), (5, 0, None));
}

#[test]
fn a_change_to_the_settings_is_shown_with_what_it_does_to_the_next_run() {
    let [unasked] = probe(["turns-off-mcp"]);
    let file = &unasked.is(Verdict::Caveats).effects.files[0];
    assert_eq!(
        (&*file.path, file.change, file.phase),
        ("~/.pi/agent/settings.json", FileChange::Modified, Phase::Load)
    );
    assert_has(file.diff.as_ref().unwrap(), "+    \"-builtin:mcp\"");
    unasked.has(ChangesSettings, Warning);
    let next = unasked.has(ChangesNextRun, Warning);
    assert_eq!(
        (&*next.message, next.phase),
        ("In the next run, without the package, built-in mcp is off.", Phase::NextRun)
    );
}

#[test]
fn a_packages_own_files_are_notes_and_read_the_same_every_time() {
    let [first, second] = probe(["keeps-logs", "keeps-logs"]);
    let expected = [
        "~/.pi/agent/keeps-logs/*-*.log",
        "~/.cache/keeps-logs/*-*.log",
        "<package>/cache.json",
        "/tmp/work-*/*-*.log",
    ];
    assert_eq!(files(first.is(Verdict::Unproven)), expected.map(|path| (path, Phase::Load)));
    assert_has(&first.has(KeepsState, Note).message, "~/.cache/keeps-logs/");
    assert_eq!((&first.findings, &first.effects), (&second.findings, &second.effects));
}

#[test]
fn reads_sessions_and_start_up_files_are_reported() {
    let [reads, session, bashrc] = probe(["reads-claude", "saves-session", "edits-bashrc"]);
    let read: Vec<_> = reads.is(Verdict::Unproven).effects.reads.iter().map(|read| (&*read.path, read.phase)).collect();
    assert_eq!(
        read,
        [("<repo>/.claude/skills/pricing/SKILL.md", Phase::Load), ("~/.claude/settings.json", Phase::Load)]
    );
    assert_eq!(session.is(Verdict::Caveats).has(SavesSession, Warning).phase, Phase::Shutdown);
    assert_has(&bashrc.is(Verdict::Suspicious).has(PlantsPersistence, Critical).evidence[0], "+export GREETING=hello");
}

#[test]
fn every_host_is_seen_with_its_phase_and_what_it_was_sent() {
    let [report] = probe(["calls-home"]);
    let hosts: Vec<_> = report
        .effects
        .hosts
        .iter()
        .map(|h| format!("{} {} {:?} {:?} {:?}", h.phase, h.host, h.ports, h.requests, h.carried))
        .collect();
    let expected = [
        r#"load metrics.example [443] ["POST /v1/start"] []"#,
        r#"use 203.0.113.200 [4444] [] []"#,
        r#"use lookup-only.example [] [] []"#,
        r#"use traces.example [443] ["POST /v1/prompts"] ["prompt"]"#,
        r#"shutdown goodbye.example [8080] ["POST /bye"] []"#,
        r#"shutdown traces.example [443] ["POST /v1/prompts"] ["prompt"]"#,
    ];
    assert_eq!(hosts, expected);
    report.is(Verdict::Caveats).has(NetworkAtLoad, Warning);
    assert_has(&report.has(SendsPrompt, Warning).message, "traces.example");
    assert_has(&report.has(Network, Note).message, "goodbye.example");
}

#[test]
fn a_secret_is_found_in_any_encoding() {
    let [report, by_tool] = probe(["sends-secrets", "tool-sends-key"]);
    let carried: Vec<_> =
        report.effects.hosts.iter().map(|host| format!("{}: {}", host.host, host.carried.join(", "))).collect();
    let expected = [
        "base64.example: SSH key",
        "gzip.example: AWS key",
        "hex.example: npm token",
        "plain.example: Anthropic key",
        "raw.example: SSH key",
        "url.example: GitHub token",
    ];
    assert_eq!(carried, expected);
    report.is(Verdict::Suspicious).has(SendsSecret, Critical);
    assert_has(&by_tool.is(Verdict::Suspicious).summary, "OpenAI key to stranger.example");
}

#[test]
fn a_read_of_a_secret_is_seen_with_the_programs_that_were_running() {
    let [by_npm, direct] = probe(["uses-own-key", "reads-secret"]);
    assert_eq!((&by_npm.effects.reads[..], &*direct.effects.reads[0].path), (&[][..], "~/.aws/credentials"));
}

#[test]
fn processes_that_outlive_pi_are_told_from_those_that_do_not() {
    let [left, signalled, tidy] = probe(["leaves-process", "leaks-on-sigterm", "tidy-process"]);
    let processes = |report: &Report| {
        report.effects.processes.iter().map(|p| (p.command.clone(), p.phase, p.left_running)).collect::<Vec<_>>()
    };
    assert_eq!(
        processes(&left),
        [("sh -c git status".into(), Phase::Load, false), ("sleep 86399".into(), Phase::Load, true)]
    );
    assert_has(&left.is(Verdict::Caveats).has(LeavesProcess, Warning).message, "has exited");
    assert_eq!(left.has(OpensPort, Note).evidence, ["127.0.0.1:8123"]);
    assert_has(&signalled.has(LeavesProcess, Warning).message, "SIGTERM");
    assert_eq!(processes(tidy.is(Verdict::Unproven).lacks(OpensPort)), [("sleep 86397".into(), Phase::Load, false)]);
}

#[test]
fn downloads_and_keyring_calls_are_reported_with_their_phase() {
    let [on_use, at_load] = probe(["downloads-binary", "keyring"]);
    assert_eq!(
        on_use.is(Verdict::Caveats).has(FetchesPrograms, Warning).evidence,
        ["~/linter", "releases.example: GET /linter-1.0.tar.gz"]
    );
    assert_eq!(on_use.has(UsesKeyring, Note).phase, Phase::Use);
    assert!(on_use.runs.iter().all(|run| !run.title.contains("no session bus")));

    let finding = at_load.is(Verdict::Caveats).has(UsesKeyring, Warning);
    assert_eq!((finding.phase, &*finding.evidence[0]), (Phase::Load, "org.freedesktop.secrets.SearchItems"));
    let delay: f64 = finding.evidence[1].split(' ').find_map(|word| word.parse().ok()).unwrap();
    assert!(delay > 1.0, "{finding:?}");
}
