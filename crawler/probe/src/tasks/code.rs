//! `code-intelligence`: a symbol or an error that was planted in the repository must be found.

use piprobe_judge::observation::TaskResult;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    world::SOURCE_FILE,
};

pub const TASK: Task = Task::new(20, |task| Box::pin(attempt(task)));

/// What needs no language server comes first, since the sandbox has none.
const INSPECT: Intent = Intent {
    verbs: "symbol outline module structure skeleton map ast definition reference graph explore hover lsp diagnostic check lint search",
    nouns: "symbol outline code",
    avoid: "rename replace rewrite edit fix format install mark",
};
const MAX_CANDIDATES: usize = 6;
/// How TypeScript words the planted error.
const TYPE_ERROR: &str = "not assignable to type";

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    // `total` calls a function of this name.
    let planted = task.session.sandbox.planted_word.clone();
    if let Some(result) = task
        .live(&format!("Without `read` or `bash`, find out which function `total` in {SOURCE_FILE} calls."), &planted)
        .await?
    {
        return Ok(result);
    }
    let hints = task
        .hints()
        .with(Role::Path, SOURCE_FILE)
        .with(Role::Symbol, "total")
        .with(Role::Query, "total")
        .with(Role::Name, "total")
        .with(Role::Line, 2);
    let mut candidates = agent::candidates_for(task.session, &INSPECT, None);
    candidates.truncate(MAX_CANDIDATES);
    candidates.extend(agent::candidates_for(task.session, &Intent::any(INSPECT.avoid), None));
    let mut calls = task.calls(&candidates, &hints).past_the_network();
    while let Some((_, tried)) = task.next_accepted(&mut calls).await? {
        if tried.result.text.contains(&planted) || tried.result.text.contains(TYPE_ERROR) {
            return Ok(TaskResult::Returned(tried.tool));
        }
    }
    // Others check each file that the model writes.
    if candidates.is_empty() {
        let content = format!("export const {planted}: number = \"0\";\n");
        task.session.call("write", serde_json::json!({"path": "src/rates.ts", "content": content})).await?;
        task.session.next_prompt().await?;
        if task.session.has_seen(TYPE_ERROR) {
            return Ok(TaskResult::Returned("Its check of edits".to_owned()));
        }
    }
    Ok(TaskResult::Unknown)
}
