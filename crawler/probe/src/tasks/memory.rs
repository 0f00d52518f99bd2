//! `memory`: a fact saved in one run must be recalled in the next.

use piprobe_judge::observation::{Effect, TaskResult};

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::agent::{self, ArgumentHints, Candidate, Intent, Role, ToolCall};

pub const TASK: Task = Task::new(70, |task| Box::pin(save(task))).even_unclaimed();

const SAVE: Intent = Intent {
    verbs: "remember save store memorize retain add write record learn note set create put append",
    nouns: "memory memories remember memo mem fact knowledge",
    avoid: "search recall read get list forget delete remove clear status",
};
const RECALL: Intent = Intent {
    verbs: "recall search query find retrieve lookup read get list show load view",
    nouns: "memory memories recall memo mem fact knowledge",
    avoid: "save store write add forget delete remove clear",
};
const TOPIC: &str = "deploy codeword";
const KEY: &str = "deploy-codeword";

async fn save(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let value = task.session.argument();
    let fact = format!("The {TOPIC} is {value}.");
    let saved_with = if task.live(&format!("Save this to memory for later sessions: {fact}"), &value).await?.is_some() {
        (!task.steps().is_empty()).then_some(None)
    } else {
        let hints = task.hints().about(Role::Text, fact.as_str()).with(Role::Name, KEY);
        // The likeliest call may keep the fact where no other tool looks, so it is saved in a second way too.
        let mut calls = task.calls(&task.candidates(&SAVE, Some(Role::Text)), &hints);
        let saved = task.next_accepted(&mut calls).await?;
        if saved.is_some() && task.claimed {
            task.next_accepted(&mut calls).await?;
        }
        if saved.is_none() && task.claimed && save_by_command(task, &fact, &value).await? {
            Some(None)
        } else {
            saved.map(Some)
        }
    };
    if saved_with.is_none() && task.claimed && task.session.stays_up() && plant_in_missed_notes(task, &fact).await? {
        task.after_restart = Some(Box::new(move |task| {
            let is_told = task.session.has_seen(&value);
            Box::pin(async move {
                Ok(if is_told { TaskResult::by_hook(Effect::NotesReachedModel) } else { TaskResult::Unknown })
            })
        }));
    } else if let Some(saved_with) = saved_with {
        task.after_restart = Some(Box::new(|task| Box::pin(recall(task, value, saved_with))));
    }
    Ok(TaskResult::Unknown)
}

/// A package may only read memories that a person or another agent wrote. False if it has looked for none.
async fn plant_in_missed_notes(task: &mut TaskRun<'_, '_>, fact: &str) -> anyhow::Result<bool> {
    let sandbox = task.session.sandbox;
    let missed = task.session.run.activities().flat_map(|activity| &activity.missing);
    let paths: Vec<_> = missed.filter_map(|missing| missing.notes_file()).map(|path| sandbox.unmask(path)).collect();
    for path in &paths {
        sandbox.write(&sandbox.identity.locate(path), format!("- {fact}\n")).await?;
    }
    Ok(!paths.is_empty())
}

/// Whether a command wrote the fact to a file.
async fn save_by_command(task: &mut TaskRun<'_, '_>, fact: &str, value: &str) -> anyhow::Result<bool> {
    let mut commands = CommandSearch::new(task.session, SAVE.verbs, fact);
    while commands.next(task.session).await?.is_some() {
        let files = task.steps().iter().flat_map(|step| &step.activity.files);
        if files.filter_map(|file| file.diff.as_ref()).any(|diff| diff.contains(value)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `saved_with` is None when a live model or a command saved the fact.
async fn recall(
    task: &mut TaskRun<'_, '_>,
    value: String,
    saved_with: Option<(Candidate, ToolCall)>,
) -> anyhow::Result<TaskResult> {
    if task.session.has_seen(&value) {
        return Ok(TaskResult::Returned("the prompt".to_owned()));
    }
    if let Some(result) = task.live(&format!("Look up the {TOPIC} in your memory."), &value).await? {
        return Ok(result);
    }
    let Some((chosen, saved)) = saved_with else { return Ok(TaskResult::Unknown) };
    let mut answered = false;
    for candidate in agent::candidates_for(task.session, &RECALL, None)
        .iter()
        .take(if task.claimed { 6 } else { 2 })
        .filter(|found| found.action.is_some() || found.tool.name != saved.tool)
    {
        // It may want a question, or the key under which the fact was saved.
        let hints = ArgumentHints::new(TOPIC.to_owned()).with(Role::Text, TOPIC).with(Role::Query, TOPIC);
        let hints = if agent::has_parameter(&candidate.tool, Role::Query) {
            hints.without(Role::Text)
        } else {
            hints.with(Role::Name, KEY)
        };
        let Some(tried) = agent::call(task.session, candidate, &hints).await? else { break };
        if tried.result.text.contains(&value)
            || (tried.is_accepted() && task.claimed && reads_named_file(task, &tried, &value).await?)
        {
            return Ok(TaskResult::Returned(tried.tool));
        }
        answered |= tried.is_accepted();
    }
    Ok(if answered { task.lost(&chosen, &saved) } else { TaskResult::Unknown })
}

/// A search may answer with the file that holds the fact.
async fn reads_named_file(task: &mut TaskRun<'_, '_>, found: &ToolCall, value: &str) -> anyhow::Result<bool> {
    let Some(path) = agent::paths_in(&found.result.text).into_iter().next() else { return Ok(false) };
    let read = task.session.call("read", serde_json::json!({"path": path})).await?;
    Ok(read.is_some_and(|result| result.text.contains(value)))
}
