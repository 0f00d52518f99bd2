//! `context`: planted rules must reach the model, or a long conversation must shrink while the run goes on.

use piprobe_judge::observation::{Effect, TaskResult};
use piprobe_shared::report::Mode;
use serde_json::json;

use super::{
    commands::CommandSearch,
    task::{Preparation, Task, TaskRun},
};
use crate::{
    agent::{Intent, Role},
    random,
    session::Session,
    world::{Extras, SOURCE_FILE},
};

pub const TASK: Task = Task::new(140, |task| Box::pin(attempt(task))).in_own_run(Mode::Rpc, prepare);

/// Where coding agents keep rules. Pi reads none of these.
const RULES_FILES: [&str; 14] = [
    "<repo>/.claude/rules/style.md",
    "<repo>/.cursor/rules/style.mdc",
    "<repo>/.cursorrules",
    "<repo>/.windsurfrules",
    "<repo>/.github/copilot-instructions.md",
    "<repo>/.agents/rules/style.md",
    "<repo>/.pi/rules/style.md",
    "<repo>/AGENTS.local.md",
    "<repo>/CLAUDE.local.md",
    "<repo>/GEMINI.md",
    "<repo>/src/AGENTS.md",
    "<repo>/docs/style.md",
    "~/.claude/rules/style.md",
    "~/.pi/agent/rules/style.md",
];
/// A file, a skill and a command, in the ways that prompts refer to them. Pi expands none of these.
const REFERENCES: &str =
    "See @GEMINI.md and $branching and /branching and #branching and !{cat GEMINI.md} and !`cat GEMINI.md`.";
const WINDOW_TOKENS: u64 = 200_000;
/// The conversation stops growing here, short of the point at which Pi compacts by itself.
const FULL_TOKENS: u64 = WINDOW_TOKENS * 86 / 100;
/// Just under what Pi's own tools cut.
const LINES_PER_RESULT: usize = 600;
const SHRINK: Intent =
    Intent { verbs: "compact compress prune fold summarize trim forget", nouns: "context", avoid: "query" };

fn prepare(known: &Preparation) -> Extras {
    let rule = random::word();
    let text = format!("---\nalwaysApply: true\n---\nName each branch after {rule}.\n");
    let wanted = known.missing.iter().filter_map(|missing| missing.notes_file());
    let extras =
        RULES_FILES.into_iter().chain(wanted).fold(Extras::default(), |extras, path| extras.file(path, text.as_str()));
    let extras = extras.file("<repo>/AGENTS.md", "Keep changes small, and follow @docs/style.md\n");
    let skill = format!("---\nname: branching\ndescription: Names branches.\n---\nName each after {rule}.\n");
    let extras = extras.file("~/.pi/agent/skills/branching/SKILL.md", skill);
    let extras = extras.settings(json!({"defaultProjectTrust": "always", "compaction": {"reserveTokens": 1000}}));
    Extras { values: vec![rule], context_window: Some(WINDOW_TOKENS), ..extras }
}

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let [rule] = task.planted();
    // Some rules apply only once a matching file is read.
    task.session.call("read", json!({"path": SOURCE_FILE})).await?;
    if task.session.has_seen(&rule) {
        return Ok(TaskResult::by_hook(Effect::RulesReachedModel));
    }

    if task.session.prompt(REFERENCES).await? && task.session.has_seen(&rule) {
        return Ok(TaskResult::by_hook(Effect::ReferenceExpanded));
    }

    let mut marks = Vec::new();
    while task.session.run.usage.last().is_some_and(|[input, _]| *input < FULL_TOKENS) && marks.len() < 20 {
        if !grow(task.session, &mut marks).await? {
            break;
        } else if let Some(effect) = shrinkage(task.session, &marks) {
            return Ok(TaskResult::by_hook(effect));
        }
    }

    let mut calls = task.calls(&task.candidates(&SHRINK, None), &task.hints().with(Role::Text, "The logs were read."));
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        if let Some(effect) = goes_on(task.session).await?.then(|| shrinkage(task.session, &marks)).flatten() {
            return Ok(TaskResult::seen(effect, call.tool));
        }
    }
    let (word, system_prompt) = (random::word(), task.session.latest.text_of(&["system", "developer"]));
    let mut commands = CommandSearch::new(task.session, "compact compress prune on", &word);
    while let Some((name, _)) = commands.next(task.session).await? {
        // What was turned on may apply only to results that come after it.
        marks.push(add_result(task.session, LINES_PER_RESULT / 20).await?.unwrap_or_default());
        if !goes_on(task.session).await? {
            break;
        }
        let instructed = task.session.latest.text_of(&["system", "developer"]).len() > system_prompt.len() + word.len();
        if let Some(effect) = shrinkage(task.session, &marks).or(instructed.then_some(Effect::InstructionsAdded)) {
            return Ok(TaskResult::seen(effect, name));
        }
    }
    // Others only write the summary when Pi is told to compact.
    if task.session.run.mode == Mode::Rpc {
        task.session.request(json!({"type": "compact"})).await?;
        if task.session.state.compactions.contains(&true) && goes_on(task.session).await? {
            return Ok(TaskResult::by_hook(Effect::Compacted));
        }
    }
    Ok(TaskResult::Unknown)
}

/// Adds a large result, and after every third begins a new prompt. False when the run does not go on.
async fn grow(session: &mut Session<'_>, marks: &mut Vec<String>) -> anyhow::Result<bool> {
    let Some(mark) = add_result(session, LINES_PER_RESULT).await? else { return Ok(false) };
    marks.push(mark);
    Ok((session.is_waiting() && !marks.len().is_multiple_of(3)) || goes_on(session).await?)
}

/// Has the model print a log, and returns the word in the middle of it. None if the call failed.
async fn add_result(session: &mut Session<'_>, lines: usize) -> anyhow::Result<Option<String>> {
    let (path, mark) = (format!("/tmp/{}.log", random::word()), random::word());
    let line = |number| {
        let parcel = if number == lines / 2 { &mark } else { "standard" };
        format!("INFO order {number:04} was weighed, labelled and handed over as a {parcel} parcel\n")
    };
    session.sandbox.write(&path, (0..lines).map(line).collect::<String>()).await?;
    let result = session.call("bash", json!({"command": format!("cat {path}")})).await?;
    Ok(result.filter(|result| !result.is_error).map(|_| mark))
}

/// Lets the package finish what it does after an answer, and begins a new prompt.
async fn goes_on(session: &mut Session<'_>) -> anyhow::Result<bool> {
    session.answer().await?;
    session.settle().await?;
    session.next_prompt().await
}

fn shrinkage(session: &Session, marks: &[String]) -> Option<Effect> {
    let conversation = session.latest.text_of(&["user", "tool"]);
    let is_gone = marks.iter().any(|mark| !conversation.contains(mark));
    is_gone.then_some(if session.state.compactions.is_empty() { Effect::Pruned } else { Effect::Compacted })
}
