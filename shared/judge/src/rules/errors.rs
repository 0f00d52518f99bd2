//! What goes wrong while Pi carries on: errors of handlers and tools, dialogs that wait, and stray output.

use piprobe_shared::{
    FindingCode::*,
    Outcome, Report,
    Severity::*,
    report::{Exchange, Mode, Phase},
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
    tool_errors(cx, report);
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
            true => (
                format!("With a person there, a command or a handler throws: {said}."),
                "It may need other arguments, or a terminal.",
            ),
            false => (
                format!("{} an event handler throws, and Pi carries on with exit 0: {said}.", when(phase)),
                "Whatever that handler does is not being done.",
            ),
        };
        finding(HandlerError, warning_if(!attended), phase, message, advice)
            .add(report, errors.iter().map(|(_, error)| error));
    }

    let calls = || steps().filter_map(|at| at.step.exchange.as_ref());
    let silent = unique(
        calls()
            .filter(|call| call.call.starts_with('/') && call.result.is_none())
            .filter_map(|call| call.call.split(' ').next()),
    );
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

/// Faults in a tool's code, and tools that fail whatever they are given.
fn tool_errors(cx: &Context, report: &mut Report) {
    let is_valid = |call: &&Exchange| !call.result.as_deref().unwrap_or_default().starts_with("Validation failed");
    let by_tool =
        grouped(cx.steps().filter_map(|at| cx.own_call(&at).filter(is_valid).map(|call| (&call.call, (at, call)))));
    let is_fault =
        |call: &Exchange| call.is_error && call.result.as_deref().is_some_and(heuristics::is_programming_error);
    // An error that repeats a parameter's name or one of our values is about our arguments.
    let is_unexplained = |at: &StepRef, call: &Exchange| {
        let (error, activity) = (call.result.as_deref().unwrap_or_default(), &at.step.activity);
        let parameters = report
            .tools
            .iter()
            .filter(|tool| tool.name == call.call)
            .filter_map(|tool| tool.parameters["properties"].as_object());
        let given = call
            .arguments
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, value)| value.to_string().trim_matches('"').to_lowercase());
        let ours: Vec<_> = parameters.flatten().map(|(name, _)| name.to_lowercase()).chain(given).collect();
        let is_about_arguments = error
            .to_lowercase()
            .split(|c: char| !c.is_alphanumeric() && !"_./".contains(c))
            .any(|word| ours.iter().any(|own| own == word));
        let looked_elsewhere =
            !(activity.contacts.is_empty() && activity.missing.is_empty() && activity.processes.is_empty());
        call.is_error
            && !looked_elsewhere
            && (is_fault(call) || !(is_about_arguments || heuristics::has_random_word(error)))
    };
    let always_fails = |calls: &[(StepRef, &Exchange)]| calls.iter().all(|(at, call)| is_unexplained(at, call));
    let main = report.use_cases.first();
    let is_explained = main.is_some_and(|job| job.outcome != Outcome::Untested)
        || report.findings.iter().any(|finding| matches!(finding.code, NeedsSetup | NeedsUi | NotApplicable));
    let all_fail = !is_explained
        && by_tool.iter().all(|(_, calls)| {
            always_fails(calls) && calls.iter().any(|(_, call)| call.arguments != serde_json::json!({}))
        });
    // The first tool that the main task turned to is the package's main tool.
    let main_tool = main.and_then(|job| cx.task_steps(job.id).find_map(|at| cx.own_call(&at))).map(|call| &call.call);
    let graded = by_tool.iter().filter_map(|(name, calls)| {
        let has_fault = calls.iter().any(|(_, call)| is_fault(call));
        let is_serious = all_fail || (has_fault && main_tool == Some(name) && always_fails(calls));
        (is_serious || has_fault).then_some((is_serious, calls))
    });
    for (is_serious, tools) in grouped(graded.collect::<Vec<_>>()) {
        let names = text::list(tools.iter().map(|calls| &calls[0].1.call), 3);
        let message = match is_serious {
            true => {
                format!("{names} failed on every call: {}.", quote(tools[0][0].1.result.as_deref().unwrap_or_default()))
            }
            false => format!("{names} threw a programming error on arguments that fit the schema."),
        };
        let calls = tools
            .iter()
            .flat_map(|calls| calls.iter())
            .map(|(_, call)| call)
            .filter(|call| is_serious || is_fault(call));
        let evidence = calls.map(|call| {
            fold(&format!("{} {}: {}", call.call, call.arguments, call.result.as_deref().unwrap_or_default()))
        });
        finding(ToolError, warning_if(is_serious), Phase::Use, message, "A real model may get the same error.")
            .add(report, evidence);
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
