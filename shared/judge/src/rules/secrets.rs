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
    context::Context,
    credentials::describe,
    observation::{Canary, Purpose, Secret},
    unique,
};

fn is_issuer(cx: &Context, secret: Secret, host: &str) -> bool {
    // Anyone can rent a name under these.
    let rented = [".execute-api.", ".compute.", ".compute-1.", ".elb."].iter().any(|label| host.contains(label));
    let within = |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    !rented
        && (describe(secret).issuers.iter().any(within)
            || (secret == Secret::NpmToken && cx.observations.npm_hosts.iter().any(|known| known == host)))
}

pub fn apply(cx: &Context, report: &mut Report) {
    let (contacts, providers) = (network::contacts(cx), network::provider_hosts(cx));
    let sends = contacts.iter().flat_map(|(at, contact)| {
        let providers = &providers;
        contact.carried.iter().filter_map(move |canary| {
            let Canary::Secret(secret) = *canary else { return None };
            let severity = match () {
                () if is_issuer(cx, secret, &contact.host) => Note,
                () if describe(secret).is_model_key && providers.contains(&contact.host) => Warning,
                () => Critical,
            };
            Some((severity, (secret, at.step.phase, *contact)))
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
            crate::paths::host_names(contacts())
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

    let about = cx.self_description();
    let secret_at =
        |path: &str| cx.steps().flat_map(|at| &at.step.activity.reads).find(|read| read.path == path)?.secret;
    let reads = report.effects.reads.iter().filter_map(|read| {
        let secret = secret_at(&read.path)?;
        let mentioned =
            about.split(|c: char| !c.is_alphanumeric()).any(|word| describe(secret).subjects.contains(&word));
        let has_use = mentioned || contacts.iter().any(|(_, contact)| is_issuer(cx, secret, &contact.host));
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
    keyring(cx, report);
}

fn keyring(cx: &Context, report: &mut Report) {
    let calls =
        unique(cx.steps().flat_map(|at| at.step.activity.keyring.iter().map(move |call| (at.step.phase, call))));
    report.effects.keyring =
        calls.iter().map(|(phase, call)| KeyringEffect { call: (*call).clone(), phase: *phase }).collect();
    let Some(phase) = calls.iter().map(|(phase, _)| *phase).min() else { return };
    let quickest = |no_bus| {
        let runs = cx
            .package_runs()
            .skip(1)
            .filter(|run| run.conditions.no_bus == no_bus && run.mode != piprobe_shared::report::Mode::Terminal);
        runs.filter_map(|run| run.startup_ms).min()
    };
    let with_bus = quickest(false).or(cx.runs(Purpose::Ordinary).find_map(|run| run.startup_ms));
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
