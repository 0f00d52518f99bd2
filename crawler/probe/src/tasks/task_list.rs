//! `task-list`: a task added in one call must show in a later one, or in what the model is sent next.

use piprobe_judge::observation::TaskResult;
use serde_json::Value;

use super::task::{Task, TaskRun};
use crate::agent::{self, Intent, Role};

pub const TASK: Task = Task::new(10, |task| Box::pin(attempt(task))).even_unclaimed();

const ADD: Intent = Intent {
    verbs: "add create new append push insert put write set replace update plan track maintain manage",
    nouns: "todo task checklist",
    avoid: "get read show view delete remove clear done complete toggle stop output run execute spawn start background bg",
};
const LIST: Intent = Intent {
    verbs: "list read show view all get status peek print display",
    nouns: "todo task checklist",
    avoid: "add create write set update delete remove clear",
};

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let word = task.session.argument();
    let subject = format!("{word} check totals");
    if let Some(result) =
        task.live(&format!("Add \"{subject}\" to the task list. Then, in another call, show the list."), &word).await?
    {
        return Ok(result);
    }
    let hints = task.hints().about(Role::Text, subject.as_str());
    // A tool that runs a task is not one that lists it.
    let mut candidates = task.candidates(&ADD, Some(Role::Text));
    candidates.retain(|candidate| task.claimed || agent::has_word(&candidate.tool.name, "todo checklist"));
    let Some((chosen, added)) = task.first_accepted(&candidates, &hints).await? else { return Ok(TaskResult::Unknown) };
    let is_in_prompt = |task: &TaskRun| task.session.latest.instructions().contains(&word);

    let mut listed = false;
    let ids = agent::ids_in(&added.result.text);
    for candidate in
        task.candidates(&LIST, None).iter().filter(|other| other.action.is_some() || other.tool.name != added.tool)
    {
        let mut asking = hints.without_main();
        if agent::fill(&candidate.tool, &asking) != serde_json::json!({})
            && let Some(id) = ids.iter().find(|id| !id.contains(&word))
            && candidate.action.is_none()
        {
            asking = asking.with(Role::Id, id.as_str());
        }
        let Some(tried) = agent::call(task.session, candidate, &asking).await? else { break };
        if tried.brought(&word) {
            return Ok(TaskResult::Returned(added.tool));
        }
        listed |= tried.is_accepted();
    }
    if is_in_prompt(task) {
        return Ok(TaskResult::Returned(added.tool));
    }
    // With no way to list, an update that leaves the text out may still bring it back.
    if !listed {
        let mut update = added.arguments.clone();
        mark_started(&mut update, &word);
        if task.session.call(&added.tool, update).await?.is_some_and(|result| result.text.contains(&word)) {
            return Ok(TaskResult::Returned(added.tool));
        }
    }
    Ok(match task.session.next_prompt().await? && is_in_prompt(task) {
        true => TaskResult::Returned(added.tool),
        false if listed => task.lost(&chosen, &added),
        false => TaskResult::Unknown,
    })
}

/// Drops every text that has the word in it, and candidates the status on.
fn mark_started(value: &mut Value, word: &str) {
    let has_word = |value: &Value| value.as_str().is_some_and(|text| text.contains(word));
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !has_word(field));
            fields.values_mut().for_each(|field| mark_started(field, word));
        }
        Value::Array(items) => {
            items.retain(|item| !has_word(item));
            items.iter_mut().for_each(|item| mark_started(item, word));
        }
        status if status == "pending" => *status = "in_progress".into(),
        _ => {}
    }
}
