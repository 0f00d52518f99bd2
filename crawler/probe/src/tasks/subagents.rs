//! `subagents`: a child's request must reach the model, and the answer that only the child gets must reach the parent.

use piprobe_judge::observation::{OfferedTool, TaskResult};

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::{
    agent::{self, ArgumentHints, Intent, Role, ToolCall},
    gateway::model::{Body, Reply},
    random,
    session::{Child, Person, offered},
};

pub const TASK: Task = Task::new(60, |task| Box::pin(attempt(task))).even_unclaimed();

const LAUNCH: Intent = Intent {
    verbs: "spawn delegate launch dispatch run start subagent agent invoke execute fork task create ask",
    nouns: "subagent agent delegate child worker helper fork",
    avoid: "get result status list stop kill cancel resume wait workflow delete config",
};
const LIST: Intent = Intent { verbs: "agents list", nouns: "agent", avoid: "" };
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
        .about(Role::Text, errand.as_str())
        .with(Role::Agent, "")
        .with(Role::Background, false)
        .with(Role::Wait, true);
    let candidates = task.candidates(&LAUNCH, Some(Role::Text));
    task.session.person = Person::Approves;
    let Some(likeliest) = candidates.first() else { return by_command(task, &errand, &answer).await };
    let first_call = agent::call(task.session, likeliest, &hints).await?;
    let mut accepted =
        first_call.filter(|call| call.is_accepted() || call.brought(&answer)).map(|call| (likeliest.clone(), call));
    if accepted.is_none() && !task.went_out() {
        hints = hints.with(Role::Agent, find_agent(task).await?);
    }
    let (mut calls, mut result) = (task.calls(&candidates, &hints), TaskResult::Unknown);
    while let Some((chosen, tried)) = match accepted.take() {
        None if !task.went_out() => task.next_accepted(&mut calls).await?,
        first => first,
    } {
        let is_under_way = is_under_way(task, &tried);
        if task.session.has_seen(&answer)
            || agent::follow_up(task.session, &tried, &hints, &answer, is_under_way).await?
        {
            return Ok(TaskResult::Returned(tried.tool));
        } else if is_under_way {
            return Ok(TaskResult::Unknown);
        } else if result == TaskResult::Unknown {
            result = task.lost(&chosen, &tried);
        }
    }
    Ok(result)
}

/// For a package whose children only a person can start.
async fn by_command(task: &mut TaskRun<'_, '_>, errand: &str, answer: &str) -> anyhow::Result<TaskResult> {
    if !task.claimed {
        return Ok(TaskResult::Unknown);
    }
    let mut commands = CommandSearch::new(task.session, LAUNCH.verbs, errand);
    while let Some((name, result)) = commands.next(task.session).await? {
        if result.text.contains(answer) || task.session.was_instructed(answer) {
            return Ok(TaskResult::Returned(name));
        }
    }
    Ok(TaskResult::Unknown)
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
        .map(|(_, tried)| {
            [tried.result.text.clone(), format!("Available:\n{}", tried.result.text)]
                .iter()
                .flat_map(|text| agent::choices_in(text))
                .collect::<Vec<_>>()
        })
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
