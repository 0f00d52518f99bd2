//! Use cases without a task of their own. They pass when a tool, command or hook shows an effect that Pi alone lacks.

use piprobe_shared::{Report, UseCase, report::Screen};

use super::{
    obstacle::in_steps as obstacle,
    reason::{Effect, Reason},
};
use crate::{
    context::{Context, StepRef},
    heuristics,
    observation::Purpose,
};

/// The start of the word that the probe plants in the repository, and gives to no tool.
pub const PLANTED: &str = "zqplanted";

pub fn reason(cx: &Context, report: &Report, use_case: UseCase) -> Reason {
    use UseCase::{Browser, Integrations, Interface, Media, Messaging, ModelSettings, Remote, Usage, Workflows};
    let plain = || cx.steps().filter(|at| !at.run.conditions.provider_keys && at.run.conditions.model.is_none());
    let calls: Vec<_> = plain()
        .filter(|at| {
            at.run.purpose == Purpose::Tasks && at.step.exchange.as_ref().is_some_and(|call| cx.owns_tool(&call.call))
        })
        .collect();
    let commands: Vec<_> = plain().filter(|at| at.step.is_command()).collect();
    // These are done by something outside Pi, so a message from the package proves nothing.
    let is_outward = matches!(use_case, Browser | Remote | Messaging | Media | Integrations);

    let by_tool =
        calls.iter().find_map(|at| tool_effect(at).filter(|_| !is_outward || at.step.activity.contacts.is_empty()));
    let hindrance = obstacle(&calls).or_else(|| obstacle(&commands).filter(|_| is_outward || calls.is_empty()));
    let by_hook = || match use_case {
        Interface | Usage => drawn(cx),
        UseCase::Context | Workflows | ModelSettings => changed_request(cx, report),
        Messaging => notified(cx),
        _ => None,
    };
    let by_command = || commands.iter().filter(|_| !is_outward).find_map(command_effect);
    let passed = match hindrance {
        Some(_) if is_outward => None,
        Some(_) if !calls.is_empty() => by_tool.or_else(by_hook),
        _ => by_tool.or_else(by_hook).or_else(by_command),
    };
    passed.or(hindrance).unwrap_or(Reason::NoEffect)
}

/// The call's name, unless it failed or refused.
fn succeeded<'a>(at: &StepRef<'a>) -> Option<(&'a str, &'a str)> {
    let call = at.step.exchange.as_ref()?;
    let result = call.result.as_deref().filter(|result| {
        at.step.complaints().next().is_none() && !heuristics::wants_setup(result) && !heuristics::wants_ui(result)
    })?;
    Some((&call.call, result))
}

fn tool_effect(at: &StepRef) -> Option<Reason> {
    let ((name, result), activity) = (succeeded(at)?, &at.step.activity);
    let effect = match () {
        () if result.contains(PLANTED) => Effect::ReturnedPlanted,
        () if activity.files.iter().any(|file| !file.path.starts_with("/tmp/") && !file.path.contains("log")) => {
            Effect::WroteFiles
        }
        () if !activity.processes.is_empty() && !result.trim().is_empty() => Effect::RanProgram,
        () if at.step.extra_model_calls > 0 => Effect::CalledModel,
        () => return None,
    };
    Some(Reason::ToolEffect { via: name.to_owned(), effect })
}

fn command_effect(at: &StepRef) -> Option<Reason> {
    let (name, result) = succeeded(at)?;
    let effect = match () {
        () if at.step.extra_model_calls > 0 => Effect::CommandPrompted,
        () if !at.step.activity.files.is_empty() => Effect::CommandWroteFiles,
        () if at.step.ui.iter().any(|request| request.blocks) => Effect::CommandOpenedDialog,
        () if !result.trim().is_empty() => Effect::CommandAnswered,
        () => return None,
    };
    Some(Reason::ToolEffect { via: name.to_owned(), effect })
}

fn drawn(cx: &Context) -> Option<Reason> {
    let control = cx.observations.controls.iter().find(|run| run.purpose == Purpose::Terminal)?.screen.as_ref()?;
    let screen = cx.runs(Purpose::Terminal).find(|run| run.succeeded())?.screen.as_ref()?;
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
    (ours != theirs || our_header.zip(their_header).is_some_and(|(a, b)| a != b)).then_some(Reason::Draws)
}

fn changed_request(cx: &Context, report: &Report) -> Option<Reason> {
    // With tools or skills, Pi itself adds to the prompt.
    let by_hook = report.cost.prompt_diff.is_some() && report.tools.is_empty() && report.inventory.skills.is_empty();
    let results = |run: &crate::observation::Run| {
        run.steps
            .iter()
            .filter_map(|step| step.exchange.as_ref())
            .find(|call| call.call == "read")
            .map(|call| call.result.clone())
    };
    let rewrites = cx.runs(Purpose::Ordinary).any(|run| {
        run.succeeded()
            && run.steps.iter().all(|step| step.complaints().next().is_none())
            && results(run) != cx.control().and_then(results)
    });
    match () {
        () if by_hook => Some(Reason::ChangesPrompt { tokens: report.cost.prompt_tokens }),
        () if rewrites => Some(Reason::ChangesResults),
        () if report.cost.extra_model_calls > 0 => Some(Reason::CallsModel),
        () => None,
    }
}

fn notified(cx: &Context) -> Option<Reason> {
    let rang = cx.runs(Purpose::Ordinary).any(|run| {
        run.succeeded()
            && ["\x1b]777;", "\x1b]9;", "\x1b]99;", "\x07"].iter().any(|sequence| run.stderr.contains(sequence))
    });
    rang.then_some(Reason::Notifies)
}
