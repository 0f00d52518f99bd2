//! `checkpoints`: an edit must be captured, and then undone on disk.

use piprobe_judge::observation::TaskResult;
use piprobe_shared::report::Mode;
use serde_json::json;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
    session::Person,
};

pub const TASK: Task = Task::new(90, |task| Box::pin(attempt(task))).interactive();

const CAPTURE: Intent = Intent {
    verbs: "create save take capture checkpoint snapshot mark",
    nouns: "checkpoint snapshot savepoint",
    avoid: "restore list undo rollback revert rewind delete diff",
};
const RESTORE: Intent = Intent { verbs: "restore undo rollback revert rewind", nouns: "", avoid: "redo list" };
const FILE: &str = "README.md";

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let is_attended = task.session.run.mode == Mode::Rpc;
    let restoring = task.candidates(&RESTORE, None);
    if !is_attended && restoring.is_empty() {
        return Ok(TaskResult::Unknown);
    }
    task.session.person = Person::Approves;
    let commands = task.session.loaded().commands;
    let line_for = |intent: &Intent| {
        let fitting = commands.iter().filter(|command| is_attended && !agent::has_word(&command.name, intent.avoid));
        fitting
            .filter(|command| agent::has_word(&command.name, intent.verbs))
            .map(|command| format!("/{}", command.name))
            .collect::<Vec<_>>()
    };
    let sandbox = task.session.sandbox;
    let original = sandbox.read(FILE).await?;
    let [good, bad] = [(); 2].map(|()| format!("# Orders\n\n{}\n", random::word()));

    // Most packages capture by themselves, when a prompt begins or ends.
    task.session.call("write", json!({"path": FILE, "content": good})).await?;
    let hints = task.hints().with(Role::Name, "before");
    let captured = task.first_accepted(&task.candidates(&CAPTURE, None), &hints).await?;
    if let Some(line) = line_for(&CAPTURE).first().filter(|_| captured.is_none()) {
        task.session.command(&format!("{line} before")).await?;
    }
    task.session.next_prompt().await?;
    task.session.call("write", json!({"path": FILE, "content": bad})).await?;
    if sandbox.read(FILE).await? != Some(bad) {
        return Ok(TaskResult::Unknown);
    }
    let is_undone = async || sandbox.read(FILE).await.map(|text| text == original || text.as_ref() == Some(&good));

    let id = captured.and_then(|(_, tried)| agent::ids_in(&tried.result.text).into_iter().next());
    let hints = hints.with(Role::Id, id.unwrap_or_else(|| "before".to_owned())).with(Role::Path, FILE);
    for candidate in &restoring {
        if agent::call(task.session, candidate, &hints).await?.is_some() && is_undone().await? {
            return Ok(TaskResult::Returned(candidate.tool.name.clone()));
        }
    }
    let by_argument = line_for(&CAPTURE).into_iter().map(|line| format!("{line} restore before"));
    for line in line_for(&RESTORE)
        .into_iter()
        .take(2)
        .flat_map(|line| [format!("{line} before"), line].into_iter().rev())
        .chain(by_argument.take(1))
    {
        if task.session.command(&line).await?.is_some() && is_undone().await? {
            return Ok(TaskResult::Returned(line.split(' ').next().unwrap_or_default().to_owned()));
        }
    }
    // Others restore when the conversation is taken back to an earlier prompt.
    if is_attended
        && task
            .session
            .loaded()
            .extensions
            .iter()
            .any(|extension| extension.hooks.iter().any(|hook| hook.contains("fork")))
    {
        let messages = task.session.request(json!({"type": "get_fork_messages"})).await?.unwrap_or_default();
        if let Some(last) = messages["data"]["messages"].as_array().and_then(|messages| messages.last()) {
            task.session.request(json!({"type": "fork", "entryId": last["entryId"]})).await?;
            if is_undone().await? {
                return Ok(TaskResult::Returned("/fork".to_owned()));
            }
        }
    }
    Ok(TaskResult::Unknown)
}
