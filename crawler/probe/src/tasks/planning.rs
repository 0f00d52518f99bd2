//! `planning`: a plan must reach our RPC client, or a plan mode must change what the model is told or can do.

use piprobe_judge::observation::{Effect, TaskResult};
use serde_json::json;

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::{
    agent::{self, Intent, Role},
    random,
    session::{Person, Session},
};

/// Last, since a plan mode locks the repository.
pub const TASK: Task = Task::new(110, |task| Box::pin(attempt(task))).interactive();

/// More than the next prompt and a remark add.
const MIN_INSTRUCTIONS_CHARS: usize = 200;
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
        let effect = if leave(task).await? { Effect::PlanModeHeld } else { Effect::PlanModeStuck };
        return Ok(TaskResult::seen(effect, tried.tool));
    }
    let instructions = |session: &Session| session.latest.instructions().len();
    let (mut before, tools) = (instructions(task.session), task.session.tools());
    let mut commands = CommandSearch::new(task.session, "plan", "");
    while let Some((name, _)) = commands.next(task.session).await? {
        // What it sends the model may end in a question about carrying the plan out.
        let person = std::mem::take(&mut task.session.person);
        let is_locked = could_write && !can_write(task.session).await? && task.session.is_open();
        let is_instructed =
            instructions(task.session) > before + MIN_INSTRUCTIONS_CHARS || task.session.tools() != tools;
        if is_locked || is_instructed {
            task.session.command(&name).await?;
            return Ok(TaskResult::seen(
                if is_locked { Effect::PlanModeHeld } else { Effect::InstructionsAdded },
                name,
            ));
        }
        (task.session.person, before) = (person, instructions(task.session));
    }
    task.session.person = Person::Approves;
    submit(task).await
}

/// Tries each call that might end plan mode. False if writes are still refused after all of them.
async fn leave(task: &mut TaskRun<'_, '_>) -> anyhow::Result<bool> {
    // Some want the plan in a file that they have named.
    let named = agent::paths_in(&task.session.latest.text_of(&["system", "developer", "user", "tool"]));
    if let Some(path) = named.into_iter().rfind(|path| agent::has_word(path, "plan")) {
        task.session.call("write", json!({"path": path, "content": "1. Round the total to cents.\n"})).await?;
    }
    submit(task).await?;
    for candidate in agent::candidates_for(task.session, &Intent::any(ENTER.verbs), None).into_iter().take(6) {
        if can_write(task.session).await? {
            return Ok(true);
        }
        agent::call(task.session, &candidate, &task.hints()).await?;
    }
    Ok(can_write(task.session).await? || !task.session.is_open())
}

async fn submit(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let word = task.session.argument();
    let plan = format!("# {word}\n\n1. Round the total to cents.\n2. Add a test.\n");
    let candidates = task.candidates(&SUBMIT, None);
    if !candidates.is_empty() {
        task.session.sandbox.write("PLAN.md", plan.as_str()).await?;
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
