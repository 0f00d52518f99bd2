//! Comparing what Pi's terminal shows with the package and without it.

use std::sync::LazyLock;

use piprobe_shared::report::{Screen, ScreenSpan};
use regex::Regex;

use crate::{
    context::Context,
    observation::{Purpose, Run, Step},
    paths::fold,
};

/// The start of the probe's first prompt. Above it Pi lists what it loaded and warns about packages.
const PROMPT: &str = "Have a look at this repository";

/// The terminal run with no command in it, and its control, if nothing went wrong in either.
pub fn runs<'a>(cx: &Context<'a>) -> Option<(&'a Run, &'a Run)> {
    // The first format's screens list the package by name, so each differs from the control.
    let control =
        cx.observations.controls.iter().find(|run| run.purpose == Purpose::Terminal && cx.observations.format > 1)?;
    let run = cx.runs(Purpose::Terminal).find(|run| run.conditions.task.is_none() && run.succeeded())?;
    run.steps.iter().all(is_clean).then_some((run, control))
}

/// Whether the terminal was seen to look as it does with Pi alone.
pub fn is_unchanged(cx: &Context) -> bool {
    let screens = runs(cx).and_then(|(run, control)| run.screen.as_ref().zip(control.screen.as_ref()).zip(Some(run)));
    screens.is_some_and(|((screen, alone), run)| {
        let has_theme = run.loaded.as_ref().is_some_and(|loaded| !loaded.themes.is_empty());
        !has_theme && run.steps.iter().all(|step| step.ui.is_empty()) && !differ(screen, alone, &run.steps)
    })
}

pub fn is_clean(step: &Step) -> bool {
    step.errors.is_empty() && step.ui.iter().all(|request| !request.is_error)
}

pub fn text_of(row: &[ScreenSpan]) -> String {
    row.iter().map(|span| span.text.as_str()).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The rows of `screen` that `other` lacks, in text or in style. Figures, ids and spinners are ignored.
pub fn rows_only_in<'a>(screen: &'a Screen, other: &Screen, with_header: bool) -> Vec<&'a [ScreenSpan]> {
    let start = screen.rows.iter().position(|row| !with_header && text_of(row).contains(PROMPT)).unwrap_or(0);
    let known: Vec<_> = other.rows.iter().map(|row| look(row)).collect();
    screen.rows[start..].iter().map(Vec::as_slice).filter(|row| !known.contains(&look(row))).collect()
}

/// Whether the screens differ in more than the notices and messages of these steps.
pub fn differ(screen: &Screen, other: &Screen, steps: &[Step]) -> bool {
    let requests = || steps.iter().flat_map(|step| &step.ui);
    let notices =
        requests().filter(|request| request.method == "notify" || request.is_dialog()).map(|notice| &notice.text);
    let said: String =
        notices.chain(steps.iter().flat_map(|step| &step.messages)).flat_map(|text| text.split_whitespace()).collect();
    let is_said = |row: &[ScreenSpan]| {
        let text = text_of(row);
        said.contains(&text.trim_start_matches("Warning: ").replace(' ', "")) && (!text.is_empty() || !said.is_empty())
    };
    let with_header = requests().any(|request| request.method == "setHeader" || request.method == "custom");
    rows_only_in(screen, other, with_header).into_iter().any(|row| !is_said(row))
        || (said.is_empty() && !rows_only_in(other, screen, with_header).is_empty())
}

fn look(row: &[ScreenSpan]) -> String {
    static FIGURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9][0-9.,]*(k|M|ms|s)?|[\u2800-\u28ff]").expect("valid"));
    let is_visible = |span: &&ScreenSpan| span.background.is_some() || !span.text.trim().is_empty();
    let mut styles: Vec<_> =
        row.iter().filter(is_visible).map(|span| (span.foreground, span.background, span.bold)).collect();
    styles.dedup();
    format!("{} {styles:?}", fold(&FIGURE.replace_all(&text_of(row), "#")))
}
