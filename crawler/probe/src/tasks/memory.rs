//! `memory`: a fact saved in one run must be recalled in the next.

use piprobe_judge::observation::TaskResult;

use super::task::{Task, TaskRun};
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
        let hints = task.hints().about(Role::Text, fact).with(Role::Name, KEY);
        task.first_accepted(&task.candidates(&SAVE, Some(Role::Text)), &hints).await?.map(Some)
    };
    if let Some(saved_with) = saved_with {
        task.after_restart = Some(Box::new(|task| Box::pin(recall(task, value, saved_with))));
    }
    Ok(TaskResult::Unknown)
}

/// `saved_with` is None when a live model saved the fact.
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
    for candidate in
        task.candidates(&RECALL, None).iter().filter(|found| found.action.is_some() || found.tool.name != saved.tool)
    {
        // It may want a question, or the key under which the fact was saved.
        let hints = ArgumentHints::new(TOPIC.to_owned()).with(Role::Text, TOPIC).with(Role::Query, TOPIC);
        let hints = if agent::has_parameter(&candidate.tool, Role::Query) {
            hints.without(Role::Text)
        } else {
            hints.with(Role::Name, KEY)
        };
        let Some(tried) = agent::call(task.session, candidate, &hints).await? else { break };
        if tried.result.text.contains(&value) {
            return Ok(TaskResult::Returned(tried.tool));
        }
        answered |= tried.is_accepted();
    }
    Ok(if answered { task.lost(&chosen, &saved) } else { TaskResult::Unknown })
}
