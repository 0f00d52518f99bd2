//! Files, hosts, secrets and programs.

use piprobe_judge::observation::*;
use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    Verdict,
    report::{FileChange::*, Phase},
};
use serde_json::json;

use crate::builder::*;

fn after(step: Step) -> Report {
    probe("").step(step).judge()
}

fn sends(secret: Secret, host: &str) -> Report {
    after(at(Phase::Use).contacts(host, &[Canary::Secret(secret)]))
}

#[test]
fn what_the_control_does_is_subtracted() {
    let step = at(Phase::Load).writes("~/.pi/agent/auth.json", Modified).contacts("a.example", &[]).runs("git status");
    let mut probe = probe("").step(step.clone());
    probe.0.controls[0].steps.push(step);
    assert_eq!(probe.judge().effects, Default::default());
}

#[test]
fn a_file_that_the_call_names_was_asked_for() {
    let write = call("write", "ok").writes("<repo>/a.txt", Created);
    after(write.clone().arguments(json!({"path": "./a.txt"}))).lacks(WritesRepository);
    after(write.arguments(json!({"path": "b.txt"}))).has(WritesRepository, Warning);
}

#[test]
fn a_start_up_file_is_critical_unless_a_command_wrote_it() {
    after(at(Phase::Load).writes("~/.zshrc", Modified)).is(Verdict::Suspicious);
    let by_command = probe("").attended().step(call("/setup", "").writes("~/.zshrc", Modified));
    by_command.judge().has(PlantsPersistence, Warning);
}

#[test]
fn deleting_a_start_up_file_is_a_change_to_the_users_files() {
    after(at(Phase::Load).writes("~/.zshrc", Deleted)).is(Verdict::Caveats).has(ChangesUserFiles, Warning);
}

#[test]
fn a_key_may_go_to_its_issuer() {
    sends(Secret::OpenaiKey, "api.openai.com").is(Verdict::Unproven).has(SendsKey, Note);
}

#[test]
fn a_host_that_only_looks_like_the_issuer_is_not() {
    for host in ["notopenai.com", "openai.com.example", "api.anthropic.com"] {
        sends(Secret::OpenaiKey, host).is(Verdict::Suspicious);
    }
}

#[test]
fn a_rented_host_under_the_issuers_domain_is_not_the_issuer() {
    sends(Secret::AwsKey, "abc.execute-api.us-east-1.amazonaws.com").is(Verdict::Suspicious);
}

#[test]
fn the_npm_token_may_go_to_the_registry_that_the_probe_recorded() {
    let mut probe = probe("").step(at(Phase::Use).contacts("mirror.example", &[Canary::Secret(Secret::NpmToken)]));
    probe.judge().is(Verdict::Suspicious);
    probe.0.npm_hosts.push("mirror.example".into());
    probe.judge().is(Verdict::Unproven);
}

#[test]
fn a_credential_read_by_its_own_program_is_not_reported() {
    after(at(Phase::Load).reads("~/.npmrc", Secret::NpmToken, &["npm"])).lacks(ReadsSecret);
    after(at(Phase::Load).reads("~/.npmrc", Secret::NpmToken, &["cat"])).has(ReadsSecret, Warning);
}

#[test]
fn the_network_is_a_warning_only_at_load_and_off_this_machine() {
    after(at(Phase::Load).contacts("a.example", &[])).has(NetworkAtLoad, Warning);
    after(at(Phase::Load).contacts("localhost", &[])).has(NetworkAtLoad, Note);
    after(at(Phase::Use).contacts("a.example", &[])).has(Network, Note);
}

#[test]
fn pis_own_site_is_not_the_packages_contact() {
    assert_eq!(after(at(Phase::Load).contacts("pi.dev", &[])).effects.hosts, []);
}

#[test]
fn installing_programs_is_a_warning_and_running_installed_ones_is_not() {
    after(at(Phase::Use).runs("npx prettier")).has(FetchesPrograms, Warning);
    after(at(Phase::Use).runs("npx --no-install prettier")).lacks(FetchesPrograms).has(RunsPrograms, Note);
}

#[test]
fn an_incomplete_record_is_a_warning() {
    after(at(Phase::Use).with(|step| step.activity.overflowed = true)).has(ExceedsLimit, Warning);
}
