//! Use cases without a task of their own. They pass when a tool, command or hook shows an effect that Pi alone lacks.

use piprobe_shared::{Outcome, Report, UseCase, report::Screen, text};

use super::outcomes::obstacle;
use crate::{
    case::{Case, Moment},
    observation::Purpose,
    signs,
};

/// The start of the word that the probe plants in the repository, and gives to no tool.
pub const PLANTED: &str = "zqplanted";

pub fn outcome(case: &Case, report: &Report, use_case: UseCase) -> (Outcome, String) {
    use UseCase::*;
    let plain = || {
        case.moments().filter(|moment| !moment.run.conditions.provider_keys && moment.run.conditions.model.is_none())
    };
    let calls: Vec<_> = plain()
        .filter(|moment| {
            moment.run.purpose == Purpose::Tasks
                && moment.step.exchange.as_ref().is_some_and(|call| case.owns_tool(&call.call))
        })
        .collect();
    let commands: Vec<_> = plain().filter(|moment| moment.step.is_command()).collect();
    // These are done by something outside Pi, so a message from the package proves nothing.
    let is_outward = matches!(use_case, Browser | Remote | Messaging | Media | Integrations);

    let by_tool = calls
        .iter()
        .find_map(|moment| tool_effect(moment).filter(|_| !is_outward || moment.step.activity.contacts.is_empty()));
    let hindrance = obstacle(&calls).or_else(|| obstacle(&commands).filter(|_| is_outward || calls.is_empty()));
    let by_hook = || match use_case {
        Interface | Usage => drawn(case),
        Context | Workflows | ModelSettings => changed_request(case, report),
        Messaging => notified(case),
        _ => None,
    };
    let by_command = || commands.iter().filter(|_| !is_outward).find_map(command_effect);
    let passed = match hindrance {
        Some(_) if is_outward => None,
        Some(_) if !calls.is_empty() => by_tool.or_else(by_hook),
        _ => by_tool.or_else(by_hook).or_else(by_command),
    };
    (passed.map(|reason| (Outcome::Passed, reason)).or(hindrance)).unwrap_or_else(|| {
        (Outcome::Untested, "No tool, command or hook showed an effect that the probe could check.".to_owned())
    })
}

/// The call's name, unless it failed or refused.
fn succeeded<'a>(moment: &Moment<'a>) -> Option<(&'a str, &'a str)> {
    let call = moment.step.exchange.as_ref()?;
    let result = call.result.as_deref().filter(|result| {
        moment.step.complaints().next().is_none() && !signs::wants_setup(result) && !signs::wants_ui(result)
    })?;
    Some((&call.call, result))
}

fn tool_effect(moment: &Moment) -> Option<String> {
    let ((name, result), activity) = (succeeded(moment)?, &moment.step.activity);
    let effect = match () {
        () if result.contains(PLANTED) => "returned a value that was planted in the repository",
        () if activity.files.iter().any(|file| !file.path.starts_with("/tmp/") && !file.path.contains("log")) => {
            "did its work on disk"
        }
        () if !activity.processes.is_empty() && !result.trim().is_empty() => "ran a program and returned its result",
        () if moment.step.extra_model_calls > 0 => "had the model work for it",
        () => return None,
    };
    Some(format!("{name} {effect}."))
}

fn command_effect(moment: &Moment) -> Option<String> {
    let (name, result) = succeeded(moment)?;
    let effect = match () {
        () if moment.step.extra_model_calls > 0 => "sent the model a prompt",
        () if !moment.step.activity.files.is_empty() => "changed files",
        () if moment.step.ui.iter().any(|request| request.blocks) => "opened its dialog",
        () if !result.trim().is_empty() => "showed its output",
        () => return None,
    };
    Some(format!("{name} {effect} over RPC."))
}

fn drawn(case: &Case) -> Option<String> {
    let control = case.observations.controls.iter().find(|run| run.purpose == Purpose::Terminal)?.screen.as_ref()?;
    let screen = case.runs(Purpose::Terminal).find(|run| run.succeeded())?.screen.as_ref()?;
    // Pi lists what it loaded above the conversation, and its figures vary.
    let below_prompt = |screen: &Screen| {
        let rows: Vec<String> = screen
            .rows
            .iter()
            .map(|row| {
                row.iter()
                    .flat_map(|span| span.text.chars())
                    .filter(|c| !c.is_ascii_digit() && !" .k".contains(*c))
                    .collect()
            })
            .collect();
        let start = rows.iter().rposition(|row| row.contains("Done(")).map_or(0, |at| at + 1);
        let header = rows.iter().find(|row| !row.is_empty()).filter(|_| rows.len() < 30).cloned();
        (header, rows[start..].iter().filter(|row| !row.is_empty()).cloned().collect::<Vec<_>>())
    };
    let ((our_header, ours), (their_header, theirs)) = (below_prompt(screen), below_prompt(control));
    (ours != theirs || our_header.zip(their_header).is_some_and(|(a, b)| a != b))
        .then(|| "It draws in the terminal without an error, and an unattended run is unharmed.".to_owned())
}

fn changed_request(case: &Case, report: &Report) -> Option<String> {
    // With tools or skills, Pi itself adds to the prompt.
    let by_hook = report.cost.prompt_diff.is_some() && report.tools.is_empty() && report.inventory.skills.is_empty();
    let results = |run: &crate::observation::Run| {
        run.steps
            .iter()
            .filter_map(|step| step.exchange.as_ref())
            .find(|call| call.call == "read")
            .map(|call| call.result.clone())
    };
    let rewrites = case.runs(Purpose::Ordinary).any(|run| {
        run.succeeded()
            && run.steps.iter().all(|step| step.complaints().next().is_none())
            && results(run) != case.control().and_then(results)
    });
    match () {
        () if by_hook => Some(format!(
            "It changes what the model is sent, by {}.",
            text::count(report.cost.prompt_tokens.unsigned_abs() as usize, "token")
        )),
        () if rewrites => Some("It changes the tool results that the model is sent.".to_owned()),
        () if report.cost.extra_model_calls > 0 => Some("It sends the model requests of its own.".to_owned()),
        () => None,
    }
}

fn notified(case: &Case) -> Option<String> {
    let rang = case.runs(Purpose::Ordinary).any(|run| {
        run.succeeded()
            && ["\x1b]777;", "\x1b]9;", "\x1b]99;", "\x07"].iter().any(|sequence| run.stderr.contains(sequence))
    });
    rang.then(|| "It sends the terminal a notification when Pi has answered.".to_owned())
}
