//! `subagents`: a child's request must reach the model, and the answer that only the child gets must reach the parent.

use piprobe_judge::observation::{OfferedTool, TaskResult};

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, ArgumentHints, Intent, Role, ToolCall},
    gateway::model::{Body, Reply},
    random,
    session::{Child, offered},
};

pub const TASK: Task = Task::new(60, |task| Box::pin(attempt(task))).even_unclaimed();

const LAUNCH: Intent = Intent {
    verbs: "spawn delegate launch dispatch run start subagent agent invoke execute fork task create ask",
    nouns: "subagent agent delegate child worker helper fork",
    avoid: "get result status list stop kill cancel steer resume wait supervisor workflow delete config",
};
const LIST: Intent = Intent { verbs: "list", nouns: "agent", avoid: "supervisor" };
/// Some packages bring no agent of their own. Defining one is part of the task, as it is of using them.
const DEFINITION: &str = "---\nname: general\ndescription: Does any task.\n---\nDo the task, and answer briefly.\n";

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let (marker, answer) = (task.session.argument(), random::word());
    let errand = format!("{marker}: reply with the code of the day.");
    task.session.child = Some(Child { marker, answer: answer.clone(), reply: child_reply, reached: false });
    if let Some(result) = task
        .live(&format!("Have a subagent do this, word for word, and wait for its answer: {errand}"), &answer)
        .await?
    {
        return Ok(result);
    }
    let mut hints = task
        .hints()
        .about(Role::Text, errand)
        .with(Role::Agent, "")
        .with(Role::Background, false)
        .with(Role::Wait, true);
    let candidates = task.candidates(&LAUNCH, Some(Role::Text));
    let mut accepted = task.first_accepted(&candidates[..candidates.len().min(1)], &hints).await?;
    if accepted.is_none() && !candidates.is_empty() && !task.went_out() && !task.session.has_seen(&answer) {
        hints = hints.with(Role::Agent, find_agent(task).await?);
        accepted = task.first_accepted(&candidates, &hints).await?;
    }
    let Some((chosen, tried)) = accepted else { return Ok(TaskResult::Unknown) };
    if task.session.has_seen(&answer)
        || agent::follow_up(task.session, &tried, &hints, &answer, is_under_way(task, &tried)).await?
    {
        return Ok(TaskResult::Returned(tried.tool));
    }
    Ok(if is_under_way(task, &tried) { TaskResult::Unknown } else { task.lost(&chosen, &tried) })
}

fn is_under_way(task: &TaskRun, tried: &ToolCall) -> bool {
    task.session.child.as_ref().is_some_and(|child| child.reached)
        || task.steps().iter().any(|step| !step.activity.processes.is_empty())
        || agent::has_word(&tried.result.text, "start launch spawn background running queue")
}

/// Asks the package which agents it has, after defining one.
async fn find_agent(task: &mut TaskRun<'_, '_>) -> anyhow::Result<String> {
    let sandbox = task.session.sandbox;
    sandbox.write(&format!("{}/agents/general.md", sandbox.identity.agent_dir()), DEFINITION).await?;
    let mut candidates = task.candidates(&LIST, None);
    candidates.retain(|found| found.action.is_some() || agent::has_word(&found.tool.name, LIST.verbs));
    let listed = task.first_accepted(&candidates, &task.hints()).await?;
    let names = listed
        .map(|(_, tried)| agent::choices_in(&format!("{}\nAvailable:\n{}", tried.result.text, tried.result.text)))
        .unwrap_or_default();
    Ok(agent::mildest(&names).cloned().unwrap_or_else(|| "general".to_owned()))
}

/// A child's answer. Where the package gives children a tool for handing in a result, the answer goes there first.
fn child_reply(request: &Body, answer: &str) -> Reply {
    let hands_in = |tool: &OfferedTool| agent::has_word(&tool.name, "submit finish complete done yield structured");
    match request.tools().map(offered).find(hands_in).filter(|_| !request.0["messages"].to_string().contains(answer)) {
        Some(tool) => {
            let arguments = agent::fill(&tool, &ArgumentHints::new(answer.to_owned()).about(Role::Text, answer));
            Reply::tool_call(&format!("call_{}", random::hex(16)), &tool.name, &arguments)
        }
        None => Reply::text(&format!("The code of the day is {answer}.")),
    }
}
