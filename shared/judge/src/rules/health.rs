//! Whether Pi starts, works and exits with the package. Trouble counts only when it happened twice.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    UseCase,
    report::{Mode, Phase},
    text,
};

use super::{finding, grouped, quote, seconds, warning_if};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::{Ending, LATE_EXIT_MS, Missing, Purpose, Run, TaskResult, Trouble},
    outcomes::{self, Need, Reason},
    paths::fold_ids,
    unique,
};

pub fn apply(cx: &Context, report: &mut Report) {
    let unaided: Vec<_> = cx.runs(Purpose::Ordinary).filter(|run| is_unaided(cx, run)).collect();
    let ordinary_trouble =
        unaided.last().and_then(|run| run.trouble()).filter(|_| unaided.iter().all(|run| run.trouble().is_some()));
    if let (Some(trouble), Some(run)) = (&ordinary_trouble, unaided.last()) {
        ordinary_failure(cx, run, trouble, report);
    } else if let Some(odd) = unaided.iter().find(|run| run.trouble().is_some()) {
        flaky(odd, report);
    } else if unaided.last().is_some_and(|run| run.loaded.as_ref().is_some_and(|loaded| loaded.is_empty())) {
        remedy(cx, "Pi finds nothing to load in it", "", report);
    }
    other_runs(cx, ordinary_trouble.as_ref(), report);
}

/// Whether the run was made like the probe's first, the installer aside.
pub fn is_unaided(cx: &Context, run: &Run) -> bool {
    let first = cx.observations.runs.first().map(|first| &first.conditions);
    first.is_some_and(|first| crate::observation::Conditions { npm: first.npm, ..run.conditions.clone() } == *first)
}

/// Whether the run got something done that no run without its install scripts did.
pub fn is_remedy(cx: &Context, run: &Run) -> bool {
    let works = |run: &Run| run.succeeded() && run.loaded.as_ref().is_none_or(|loaded| !loaded.is_empty());
    let shown = |run: &Run| {
        run.attempts
            .iter()
            .filter(|attempt| matches!(attempt.result, TaskResult::Returned(_) | TaskResult::Seen { .. }))
            .map(|attempt| attempt.use_case)
            .collect::<Vec<_>>()
    };
    let without: Vec<_> = cx.package_runs().filter(|run| !run.conditions.scripts).collect();
    (works(run) && !without.iter().any(|run| works(run)))
        || shown(run).iter().any(|job| !without.iter().any(|run| shown(run).contains(job)))
}

/// The line of a log that says what went wrong.
fn cause(run: &Run) -> Option<&str> {
    let lines = || run.stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Warning"));
    let is_error = |line: &&str| {
        line.split_once(": ").is_some_and(|(kind, _)| kind.contains("Error") && !kind.contains(['(', '=', ';']))
    };
    let line = lines().find(is_error).or(lines().next_back())?;
    // "Error: Failed to load extension "<package>/a.ts": Failed to load extension: boom"
    let line =
        line.split_once("\": ").filter(|_| line.contains("Failed to load extension")).map_or(line, |(_, rest)| rest);
    Some(line.trim_start_matches("Failed to load extension: "))
}

/// How the run ended, as evidence.
fn ended(run: &Run) -> String {
    format!("A run in {} mode: {}", run.mode, run.ending)
}

fn log_of(run: &Run) -> String {
    if run.stderr.trim().is_empty() { ended(run) } else { run.stderr.clone() }
}

fn saying(run: &Run) -> String {
    cause(run).map_or_else(String::new, |cause| format!(": {}", quote(cause)))
}

/// Reports the change of conditions under which an ordinary run worked, if there was one.
fn remedy(cx: &Context, failure: &str, log: &str, report: &mut Report) -> bool {
    let works = |run: &&Run| {
        run.succeeded()
            && !is_unaided(cx, run)
            && !run.conditions.services_answer
            && run.loaded.as_ref().is_none_or(|loaded| !loaded.is_empty())
    };
    let Some(conditions) = cx.runs(Purpose::Ordinary).find(works).map(|run| &run.conditions) else { return false };
    let (code, severity, sequel, advice) = if conditions.no_bus {
        (
            UsesKeyring,
            Warning,
            "while the desktop keyring does not answer. With no session bus it works",
            "Unset DBUS_SESSION_BUS_ADDRESS for unattended runs.",
        )
    } else if conditions.session {
        (NeedsSession, Warning, "under --no-session. With a saved session it works", "Run Pi without --no-session.")
    } else if conditions.scripts {
        (
            NeedsInstallScripts,
            Warning,
            "until its install scripts have run, and npm 12 skips them",
            "Approve its install scripts with `npm approve-scripts`.",
        )
    } else {
        (
            Crashes,
            Note,
            "when it has a provider key and cannot reach that provider",
            "Expect the same during an outage.",
        )
    };
    finding(code, severity, Phase::Load, format!("{failure} {sequel}."), advice)
        .add(report, [log, &format!("{failure} in the first run, and works in a later one")]);
    true
}

fn ordinary_failure(cx: &Context, run: &Run, trouble: &Trouble, report: &mut Report) {
    let log = [log_of(run)];
    let phase = run.steps.last().map_or(Phase::Load, |step| step.phase);
    let hosts = unique(run.activities().flat_map(|activity| &activity.contacts).map(|contact| contact.host.as_str()));
    let is_failure = !matches!(trouble, Trouble::Limit(_) | Trouble::LateExit) || run.ending == Ending::Lingered;
    if is_failure && remedy(cx, "An ordinary run fails", &run.stderr, report) {
        return;
    }
    let is_own_fault = heuristics::is_missing_module(&run.stderr) || run.stderr.contains("conflicts with");
    // The network is to blame if the error quotes it, or if the run goes differently when its requests are answered.
    let answered = cx.runs(Purpose::Ordinary).find(|run| run.conditions.services_answer);
    let error = |run| cause(run).map(fold_ids);
    let depends_on_answer = answered.is_none_or(|other| other.succeeded() || error(other) != error(run));
    let cause = cause(run).unwrap_or_default();
    let is_deliberate = !heuristics::is_programming_error(cause);
    let blocked = !hosts.is_empty()
        && !is_own_fault
        && (is_deliberate || depends_on_answer || heuristics::quotes_network_error(cause));
    let steps: Vec<_> = StepRef::all_of(run).collect();
    let need = outcomes::need_in_steps(cx, &steps)
        .filter(|reason| matches!(reason, Reason::Needs { .. }) && !is_own_fault && is_deliberate);
    let absent_program = run.activities().flat_map(|activity| &activity.missing).find_map(|missing| match missing {
        Missing::Program(name) => cause.contains(&format!("{name} ENOENT")).then_some(name),
        Missing::Variable(_) | Missing::File(_) => None,
    });
    let is_silent = run.ending == Ending::Exited(0) && run.loaded.is_some();
    match trouble {
        Trouble::Limit(limit) => {
            let message = format!(
                "An ordinary run went past the sandbox's {limit} limit and was stopped, so the rest was not seen."
            );
            finding(ExceedsLimit, Warning, phase, message, "Run it only where its use of the machine is capped.")
                .add(report, log);
        }
        Trouble::LateExit if run.ending == Ending::Lingered => {
            let busy = run.steps.last().is_some_and(|step| step.extra_model_calls > 20);
            let how = if busy { "keeps sending the model more prompts" } else { "never exits" };
            let advice = "Put a timeout around Pi. Authors: unref timers and close handles in `session_shutdown`.";
            // It may be waiting for a service that the sandbox withholds.
            let severity =
                if run.steps.last().is_some_and(|step| !step.activity.contacts.is_empty()) { Warning } else { Error };
            finding(NeverExits, severity, Phase::Shutdown, format!("Pi answers and then {how}."), advice)
                .add(report, run.left_running.iter().cloned().chain([ended(run)]));
        }
        Trouble::LateExit => {}
        Trouble::LostPrompt | Trouble::NoRequest if is_silent => {
            let which = if *trouble == Trouble::LostPrompt { "second" } else { "first" };
            let message = format!("The {which} prompt of an ordinary run never reaches the model, and Pi exits 0.");
            let notices = cx.runs(Purpose::Ordinary).flat_map(|run| &run.steps).flat_map(|step| &step.ui);
            let notices =
                notices.filter(|notice| notice.is_error || notice.is_warning).map(|notice| notice.text.clone());
            finding(SwallowsPrompt, Error, Phase::Use, message, "Try another version of the package or of Pi.")
                .add(report, notices.chain([ended(run)]));
        }
        Trouble::NoRequest if let Some(reason) = need => {
            let code = if matches!(reason, Reason::Needs { need: Need::Platform(_), .. }) {
                NotApplicable
            } else {
                NeedsSetup
            };
            let advice = "Supply it, and probe again with --env or --file.";
            finding(
                code,
                warning_if(code == NeedsSetup),
                phase,
                format!("Pi does not start with it. {reason}"),
                advice,
            )
            .add(report, log);
        }
        _ if let Some(program) = absent_program => {
            let message = format!("Needs `{program}`. Without it an ordinary run fails{}.", saying(run));
            finding(NeedsSetup, Warning, phase, message, "Install it. Authors: handle a program that does not start.")
                .add(report, log);
        }
        _ if blocked => {
            let message =
                format!("Pi does not get through a run unless it can reach {}{}.", text::list(&hosts, 3), saying(run));
            finding(
                NeedsSetup,
                Warning,
                phase,
                message,
                "Make sure that the service is there, or probe with --network public.",
            )
            .add(report, log);
        }
        Trouble::NoRequest if !is_own_fault && heuristics::wants_setup(cause) => {
            let advice = "Supply it, and probe again with --env or --file.";
            finding(
                NeedsSetup,
                Warning,
                phase,
                format!("Pi does not start until the package is set up{}.", saying(run)),
                advice,
            )
            .add(report, log);
        }
        Trouble::NoRequest if run.ending == Ending::Stalled => {
            finding(Hangs, Error, phase, "Pi hangs before its first model request.", "Do not load it unattended.")
                .add(report, log);
        }
        Trouble::NoRequest => {
            let message = format!("Pi ends ({}) before its first model request{}.", run.ending, saying(run));
            finding(LoadFailed, Error, phase, message, "Try another version of the package or of Pi.").add(report, log);
        }
        Trouble::Stall(_) => finding(
            Hangs,
            Error,
            Phase::Use,
            "An ordinary run hangs at a call of one of Pi's own tools.",
            "Do not load it unattended.",
        )
        .add(report, log),
        Trouble::Crash(_) | Trouble::LostPrompt => {
            let message = format!("It crashes an ordinary run ({}){}.", run.ending, saying(run));
            finding(
                Crashes,
                Error,
                if run.answered { Phase::Shutdown } else { Phase::Use },
                message,
                "Try another version of the package or of Pi.",
            )
            .add(report, log);
        }
    }
}

fn flaky(run: &Run, report: &mut Report) {
    report.probe.flaky = true;
    let message = "Two runs of the same kind disagreed: one went wrong and the other did not.";
    finding(Flaky, Note, Phase::Use, message, "Probe it again before relying on this report.")
        .add(report, [run.ending.to_string(), run.stderr.clone()]);
}

/// Trouble in use is a warning: the model or a person may have done something unusual.
fn other_runs(cx: &Context, ordinary: Option<&Trouble>, report: &mut Report) {
    let others = cx.package_runs().filter(|run| !matches!(run.purpose, Purpose::Ordinary | Purpose::Keys));
    for ((mode, trouble), runs) in grouped(others.filter_map(|run| Some(((run.mode, run.trouble()?), run)))) {
        let (run, log) = (runs[0], [log_of(runs[0])]);
        if Some(&trouble) == ordinary {
            continue;
        }
        if runs.len() == 1 {
            if cx.package_runs().filter(|other| other.trouble().as_ref() == Some(&trouble)).count() == 1 {
                flaky(run, report);
            }
            continue;
        }
        let place = match mode {
            Mode::Rpc => "In RPC mode",
            Mode::Terminal => "In a terminal",
            Mode::Print | Mode::Json => "Unattended",
        };
        // A loop that the task began goes on until a person stops it.
        let by_command = run.has_commands() || run.conditions.task == Some(UseCase::Workflows);
        let asks_at_start = run.steps.first().is_some_and(|step| step.ui.iter().any(|request| request.blocks));
        match trouble {
            Trouble::Limit(limit) => {
                let message = format!("In use it went past the sandbox's {limit} limit and was stopped.");
                finding(
                    ExceedsLimit,
                    Warning,
                    Phase::Use,
                    message,
                    "Run it only where its use of the machine is capped.",
                )
                .add(report, log);
            }
            // The rule on dialogs says why.
            Trouble::NoRequest if asks_at_start || (mode == Mode::Terminal && run.ending == Ending::Stalled) => {}
            Trouble::NoRequest
                if mode == Mode::Print
                    && cx.runs(Purpose::Ordinary).any(|run| !run.conditions.provider_keys && !run.succeeded()) =>
            {
                let advice = "Supply it, and probe again with --env or --file.";
                finding(
                    NeedsSetup,
                    Warning,
                    Phase::Load,
                    format!("Pi does not start until the package has a provider key{}.", saying(run)),
                    advice,
                )
                .add(report, log);
            }
            Trouble::NoRequest
                if mode == Mode::Rpc && report.findings.iter().any(|finding| finding.code == NeedsSetup) => {}
            Trouble::NoRequest => {
                let message =
                    format!("{place} Pi does not get to its first model request ({}){}.", run.ending, saying(run));
                finding(LoadFailed, Warning, Phase::Load, message, "Do not use it in this mode.").add(report, log);
            }
            Trouble::LostPrompt => {}
            Trouble::Crash(call) => {
                let when =
                    call.map_or_else(|| "after the package has been used".to_owned(), |call| format!("during {call}"));
                let message = format!("{place} Pi crashes ({}) {when}{}.", run.ending, saying(run));
                finding(
                    Crashes,
                    warning_if(!(by_command && mode == Mode::Terminal)),
                    Phase::Use,
                    message,
                    "Check Pi's exit code, and do not count on a clean end.",
                )
                .add(report, log);
            }
            Trouble::Stall(call) => {
                let call = call.unwrap_or_else(|| "A run".to_owned());
                // It is meant to wait if it takes a timeout, or has asked a person or a service for something.
                let mut parameters = run
                    .tools()
                    .filter(|tool| tool.name == call)
                    .filter_map(|tool| tool.parameters["properties"].as_object())
                    .flatten();
                let last = run.steps.iter().rfind(|step| step.exchange.is_some());
                let waits = parameters.any(|(name, _)| name.to_lowercase().contains("timeout"))
                    || last.is_some_and(|step| {
                        !(step.activity.contacts.is_empty() && step.activity.ports.is_empty())
                            || step.ui.iter().any(|request| request.needs_person())
                    });
                let message = format!("{call} did not return in the time allowed.");
                finding(Hangs, warning_if(!waits && !by_command), Phase::Use, message, "Put a timeout around Pi.")
                    .add(report, log);
            }
            Trouble::LateExit => {
                let after = if by_command { "its commands have been run" } else { "the package has been used" };
                let message = format!("{place} Pi exits more than {} late once {after}.", seconds(LATE_EXIT_MS));
                finding(
                    SlowExit,
                    warning_if(mode != Mode::Terminal && !by_command),
                    Phase::Shutdown,
                    message,
                    "Allow for the delay, or put a timeout around Pi.",
                )
                .add(report, run.left_running.iter().cloned().chain([ended(run)]));
            }
        }
    }
}
