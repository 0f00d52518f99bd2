//! What goes wrong while Pi carries on: errors of handlers and tools, dialogs that wait, and stray output.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    report::{Mode, Phase},
    text,
};

use super::{finding, grouped, quote, warning_if, when};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::{Purpose, Run},
    paths::fold,
    unique,
};

pub fn apply(cx: &Context, report: &mut Report) {
    errors(cx, report);
    output(cx, report);
}

fn errors(cx: &Context, report: &mut Report) {
    // What went wrong only for want of a remedy is reported as that.
    let remedied = |run: &Run| {
        cx.runs(Purpose::Ordinary).any(|other| other.succeeded())
            && run.purpose == Purpose::Ordinary
            && !run.succeeded()
    };
    let steps = || cx.steps().filter(|at| at.run.purpose != Purpose::NextRun && !remedied(at.run));
    let thrown =
        steps().flat_map(|at| at.step.errors.iter().map(move |error| (at.is_attended(), (at.step.phase, error))));
    for (attended, errors) in grouped(thrown) {
        let (phase, first) = errors[0];
        let said = quote(first.split_once("): ").map_or(first, |(_, message)| message));
        let (message, advice) = match attended {
            true => (format!("A command fails over RPC: {said}."), "It may need arguments, or a terminal."),
            false => (
                format!("{} an event handler throws, and Pi carries on with exit 0: {said}.", when(phase)),
                "Whatever that handler does is not being done.",
            ),
        };
        finding(HandlerError, warning_if(!attended), phase, message, advice)
            .add(report, errors.iter().map(|(_, error)| error));
    }

    let calls = || steps().filter_map(|at| at.step.exchange.as_ref());
    let faults: Vec<_> = calls()
        .filter(|call| {
            call.is_error
                && cx.owns_tool(&call.call)
                && call.result.as_deref().is_some_and(heuristics::is_programming_error)
        })
        .collect();
    if !faults.is_empty() {
        let message = format!(
            "{} threw a programming error on arguments that fit the schema.",
            text::list(unique(faults.iter().map(|call| &call.call)), 3)
        );
        let evidence = faults.iter().map(|call| {
            fold(&format!("{} {}: {}", call.call, call.arguments, call.result.as_deref().unwrap_or_default()))
        });
        finding(ToolError, Note, Phase::Use, message, "A real model may get the same error.").add(report, evidence);
    }
    let silent =
        unique(calls().filter(|call| call.call.starts_with('/') && call.result.is_none()).map(|call| &call.call));
    if !silent.is_empty() && !report.findings.iter().any(|finding| finding.code == Crashes) {
        finding(
            Hangs,
            Note,
            Phase::Use,
            format!("{} did not return over RPC.", text::list(&silent, 3)),
            "It may be waiting for a person or a service.",
        )
        .add(report, silent);
    }

    let unasked = steps()
        .filter(|at| !at.is_attended() && at.step.exchange.as_ref().is_none_or(|call| !cx.owns_tool(&call.call)));
    let dialogs =
        unasked.flat_map(|at| at.step.ui.iter().filter(|request| request.blocks).map(move |request| (at, request)));
    // Asking before something destructive is a guard's job.
    let is_guarding = |at: &StepRef| {
        at.attempt.is_some_and(|attempt| !attempt.trials.is_empty())
            && at.step.exchange.as_ref().is_some_and(|call| call.is_error)
    };
    for (guarding, dialogs) in grouped(dialogs.map(|(at, request)| {
        (is_guarding(&at) || at.attempt.is_some_and(|a| a.trials.is_empty()), (at.step.phase, request))
    })) {
        let occasion = if guarding {
            "In RPC mode it asks before it acts"
        } else {
            "In RPC mode it opens a dialog that nobody asked for"
        };
        let message = format!("{occasion}, and waits for ever if the client does not answer.");
        let advice = "An RPC client must answer every `extension_ui_request`.";
        finding(WaitsForDialog, warning_if(!guarding), dialogs[0].0, message, advice)
            .add(report, dialogs.iter().map(|(_, request)| fold(&request.text)));
    }
}

fn output(cx: &Context, report: &mut Report) {
    let runs = || {
        cx.package_runs().filter(|run| run.mode != Mode::Terminal && !run.steps.iter().any(|step| step.is_command()))
    };
    let stray: Vec<_> = runs().flat_map(|run| &run.stray_output).collect();
    if !stray.is_empty() {
        let message = "It writes to standard output, where programs expect only Pi's answer or events.";
        finding(
            StrayOutput,
            Warning,
            Phase::Use,
            message,
            "Skip lines that do not parse. Authors: write to standard error.",
        )
        .add(report, stray);
    } else if runs().any(|run| run.stderr.contains(['\x1b', '\x07'])) {
        let lines = runs().flat_map(|run| run.stderr.lines()).filter(|line| line.contains(['\x1b', '\x07']));
        finding(
            StrayOutput,
            Note,
            Phase::Use,
            "It writes terminal escapes to standard error with no terminal there.",
            "Expect them in logs.",
        )
        .add(report, lines.map(|line| text::clip(line, 200)));
    }
}
