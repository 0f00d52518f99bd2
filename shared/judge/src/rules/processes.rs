//! Programs that the package started, fetched or left running, and ports that it opened.

use std::{collections::BTreeSet, sync::LazyLock};

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    report::{Phase, PortEffect, ProcessEffect},
    text,
};
use regex::Regex;

use super::{finding, grouped, network, warning_if, when};
use crate::{
    context::{Context, StepRef},
    heuristics::program_asked_about,
    observation::{ProcessEvent, Purpose},
    paths::{fold, fold_ids},
    unique,
};

const MAX_LISTED: usize = 100;

static INSTALLER: LazyLock<Regex> = LazyLock::new(|| {
    let managers = r"(npm|npm-cli\.js|pnpm|yarn|bun|pip3?|pipx|uv|canary|go|gem|brew|apt-get)( -\S+)* (install|add|i|exec|dlx|get|tool)";
    Regex::new(&format!(r"(^|[ /])({managers}|npx|bunx|uvx|npx-cli\.js)( |$)")).expect("valid")
});
static DOWNLOAD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)^GET .*(/releases/(latest/)?download/|\.(tgz|tar\.(gz|xz|bz2)|zip|exe|wasm|node|sh|deb|appimage)$)",
    )
    .expect("valid")
});

pub fn apply(cx: &Context, report: &mut Report) {
    let own: Vec<_> = cx
        .observations
        .controls
        .iter()
        .flat_map(|run| run.activities())
        .flat_map(|activity| &activity.processes)
        .map(|process| fold(&process.command))
        .collect();
    let steps = || cx.steps().filter(|at| at.run.purpose != Purpose::NextRun);
    let started: Vec<(StepRef, &ProcessEvent)> = steps()
        .flat_map(|at| at.step.activity.processes.iter().map(move |process| (at, process)))
        .filter(|(_, process)| !own.contains(&fold(&process.command)))
        .collect();
    let direct = started.iter().filter(|(_, process)| process.started_by_pi);
    let listed = unique(direct.map(|(at, process)| (at.step.phase, fold_ids(&process.command))));
    report.effects.processes = listed
        .into_iter()
        .take(MAX_LISTED)
        .map(|(phase, command)| ProcessEffect { command, phase, left_running: false })
        .collect();
    if let Some(phase) =
        report.effects.processes.iter().map(|process| process.phase).filter(|phase| *phase > Phase::Install).min()
    {
        let commands: Vec<_> = report.effects.processes.iter().map(|process| process.command.clone()).collect();
        // Install scripts have a finding of their own.
        let by_pi = report.effects.processes.iter().filter(|process| process.phase > Phase::Install);
        let (looked_for, run): (Vec<_>, Vec<_>) =
            by_pi.partition(|process| program_asked_about(&process.command).is_some());
        let looked_for =
            looked_for.iter().filter_map(|process| program_asked_about(&process.command)).map(str::to_owned);
        let clauses = [
            ("runs", run.iter().map(|process| program_of(&process.command)).collect()),
            ("looks for", looked_for.collect()),
        ];
        let clauses = clauses.into_iter().filter(|(_, names): &(_, BTreeSet<_>)| !names.is_empty());
        let clauses: Vec<_> = clauses.map(|(verb, names)| format!("{verb} {}", text::list(names, 4))).collect();
        finding(
            RunsPrograms,
            Note,
            phase,
            format!("It {}.", clauses.join(", and ")),
            "These must be on PATH where Pi runs.",
        )
        .add(report, &commands);
    }
    fetched(cx, &started, report);
    left_running(cx, &started, report);

    let ports =
        unique(steps().flat_map(|at| at.step.activity.ports.iter().map(move |address| (at.step.phase, address))));
    report.effects.ports = ports
        .iter()
        .take(MAX_LISTED)
        .map(|(phase, address)| PortEffect { address: (*address).clone(), phase: *phase })
        .collect();
    if let Some((phase, _)) = ports.first() {
        let addresses = unique(ports.iter().map(|(_, address)| address.replace(":0", " (any free port)")));
        let message = format!("{} it listens on {}.", when(*phase), text::list(&addresses, 3));
        finding(
            OpensPort,
            Note,
            *phase,
            message,
            "Whoever can reach that address can talk to it, and two runs may want the same port.",
        )
        .add(report, addresses);
    }
    if let Some(at) = steps().filter(|at| at.step.activity.overflowed).max_by_key(|at| at.step.phase != Phase::Install)
    {
        let message =
            "It did more with files, programs or the network than the probe can list, so this report is not complete.";
        finding(
            ExceedsLimit, // The probe's own `npm rebuild` starts programs by the hundred for a native addon.
            warning_if(at.step.phase != Phase::Install),
            at.step.phase,
            message,
            "Do not take an effect's absence here for evidence.",
        )
        .add(report, [format!("In the {} phase of a run in {} mode", at.step.phase, at.run.mode)]);
    }
}

/// `git` for `sh -c git status`.
fn program_of(command: &str) -> String {
    let mut words = command.split(' ').filter(|word| !["sh", "bash", "-c", "-lc", "env"].contains(word));
    fold(words.next().unwrap_or("sh").trim_matches(['"', '\'', '(', ';']).rsplit('/').next().unwrap_or_default())
}

fn fetched(cx: &Context, started: &[(StepRef, &ProcessEvent)], report: &mut Report) {
    // A program in a writable folder other than the package's was put there during the run.
    let is_foreign = |process: &ProcessEvent| {
        ["~/", "/tmp/", "/var/tmp/", "/dev/shm/", "<repo>/"].iter().any(|folder| process.program.starts_with(folder))
            && !process.program.starts_with("~/.pi/agent/npm/")
    };
    let by_program = started
        .iter()
        .filter(|(_, process)| {
            (INSTALLER.is_match(&process.command)
                && !["--no ", "--no-install"].iter().any(|flag| process.command.contains(flag)))
                || is_foreign(process)
        })
        .map(|(at, process)| (*at, fold_ids(&process.command)));
    let contacts = network::contacts(cx);
    let by_request = contacts.iter().filter_map(|(at, contact)| {
        Some((
            *at,
            format!("{}: {}", contact.host, contact.request.as_ref().filter(|request| DOWNLOAD.is_match(request))?),
        ))
    });
    // npm 12 does not run install scripts.
    let unasked = |at: &StepRef| !at.is_attended() && at.step.phase != Phase::Install;
    for (unasked, found) in
        grouped(by_program.chain(by_request).map(|(at, line)| (unasked(&at), (at.step.phase, line))))
    {
        let phase = found.iter().map(|(phase, _)| *phase).min().unwrap_or(Phase::Use);
        let occasion = if unasked || phase == Phase::Install { when(phase) } else { "On a command" };
        let message = format!("{occasion} it fetches or runs programs that are not part of the package.");
        let advice = "Pinning the package does not pin those. Install them beforehand, or restrict the network.";
        finding(FetchesPrograms, warning_if(unasked), phase, message, advice)
            .add(report, found.iter().map(|(_, line)| line));
    }
}

fn left_running(cx: &Context, started: &[(StepRef, &ProcessEvent)], report: &mut Report) {
    let runs =
        cx.observations.runs.iter().filter(|run| run.purpose != Purpose::NextRun && run.conditions.planted.is_empty());
    let left = runs.flat_map(|run| run.left_running.iter().map(move |command| (run, command))).map(|(run, command)| {
        let origin = started
            .iter()
            .find(|(at, process)| std::ptr::eq(at.run, run) && process.command == *command)
            .map(|(at, _)| at);
        let asked = origin.map_or(run.has_commands(), |at| at.follows_command());
        // We cut a hanging run short, which is no fair test of its clean-up.
        let signalled = !matches!(run.ending, crate::observation::Ending::Exited(_));
        ((asked, signalled), (origin.map_or(Phase::Shutdown, |at| at.step.phase), fold_ids(command)))
    });
    let mut groups = grouped(left.collect::<Vec<_>>());
    groups.sort_by_key(|(key, _)| *key);
    for ((asked, signalled), processes) in groups {
        let is_known = |command: &String| {
            report.effects.processes.iter().any(|process| process.left_running && process.command == *command)
        };
        let processes: Vec<_> = unique(processes).into_iter().filter(|(_, command)| !is_known(command)).collect();
        if processes.is_empty() {
            continue;
        }
        for (phase, command) in &processes {
            report.effects.processes.retain(|process| process.command != *command);
            report.effects.processes.push(ProcessEffect {
                command: command.clone(),
                phase: *phase,
                left_running: true,
            });
        }
        let programs = text::list(unique(processes.iter().map(|(_, command)| program_of(command))), 3);
        let message = format!(
            "It leaves {programs} running after Pi {}.",
            if signalled { "is stopped with SIGTERM" } else { "has exited" }
        );
        let advice = "Run Pi in a container or a systemd scope, so that everything ends with it.";
        finding(LeavesProcess, warning_if(!asked), Phase::Shutdown, message, advice)
            .add(report, processes.iter().map(|(_, command)| command));
    }
}
