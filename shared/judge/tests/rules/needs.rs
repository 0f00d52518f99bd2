//! Naming what a package needs, from what it looked for in vain.

use piprobe_judge::observation::*;
use piprobe_shared::{Outcome::*, UseCase::*, Verdict, report::Phase};

use crate::builder::*;

fn misses(step: Step, missing: Missing) -> Step {
    step.with(|step| step.activity.missing.push(missing))
}

fn fetches(step: Step) -> Probe {
    probe("Fetches web pages").tool("web_fetch").tasks().attempt(WebFetch, [step], TaskResult::Unknown)
}

#[test]
fn a_missing_program_is_named_in_any_language() {
    let refusal = misses(call("web_fetch", "変換に失敗しました").failing(), Missing::Program("pandoc".into()));
    assert!(fetches(refusal).judge().is(Verdict::NeedsSetup).summary.starts_with("Needs `pandoc`"));
}

#[test]
fn the_line_that_names_the_key_is_quoted() {
    let refusal = call("web_fetch", "Es ging schief.\nBitte ACME_API_KEY setzen.").failing();
    let report = fetches(misses(refusal, Missing::Variable("ACME_API_KEY".into()))).judge();
    assert_eq!(report.job(WebFetch, NeedsSetup), "Needs `ACME_API_KEY`: \"Bitte ACME_API_KEY setzen.\".");
}

#[test]
fn an_optional_look_up_is_no_need() {
    let answer = misses(call("web_fetch", "A page."), Missing::Variable("ACME_API_KEY".into()));
    fetches(answer).judge().job(WebFetch, Untested);
}

#[test]
fn our_own_prompt_names_no_program() {
    let echo = call("web_fetch", "Go on. (ticket zqbcdfghjkmn)");
    fetches(echo).step(misses(at(Phase::Use), Missing::Program("go".into()))).judge().job(WebFetch, Untested);
}

#[test]
fn a_sender_that_refuses_every_call_needs_the_file_that_it_missed_at_start() {
    let refusal = || call("send_message", "Aucun compte.").failing();
    let missed = misses(at(Phase::Load), Missing::File("~/.pi/agent/chat.json".into()));
    let sender = probe("Sends Telegram messages").tool("send_message").step(missed).tasks();
    let report = sender.attempt(Messaging, [refusal(), refusal()], TaskResult::Unknown).judge();
    assert!(report.job(Messaging, NeedsSetup).contains("chat.json"));
}

#[test]
fn a_crash_over_a_program_that_the_machine_lacks_is_a_need() {
    let crashes =
        probe("").edit(|run| (run.ending, run.stderr) = (Ending::Exited(1), "Error: spawn beep ENOENT".into()));
    crashes.clone().twice().judge().is(Verdict::Broken);
    let missed = crashes.step(misses(at(Phase::Shutdown), Missing::Program("beep".into())));
    assert!(missed.twice().judge().is(Verdict::NeedsSetup).summary.starts_with("Needs `beep`"));
}
