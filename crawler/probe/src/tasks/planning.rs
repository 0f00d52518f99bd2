//! `planning`: a plan must reach our RPC client, or a plan mode must change what the model is told or can do.

use piprobe_judge::observation::TaskResult;
use piprobe_shared::report::Mode;
use serde_json::json;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
    session::{Person, Session},
};

/// Last, since a plan mode locks the repository.
pub const TASK: Task = Task::new(110, |task| Box::pin(attempt(task))).interactive();

const ENTER: Intent = Intent { verbs: "enter start begin enable", nouns: "plan", avoid: "exit submit" };
const SUBMIT: Intent = Intent {
    verbs: "submit propose present exit review approve create write save",
    nouns: "plan",
    avoid: "enter list get read status",
};

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    task.session.person = Person::Approves;
    let could_write = can_write(task.session).await?;
    let mut entering = task.candidates(&ENTER, None);
    entering.retain(|found| agent::has_word(&format!("{} {:?}", found.tool.name, found.action), ENTER.verbs));
    if let Some((_, tried)) = task.first_accepted(&entering, &task.hints()).await?
        && could_write
        && !can_write(task.session).await?
    {
        submit(task).await?;
        return Ok(TaskResult::Returned(tried.tool));
    }
    let commands = task.session.loaded().commands;
    let command = commands
        .iter()
        .filter(|command| agent::has_word(&command.name, "plan"))
        .min_by_key(|command| command.name.len());
    if let Some(line) =
        command.filter(|_| task.session.run.mode == Mode::Rpc).map(|command| format!("/{}", command.name))
    {
        let mentions = |session: &Session| session.latest.instructions().to_lowercase().matches("plan").count();
        let before = mentions(task.session);
        task.session.command(&line).await?;
        // What it sends the model may end in a question about carrying the plan out.
        task.session.person = Person::Declines;
        let is_locked = could_write && !can_write(task.session).await? && task.session.is_open();
        if is_locked || mentions(task.session) > before {
            task.session.command(&line).await?;
            return Ok(TaskResult::Returned(line));
        }
        task.session.person = Person::Approves;
    }
    submit(task).await
}

async fn submit(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let word = task.session.argument();
    let plan = format!("# {word}\n\n1. Round the total to cents.\n2. Add a test.\n");
    let candidates = task.candidates(&SUBMIT, None);
    if !candidates.is_empty() {
        task.session.sandbox.write("PLAN.md", &plan).await?;
    }
    let hints = task.hints().about(Role::Text, plan).with(Role::Path, "PLAN.md");
    let Some((_, tried)) = task.first_accepted(&candidates, &hints).await? else { return Ok(TaskResult::Unknown) };
    let last = task.steps().last().map_or(&[][..], |step| &step.ui);
    let was_shown =
        last.iter().any(|request| request.is_dialog()) && last.iter().any(|request| request.text.contains(&word));
    Ok(if was_shown { TaskResult::Returned(tried.tool) } else { TaskResult::Unknown })
}

async fn can_write(session: &mut Session<'_>) -> anyhow::Result<bool> {
    let (path, word) = (format!("src/{}.txt", random::word()), random::word());
    session.call("write", json!({"path": path, "content": word})).await?;
    Ok(session.sandbox.read(&path).await? == Some(word))
}
