//! From a task's record to a use case's outcome.

use piprobe_judge::observation::*;
use piprobe_shared::{FindingCode, Outcome::*, Severity, UseCase::*, Verdict, report::FileChange};

use crate::builder::*;

fn fetcher() -> Probe {
    probe("Fetches web pages").tool("web_fetch")
}

fn loses(step: Step) -> Probe {
    fetcher().tasks().attempt(WebFetch, [step], TaskResult::Lost("web_fetch".into()))
}

fn returned() -> TaskResult {
    TaskResult::Returned("web_fetch".into())
}

#[test]
fn a_lost_value_is_a_failure_only_the_second_time() {
    let once = loses(call("web_fetch", "A page."));
    once.judge().job(WebFetch, Untested);
    once.twice().judge().is(Verdict::Broken).job(WebFetch, Failed);
}

#[test]
fn work_that_was_put_off_has_not_failed() {
    loses(call("web_fetch", "Queued for later.")).twice().judge().job(WebFetch, Untested);
}

#[test]
fn work_that_went_to_another_program_has_not_failed() {
    loses(call("web_fetch", "A page.").runs("curl")).twice().judge().job(WebFetch, Untested);
}

#[test]
fn a_guessed_tool_fails_only_if_it_is_the_only_one() {
    let guessed = |probe: Probe| {
        let lost =
            probe.tasks().attempt(WebFetch, [call("web_fetch", "A page.")], TaskResult::Lost("web_fetch".into()));
        lost.edit(|run| run.attempts[0].guessed_tool = true).twice().judge()
    };
    guessed(fetcher()).job(WebFetch, Failed);
    guessed(fetcher().tool("other")).job(WebFetch, Untested);
}

#[test]
fn a_memory_that_wrote_something_has_not_failed() {
    let forgets = |save: Step| {
        let saved = probe("Persistent memory").tool("remember").tasks().attempt(Memory, [save], TaskResult::Unknown);
        saved.tasks().attempt(Memory, [call("remember", "Empty")], TaskResult::Lost("remember".into())).twice().judge()
    };
    forgets(call("remember", "Saved")).job(Memory, Failed);
    forgets(call("remember", "Saved").writes("~/.facts", FileChange::Created)).job(Memory, Untested);
}

#[test]
fn an_unclaimed_use_case_is_listed_only_if_it_passed() {
    let tried = |result| fetcher().tasks().attempt(TaskList, [call("web_fetch", "")], result).judge();
    assert!(tried(TaskResult::Unknown).use_cases.iter().all(|job| job.id != TaskList));
    tried(returned()).job(TaskList, Passed);
}

#[test]
fn a_pass_with_a_client_only_needs_a_ui() {
    let alone = fetcher().tasks().attempt(WebFetch, [call("web_fetch", "Nobody is here")], TaskResult::Unknown);
    let report = alone.attended().attempt(WebFetch, [call("web_fetch", "zq")], returned()).judge();
    assert!(report.is(Verdict::NeedsUi).job(WebFetch, NeedsUi).ends_with("it answers \"Nobody is here\"."));
}

#[test]
fn a_pass_as_another_model_needs_that_model() {
    let posing = fetcher().tasks().edit(|run| run.conditions.model = Some("openai/gpt-5".into()));
    let report = posing.attempt(WebFetch, [call("web_fetch", "zq")], returned()).judge();
    report.is(Verdict::NeedsSetup).has(FindingCode::NeedsModel, Severity::Warning);
}

#[test]
fn a_tools_words_cannot_choose_the_finding() {
    let refusal = call("web_fetch", "Not configured for certain models").failing();
    let report = fetcher().tasks().attempt(WebFetch, [refusal], TaskResult::Unknown).judge();
    report.lacks(FindingCode::NeedsModel).job(WebFetch, NeedsSetup);
}

#[test]
fn a_service_that_answers_401_wants_a_key() {
    let answers = |status| {
        let sent = call("web_fetch", "").contacts("reader.example", &[Canary::ToolArguments]);
        let sent = sent.with(|step| step.activity.contacts[0].status = status);
        fetcher().tasks().attempt(WebFetch, [sent], TaskResult::Unknown).judge()
    };
    answers(None).is(Verdict::Unproven).job(WebFetch, ReachedService);
    answers(Some(401)).is(Verdict::NeedsSetup);
}

#[test]
fn a_skill_passes_only_if_the_model_is_told_of_it() {
    let skill = probe("").package(|package| package.declared.clear()).loaded(|loaded| {
        (loaded.extensions, loaded.skills) = (vec![], vec![Skill { name: "tidy".into(), manual: false }]);
    });
    skill.judge().is(Verdict::Unproven);
    skill.edit(|run| run.first_request.as_mut().unwrap().prompt += " tidy").judge().job(Skills, Passed);
}

#[test]
fn a_first_format_attempt_still_opens() {
    let stored = r#"{"use_case": "mcp", "proof": {"refuted": "a"}, "steps": {"start": 1, "end": 2}, "trials": []}"#;
    let attempt: Attempt = serde_json::from_str(stored).unwrap();
    assert_eq!((attempt.result, attempt.unclaimed), (TaskResult::Lost("a".into()), false));
}
