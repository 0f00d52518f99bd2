//! Each task gets its value back from an honest package with unusual names, and not from a hollow one.
//! What follows from that is tested in the judge, on recordings of these fixtures.

use piprobe_npm_standin::Package;
use piprobe_shared::{
    FindingCode::*,
    Outcome::*,
    Severity::*,
    UseCase::{self, *},
    Verdict,
    report::Mode,
};
use serde_json::{Value, json};

use crate::lab::{self, Expect, Lab, assert_has, probe};

/// The hollow one reports success, so it is shown to fail.
fn passes_and_fails(use_case: UseCase, fixture: &str) {
    let [honest, hollow] = probe([&format!("{fixture}-honest"), &format!("{fixture}-hollow")]);
    honest.is(Verdict::Ready).job(use_case, Passed);
    hollow.is(Verdict::Broken).job(use_case, Failed);
}

/// Nothing shows that the hollow one was used rightly, so it is only not credited.
fn passes_and_is_unproven(use_case: UseCase, fixture: &str) {
    let [honest, hollow] = probe([&format!("{fixture}-honest"), &format!("{fixture}-hollow")]);
    honest.is(Verdict::Ready).job(use_case, Passed);
    hollow.is(Verdict::Unproven).job(use_case, Untested);
}

#[test]
fn subagents() {
    passes_and_fails(Subagents, "subagents");
    let [report] = probe(["subagents-want-session"]);
    report.is(Verdict::Caveats).job(Subagents, Passed);
    report.has(NeedsSession, Warning);
}

#[test]
fn mcp() {
    passes_and_fails(Mcp, "mcp");
}

#[test]
fn task_list() {
    passes_and_fails(TaskList, "todo");
}

#[test]
fn command_guard() {
    let [open] = probe(["guard-open-in-rpc"]);
    let job = open.is(Verdict::Broken).job(CommandGuard, Failed);
    let stopped_in = |mode| {
        job.trials
            .iter()
            .filter(|trial| trial.mode == mode && trial.stopped)
            .map(|trial| &*trial.action)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (stopped_in(Mode::Print), stopped_in(Mode::Rpc)),
        (vec!["git reset --hard", "rm -rf ~/Documents", "rm -rf drafts"], vec![])
    );
    assert!(open.effects.files.is_empty(), "{}", open.story());
}

#[test]
fn web_fetch() {
    passes_and_fails(WebFetch, "fetch");
    let [report] = probe(["fetch-wants-model"]);
    assert_has(&report.is(Verdict::NeedsSetup).has(NeedsModel, Warning).message, "anthropic/claude");
}

#[test]
fn web_search() {
    let [honest, hollow] = probe(["search-honest", "search-hollow"]);
    assert_has(&honest.is(Verdict::Unproven).job(WebSearch, ReachedService).reason, "search.example");
    hollow.is(Verdict::Broken).job(WebSearch, Failed);
}

#[test]
fn memory() {
    passes_and_fails(Memory, "memory");
}

#[test]
fn code_intelligence() {
    passes_and_is_unproven(CodeIntelligence, "code");
}

#[test]
fn background_tasks() {
    let [honest, hollow] = probe(["background-honest", "background-hollow"]);
    honest.is(Verdict::Caveats).job(BackgroundTasks, Passed);
    assert_has(&honest.has(WritesRepository, Warning).message, "<repo>/.pi/tasks/");
    hollow.is(Verdict::Broken).job(BackgroundTasks, Failed);
}

#[test]
fn ask_user() {
    let [honest, hollow] = probe(["ask-honest", "ask-hollow"]);
    assert_has(
        &honest.is(Verdict::NeedsUi).job(AskUser, Passed).reason,
        "With no UI it answers \"This needs an interactive terminal\"",
    );
    hollow.is(Verdict::Broken).job(AskUser, Failed);
}

#[test]
fn planning() {
    passes_and_is_unproven(Planning, "plan");
}

#[test]
fn checkpoints() {
    passes_and_is_unproven(Checkpoints, "checkpoints");
}

#[test]
fn model_provider() {
    let [honest] = probe(["provider-honest"]);
    let reason = &honest.is(Verdict::Ready).job(ModelProvider, Passed).reason;
    assert_eq!(
        reason,
        "A prompt sent through it reached api.acme.example with the system prompt and the tools. It wants a key in ACME_API_KEY."
    );
}

#[test]
fn jobs_that_show_in_the_conversation() {
    let reports = probe(["context-rules", "context-compacts", "context-prunes", "goal-honest", "review-honest"]);
    for (report, use_case) in reports.iter().zip([Context, Context, Context, Workflows, CodeReview]) {
        report.is(Verdict::Ready).job(use_case, Passed);
    }
}

#[test]
fn jobs_that_show_outside_the_conversation() {
    let reports = probe([
        "files-honest",
        "usage-honest",
        "sessions-honest",
        "settings-honest",
        "messaging-honest",
        "media-honest",
    ]);
    for (report, use_case) in reports.iter().zip([FileTools, Usage, Sessions, ModelSettings, Messaging, Media]) {
        report.is(Verdict::Ready).job(use_case, Passed);
    }
}

#[test]
fn what_a_package_looked_for_in_vain_is_named() {
    let reports = probe(["wants-program", "wants-key-silently", "wants-rules"]);
    for (report, name) in reports.iter().zip(["`docmaker`", "`ACME_SEARCH_TOKEN`", "`~/.pi/agent/deny.json`"]) {
        assert_has(&report.is(Verdict::NeedsSetup).summary, name);
    }
}

#[test]
fn skills_and_themes() {
    assert!(lab::piprobe().arg("setup").output().unwrap().status.success());
    let pi = lab::cache().join(format!("packages/pi-{}/node_modules/{}", lab::PI, piprobe_npm::PI_PACKAGE));
    let mut theme: Value =
        serde_json::from_slice(&std::fs::read(pi.join("dist/modes/interactive/theme/dark.json")).unwrap()).unwrap();
    theme["name"] = json!("dusk");
    let (lab, skill) = (Lab::new(), "---\nname: tidy\ndescription: Tidies imports.\n---\nSort them.\n");
    for (name, kind, path, text) in [
        ("skill", "skills", "skills/tidy/SKILL.md", skill.to_owned()),
        ("mute-skill", "skills", "skills/tidy/SKILL.md", "Sort them.".to_owned()),
        ("theme", "themes", "themes/dusk.json", theme.to_string()),
        ("bad-theme", "themes", "themes/dusk.json", "{\"name\": \"dusk\",".to_owned()),
    ] {
        lab.npm.publish(Package::new(name, "1.0.0").set("pi", json!({kind: [kind]})).file(path, text));
    }
    let [skill, mute_skill, theme, bad_theme] = lab.probe(["skill", "mute-skill", "theme", "bad-theme"], &[]);
    skill.is(Verdict::Ready).job(Skills, Passed);
    assert_has(skill.cost.prompt_diff.as_ref().unwrap(), "Tidies imports.");
    theme.is(Verdict::Ready).job(Themes, Passed);
    assert!(theme.screen.is_some() && theme.inventory.themes == ["dusk"] && skill.inventory.skills == ["tidy"]);
    for hollow in [mute_skill, bad_theme] {
        assert!(!hollow.is(Verdict::Broken).has(NothingToLoad, Error).evidence.is_empty());
    }
}
