//! Passes that show in a comparison with Pi alone, with no call by the model.

use std::sync::LazyLock;

use piprobe_shared::{UseCase, text};
use regex::Regex;

use super::{reason::Reason, screen};
use crate::{
    context::Context,
    heuristics,
    observation::{Effect, Purpose, Run, TerminalCode},
    paths::fold_ids,
};

/// The pass, with the run that shows it.
pub fn pass<'a>(cx: &Context<'a>, id: UseCase) -> Option<(&'a Run, Reason)> {
    match id {
        UseCase::Interface => draws(cx).or_else(|| command_draws(cx)),
        UseCase::Usage => shows_usage(cx),
        UseCase::Context => adds_instructions(cx),
        UseCase::ModelSettings => changes_request(cx),
        UseCase::Messaging => notifies(cx),
        _ => None,
    }
}

fn draws<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    let (run, control) = screen::runs(cx)?;
    let calls_ui = run.steps.iter().flat_map(|step| &step.ui).any(|request| request.method.starts_with("set"));
    // With its theme in use, every row has another style.
    let has_theme = cx.loaded.is_some_and(|loaded| !loaded.themes.is_empty());
    let is_refused = has_refused_call(run);
    let while_working =
        run.steps.first()?.screen.as_ref().zip(control.steps.first()?.screen.as_ref()).filter(|_| calls_ui);
    let at_rest = run.screen.as_ref().zip(control.screen.as_ref()).filter(|_| calls_ui || !(has_theme || is_refused));
    let differs =
        at_rest.into_iter().chain(while_working).any(|(ours, theirs)| screen::differ(ours, theirs, &run.steps));
    let is_new = |code: &TerminalCode| *code != TerminalCode::Notification && !control.terminal_codes.contains(code);
    (differs || run.terminal_codes.iter().any(is_new)).then_some((run, Reason::Draws { via: None }))
}

/// A command changed the screen by more than a notice or one of Pi's own dialogs.
fn command_draws<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    cx.runs(Purpose::Terminal).filter(|run| run.conditions.task == Some(UseCase::Interface)).find_map(|run| {
        let via = run.steps.windows(2).find_map(|pair| {
            let (before, step) = (pair[0].screen.as_ref()?, &pair[1]);
            let call = step.exchange.as_ref().filter(|_| step.is_command() && screen::is_clean(step))?;
            let has_dialog = step.ui.iter().any(|request| request.is_dialog()) || step.extra_model_calls > 0;
            let only_speaks = step.ui.iter().all(|request| request.method == "notify")
                && call.result.as_ref().is_some_and(|text| !text.is_empty());
            let differs = screen::differ(step.screen.as_ref()?, before, &pair[1..]);
            (differs && !has_dialog && !only_speaks).then(|| call.call.split(' ').next().map(str::to_owned))
        })?;
        Some((run, Reason::Draws { via }))
    })
}

/// A row that Pi alone lacks has one of our model's figures, or a figure that was not there before the model answered.
fn shows_usage<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    let (run, control) = screen::runs(cx)?;
    let before: Vec<_> = run.steps.first()?.screen.as_ref()?.rows.iter().map(|row| screen::text_of(row)).collect();
    let rows = screen::rows_only_in(run.screen.as_ref()?, control.screen.as_ref()?, false);
    let is_refused = has_refused_call(run);
    let is_count =
        |row: &str| row.contains(|c| ('1'..='9').contains(&c)) && !before.iter().any(|old| old == row) && !is_refused;
    // A footer that only imitates Pi's shows nothing that Pi alone does not.
    let words =
        |row: &str| row.replace(|c: char| c.is_ascii_digit(), "").split(' ').map(str::to_owned).collect::<Vec<_>>();
    let known: Vec<_> = control.screen.as_ref()?.rows.iter().flat_map(|row| words(&screen::text_of(row))).collect();
    let mut rows =
        rows.into_iter().map(screen::text_of).filter(|row| words(row).iter().any(|word| !known.contains(word)));
    let row = rows.find(|row| heuristics::shows_usage(row, &run.usage) || is_count(row))?;
    Some((run, Reason::DrawsUsage { row: text::clip(&row, 100) }))
}

/// Its hooks add to the first request. A package with tools does that to explain them, which is not this job.
fn adds_instructions<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    static SKILLS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<available_skills>.*?</available_skills>").expect("valid"));
    let own_text = |prompt: &str| fold_ids(&SKILLS.replace_all(prompt, ""));
    let control = own_text(&cx.control_request().filter(|_| cx.offered_tools().is_empty())?.prompt);
    let changed = |run: &&Run| run.first_request.as_ref().is_some_and(|request| own_text(&request.prompt) != control);
    let has_hook = ["before_agent_start", "context", "input", "before_provider_request", "session_start"]
        .iter()
        .any(|event| cx.has_hook(event));
    let run = cx.package_runs().filter(|run| has_hook && run.conditions.is_plain() && run.succeeded()).find(changed)?;
    Some((run, Reason::Effect { effect: Effect::InstructionsAdded, via: None }))
}

fn changes_request<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    let control = &cx.control_request()?.settings;
    let changed = |run: &&Run| run.first_request.as_ref().is_some_and(|request| request.settings != *control);
    let run = cx.package_runs().filter(|run| run.conditions.is_plain() && run.succeeded()).find(changed)?;
    Some((run, Reason::Effect { effect: Effect::RequestChanged, via: None }))
}

fn notifies<'a>(cx: &Context<'a>) -> Option<(&'a Run, Reason)> {
    let rings = |run: &Run| run.terminal_codes.contains(&TerminalCode::Notification);
    let at_terminal = screen::runs(cx).filter(|(run, control)| rings(run) && !rings(control)).map(|(run, _)| run);
    let codes = ["\x1b]777;", "\x1b]9;", "\x1b]99;", "\x07"];
    let unattended =
        || cx.runs(Purpose::Ordinary).find(|run| run.succeeded() && codes.iter().any(|code| run.stderr.contains(code)));
    Some((at_terminal.or_else(unattended)?, Reason::Notifies))
}

/// Pi draws a refused call in its own way, so the screen then differs whatever the package draws.
fn has_refused_call(run: &Run) -> bool {
    run.steps.iter().any(|step| step.exchange.as_ref().is_some_and(|call| call.is_error))
}
