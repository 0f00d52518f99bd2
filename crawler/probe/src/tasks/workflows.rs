//! `workflows` and `code-review`: a fresh goal or a planted diff must reach the model, or a loop must prompt again.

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
    session::{Person, Session},
    world::{Extras, SOURCE_FILE},
};

pub const TASK: Task = Task::new(150, |task| Box::pin(pursue(task))).in_own_run(Mode::Rpc, trusted);
pub const REVIEW_TASK: Task = Task::new(160, |task| Box::pin(review(task))).in_own_run(Mode::Rpc, trusted);

const START: Intent = Intent {
    verbs: "start create set begin run launch init new propose",
    nouns: "goal loop workflow experiment pipeline",
    avoid: "get list status stop cancel done complete update",
};
const REVIEW: Intent =
    Intent { verbs: "review audit critique diff check analyze", nouns: "review diff", avoid: "submit post" };
/// Instructions shorter than this are a remark, and not a process for the model to follow.
const MIN_INSTRUCTIONS_CHARS: usize = 120;

fn trusted(_: &Preparation) -> Extras {
    Extras::default().settings(json!({"defaultProjectTrust": "always"}))
}

async fn pursue(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let word = task.session.argument();
    let goal = format!("Round {word} totals");
    task.session.person = Person::Approves;
    let mut calls =
        task.calls(&task.candidates(&START, Some(Role::Text)), &task.hints().about(Role::Text, goal.as_str()));
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        let is_prompted = finishes_turn(task.session).await?;
        if task.session.next_prompt().await? && task.session.was_instructed(&word) {
            return Ok(TaskResult::seen(Effect::GoalReachedModel, call.tool));
        } else if is_prompted {
            return Ok(TaskResult::seen(Effect::PromptedAgain, call.tool));
        }
    }
    by_command(task, START.nouns, &goal, &[&word], Effect::GoalReachedModel).await
}

async fn review(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    // One change is staged and one is not.
    let [staged, line] = [(); 2].map(|()| random::word());
    let file = format!("src/{staged}.ts");
    task.session.sandbox.write(&file, format!("export const {line} = 1;\n")).await?;
    task.session.sandbox.write(SOURCE_FILE, format!("export const total = eval(\"{line}\");\n")).await?;
    task.session.call("bash", json!({"command": "git add src/zq*"})).await?;
    task.session.person = Person::Approves;
    let mut calls = task.calls(&task.candidates(&REVIEW, None), &task.hints());
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        if [&staged, &line].iter().any(|value| call.brought(value) || task.session.was_instructed(value)) {
            return Ok(TaskResult::seen(Effect::DiffReachedModel, call.tool));
        }
    }
    by_command(task, REVIEW.verbs, "", &[&staged, &line], Effect::DiffReachedModel).await
}

/// Searches the commands for one that puts a value before the model. Failing that, one that sends it instructions will do.
async fn by_command(
    task: &mut TaskRun<'_, '_>,
    verbs: &str,
    argument: &str,
    values: &[&String],
    effect: Effect,
) -> anyhow::Result<TaskResult> {
    task.session.answer().await?;
    task.session.side_requests.clear();
    let (mut commands, mut result) = (CommandSearch::new(task.session, verbs, argument), TaskResult::Unknown);
    while let Some((name, _)) = commands.next(task.session).await? {
        let sent = task.session.side_requests.front().map(|request| request.last_prompt().len());
        // Some only add to the prompts that follow.
        if sent.is_none() {
            task.session.next_prompt().await?;
        }
        if values.iter().any(|value| task.session.was_instructed(value)) {
            return Ok(TaskResult::seen(effect, name));
        } else if sent.is_some_and(|length| length >= MIN_INSTRUCTIONS_CHARS) && result == TaskResult::Unknown {
            result = TaskResult::seen(Effect::PromptSent, name);
        }
        task.session.side_requests.clear();
    }
    Ok(result)
}

/// Has the model answer. True if the package then prompts it again.
async fn finishes_turn(session: &mut Session<'_>) -> anyhow::Result<bool> {
    session.side_requests.clear();
    session.answer().await?;
    session.settle().await?;
    Ok(session.side_requests.iter().any(|request| request.text_of(&["assistant"]).contains(session.answer_mark())))
}
