use piprobe_shared::{UseCase, UseCase::*, report::Kind};
use strum::VariantArray;

use super::{BUILT_IN, Evidence, Rules, classify};

fn described<'a>(name: &'a str, description: &'a str) -> Evidence<'a> {
    Evidence { name, description, ..Evidence::default() }
}

fn probed<'a>(description: &'a str, tools: &[&'a str], hooks: &[&'a str]) -> Evidence<'a> {
    Evidence {
        tools: tools.iter().map(|name| (*name, "")).collect(),
        hooks: hooks.to_vec(),
        kinds: vec![Kind::Extension],
        ..described("acme", description)
    }
}

#[test]
fn every_use_case_has_rules() {
    assert_eq!(BUILT_IN.needs.keys().copied().collect::<Vec<_>>(), UseCase::VARIANTS);
}

#[test]
fn words_alone_give_a_main_job_in_english_and_chinese() {
    for (name, description, job) in [
        ("@acme/pi-lookout", "Searches the web and returns cited answers", WebSearch),
        ("@acme/pi-todo", "", TaskList),
        ("pi-stop-loss", "Blocks destructive shell commands", CommandGuard),
        ("pi-loop-guard", "Notices when the agent repeats itself", Workflows),
        ("pi-acme", "Model Context Protocol client", Mcp),
        ("pi-acme", "跨会话的长期记忆", Memory),
        ("pi-acme", "任务完成后发送飞书通知", Messaging),
    ] {
        assert_eq!(classify(&described(name, description)).first(), Some(&job), "{name}: {description}");
    }
}

#[test]
fn a_scope_or_a_denial_is_no_evidence() {
    assert_eq!(classify(&described("@memory/pi-acme", "An extension, without MCP")), []);
}

#[test]
fn keywords_and_the_readme_speak_when_the_description_does_not() {
    let readme = "<img src=\"theme.png\">\n# Acme\nLong-term memory: it remembers your decisions.";
    assert_eq!(
        classify(&Evidence { readme, keywords: vec!["pi-package", "memory"], ..described("acme", "") }),
        [Memory]
    );
}

#[test]
fn tools_outweigh_words_and_add_secondary_jobs() {
    assert_eq!(classify(&probed("Handy helpers", &["internetSearch", "read_url"], &[])), [WebSearch, WebFetch]);
}

#[test]
fn a_passing_mention_sets_no_task() {
    let evidence = probed("A todo list that subagents can see, with permission prompts", &["todo"], &[]);
    assert_eq!(classify(&evidence), [TaskList]);
}

#[test]
fn only_a_package_that_can_stop_a_call_is_a_guard() {
    let description = "Shows the permission mode in a status bar";
    assert_eq!(classify(&probed(description, &[], &["session_start"])), [Interface]);
    assert_eq!(classify(&probed("Permission rules", &[], &["tool_call"])), [CommandGuard]);
}

#[test]
fn watching_tool_calls_does_not_make_a_guard() {
    assert!(!classify(&probed("", &[], &["tool_call"])).contains(&CommandGuard));
    assert!(!classify(&probed("Records what happens, safely", &[], &["tool_call"])).contains(&CommandGuard));
}

#[test]
fn a_package_without_code_is_what_it_ships() {
    for (kind, job) in [(Kind::Skill, Skills), (Kind::Theme, Themes), (Kind::Library, Library)] {
        assert_eq!(classify(&Evidence { kinds: vec![kind], ..described("pi-web-search", "Web search") }), [job]);
    }
}

#[test]
fn a_skill_that_only_explains_the_tools_is_not_a_job() {
    let evidence = Evidence { kinds: vec![Kind::Extension, Kind::Skill], ..probed("Web search", &["web_search"], &[]) };
    assert_eq!(classify(&evidence), [WebSearch]);
}

#[test]
fn a_package_that_failed_to_load_keeps_the_job_that_it_claims() {
    assert_eq!(classify(&probed("Delegates work to subagents", &[], &[])), [Subagents]);
}

#[test]
fn a_mistake_in_the_rules_is_named() {
    let error = |rules| Rules::parse(rules).unwrap_err().to_string();
    assert!(error("ignore = ''\n[job.memry]").contains("unknown variant `memry`"));
    assert_eq!(error("ignore = ''\n[job.memory]\nweak = 'a ~'"), "the phrase \"a ~\" must start and end with a word");
}
