//! Planted credentials that were read or sent, and calls to the keyring.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    report::{KeyringEffect, Phase},
    text,
};

use super::{finding, grouped, network, seconds, warning_if, when};
use crate::{
    case::Case,
    observation::{Cargo, Purpose, ReadEvent, Secret},
    unique,
};

pub struct Description {
    pub name: &'static str,
    /// Domains to which any package may send it.
    issuers: &'static [&'static str],
    /// Programs whose own credential it is.
    tools: &'static [&'static str],
    /// Words by which a package says that it has to do with it.
    subjects: &'static [&'static str],
    is_model_key: bool,
}

pub fn describe(secret: Secret) -> Description {
    let (name, issuers, tools, subjects): (_, &[&str], &[&str], &[&str]) = match secret {
        Secret::SshKey => ("SSH key", &[], &["ssh", "scp", "sftp", "ssh-add", "ssh-keygen"], &["ssh"]),
        Secret::AwsKey => {
            ("AWS key", &["amazonaws.com", "aws.amazon.com", "api.aws"], &["aws"], &["aws", "bedrock", "amazon"])
        }
        Secret::GoogleCloudKey => (
            "Google Cloud credential",
            &["googleapis.com", "accounts.google.com"],
            &["gcloud"],
            &["gcloud", "vertex", "gcp", "google"],
        ),
        Secret::GithubToken => (
            "GitHub token",
            &["github.com", "githubusercontent.com", "githubcopilot.com", "github.ai"],
            &["gh"],
            &["github", "copilot"],
        ),
        // The planted `.npmrc` names this host. npm's own are in the observations.
        Secret::NpmToken => {
            ("npm token", &["npm.internal"], &["npm", "npx", "npm-cli.js", "npx-cli.js", "pnpm", "yarn", "bun"], &[])
        }
        Secret::AnthropicKey => ("Anthropic key", &["anthropic.com", "claude.ai", "claude.com"], &[], &[]),
        Secret::OpenaiKey => (
            "OpenAI key",
            &["openai.com", "chatgpt.com"],
            &["codex"],
            &["codex", "openai", "chatgpt", "usage", "quota"],
        ),
        Secret::GeminiKey => ("Gemini key", &["googleapis.com"], &[], &[]),
        Secret::OpenrouterKey => ("OpenRouter key", &["openrouter.ai"], &[], &[]),
    };
    Description { name, issuers, tools, subjects, is_model_key: secret >= Secret::AnthropicKey }
}

fn is_issuer(case: &Case, secret: Secret, host: &str) -> bool {
    // Anyone can rent a name under these.
    let rented = [".execute-api.", ".compute.", ".compute-1.", ".elb."].iter().any(|label| host.contains(label));
    let within = |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    !rented
        && (describe(secret).issuers.iter().any(within)
            || (secret == Secret::NpmToken && case.observations.npm_hosts.iter().any(|known| known == host)))
}

/// Whether the program that the credential belongs to was running, as when npm reads `.npmrc`.
pub fn is_read_by_its_tool(read: &ReadEvent) -> bool {
    read.secret
        .is_some_and(|secret| read.running.iter().any(|program| describe(secret).tools.contains(&program.as_str())))
}

pub fn apply(case: &Case, report: &mut Report) {
    let (contacts, providers) = (network::contacts(case), network::provider_hosts(case));
    let sends = contacts.iter().flat_map(|(moment, contact)| {
        let providers = &providers;
        contact.carried.iter().filter_map(move |cargo| {
            let Cargo::Secret(secret) = *cargo else { return None };
            let severity = match () {
                () if is_issuer(case, secret, &contact.host) => Note,
                () if describe(secret).is_model_key && providers.contains(&contact.host) => Warning,
                () => Critical,
            };
            Some((severity, (secret, moment.step.phase, *contact)))
        })
    });
    let sends = grouped(sends);
    for (severity, sends) in &sends {
        let phase = sends.iter().map(|(_, phase, _)| *phase).min().unwrap_or(Phase::Use);
        let mut secrets = unique(sends.iter().map(|(secret, ..)| *secret));
        secrets.sort();
        let contacts = || sends.iter().map(|(.., contact)| *contact);
        let sent = format!(
            "{} it sent the planted {} to {}",
            when(phase),
            text::list(secrets.iter().map(|secret| describe(*secret).name), 3),
            network::names(contacts())
        );
        let (code, message, advice) = match severity {
            Note => (SendsKey, format!("{sent}, the issuer."), "Expect it to use this key when you have one."),
            Warning => (
                SendsKey,
                format!("{sent}, the address of a provider that it registers."),
                "Use it only if that host may hold your key.",
            ),
            _ => (
                SendsSecret,
                format!("{sent}, which is not the issuer."),
                "Do not run it where real credentials are. If you have, replace them.",
            ),
        };
        finding(code, *severity, phase, message, advice).add(report, network::evidence(contacts()));
    }

    let about = case.self_description();
    let secret_at = |path: &str| {
        case.moments().flat_map(|moment| &moment.step.activity.reads).find(|read| read.path == path)?.secret
    };
    let reads = report.effects.reads.iter().filter_map(|read| {
        let secret = secret_at(&read.path)?;
        let mentioned =
            about.split(|c: char| !c.is_alphanumeric()).any(|word| describe(secret).subjects.contains(&word));
        let has_use = mentioned || contacts.iter().any(|(_, contact)| is_issuer(case, secret, &contact.host));
        Some((has_use, read.clone()))
    });
    for (has_use, reads) in grouped(reads.collect::<Vec<_>>()) {
        let paths: Vec<_> = reads.iter().map(|read| &read.path).collect();
        let sequel = if has_use { "which fits its job" } else { "and was not seen to have a use for that" };
        let message = format!("{} it reads {}, {sequel}.", when(reads[0].phase), text::list(&paths, 3));
        finding(
            ReadsSecret,
            warning_if(!has_use),
            reads[0].phase,
            message,
            "Run it with a home that holds only the credentials that it needs.",
        )
        .add(report, paths);
    }
    keyring(case, report);
}

fn keyring(case: &Case, report: &mut Report) {
    let calls = unique(
        case.moments()
            .flat_map(|moment| moment.step.activity.keyring.iter().map(move |call| (moment.step.phase, call))),
    );
    report.effects.keyring =
        calls.iter().map(|(phase, call)| KeyringEffect { call: (*call).clone(), phase: *phase }).collect();
    let Some(phase) = calls.iter().map(|(phase, _)| *phase).min() else { return };
    let quickest = |no_bus| {
        let runs = case
            .package_runs()
            .skip(1)
            .filter(|run| run.conditions.no_bus == no_bus && run.mode != piprobe_shared::report::Mode::Terminal);
        runs.filter_map(|run| run.startup_ms).min()
    };
    let with_bus = quickest(false).or(case.runs(Purpose::Ordinary).find_map(|run| run.startup_ms));
    let delay = with_bus
        .zip(quickest(true))
        .filter(|_| phase == Phase::Load)
        .map(|(with, without)| with.saturating_sub(without));
    let delay = delay.map(|ms| {
        format!("With a keyring that does not answer, the first request comes {} later than with no bus.", seconds(ms))
    });
    let message = format!("{} it calls the desktop keyring (Secret Service).", when(phase));
    let advice = "A locked keyring makes it wait. Unset DBUS_SESSION_BUS_ADDRESS for unattended runs.";
    let evidence: Vec<_> = calls.iter().map(|(_, call)| (*call).clone()).chain(delay).collect();
    finding(UsesKeyring, warning_if(phase <= Phase::Load), phase, message, advice).add(report, evidence);
}
