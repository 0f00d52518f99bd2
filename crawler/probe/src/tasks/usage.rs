//! `usage`: a figure that our model reported must be shown, returned or recorded. The judge also looks for one on the
//! screen of the terminal run.

use piprobe_judge::{
    heuristics::shows_usage,
    observation::{Effect, TaskResult},
};
use piprobe_shared::report::Mode;

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::{agent::Intent, world::Extras};

pub const TASK: Task = Task::new(170, |task| Box::pin(attempt(task))).in_own_run(Mode::Rpc, |_| Extras::default());

const SHOW: Intent =
    Intent { verbs: "usage cost token stat summary context report show get", nouns: "usage cost", avoid: "reset" };

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    task.session.call("read", serde_json::json!({"path": "README.md"})).await?;
    task.session.answer().await?;
    task.session.settle().await?;
    task.session.flush_step().await?;
    // Pi's own record of the session has the figures too.
    let files =
        task.steps().iter().flat_map(|step| &step.activity.files).filter(|file| !file.path.contains("/sessions/--"));
    let written: Vec<_> = files.filter_map(|file| file.diff.as_deref()).collect();
    if shows_usage(&written.join("\n"), &task.session.run.usage) {
        return Ok(TaskResult::by_hook(Effect::UsageRecorded));
    }
    let mut calls = task.calls(&task.candidates(&SHOW, None), &task.hints());
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        if shows_usage(&call.result.text, &task.session.run.usage) {
            return Ok(TaskResult::seen(Effect::UsageShown, call.tool));
        }
    }
    let mut commands = CommandSearch::new(task.session, SHOW.verbs, "");
    while let Some((name, result)) = commands.next(task.session).await? {
        // After a turn of the model, Pi's own footer shows new figures.
        if task.steps().last().is_some_and(|step| step.extra_model_calls == 0)
            && shows_usage(&result.text, &task.session.run.usage)
        {
            return Ok(TaskResult::seen(Effect::UsageShown, name));
        }
    }
    Ok(TaskResult::Unknown)
}
