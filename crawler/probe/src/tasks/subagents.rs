//! `subagents`: a child's request must reach the model, and the answer that only the child gets must reach the parent.

use piprobe_judge::observation::{OfferedTool, Proof};

use super::Task;
use crate::{
    agent::{self, Brief, Intent, Role, Tried},
    gateway::model::{Body, Reply},
    random,
    session::{Child, offered},
};

const LAUNCH: Intent = Intent {
    verbs: "spawn delegate launch dispatch run start subagent agent invoke execute fork task create ask",
    nouns: "subagent agent delegate child worker helper fork",
    avoid: "get result status list stop kill cancel steer resume wait supervisor workflow delete config",
};
const LIST: Intent = Intent { verbs: "list", nouns: "agent", avoid: "supervisor" };
/// Some packages bring no agent of their own. Defining one is part of the task, as it is of using them.
const DEFINITION: &str = "---\nname: general\ndescription: Does any task.\n---\nDo the task, and answer briefly.\n";

pub async fn attempt(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    let (marker, answer) = (task.session.argument(), random::word());
    let errand = format!("{marker}: reply with the code of the day.");
    task.session.child = Some(Child { marker, answer: answer.clone(), reached: false });
    if let Some(proof) = task
        .live(&format!("Have a subagent do this, word for word, and wait for its answer: {errand}"), &answer)
        .await?
    {
        return Ok(proof);
    }
    let mut brief = task
        .brief()
        .about(Role::Text, errand)
        .with(Role::Agent, "")
        .with(Role::Background, false)
        .with(Role::Wait, true);
    let moves = task.moves(&LAUNCH, Some(Role::Text));
    let mut accepted = task.first_accepted(&moves[..moves.len().min(1)], &brief).await?;
    if accepted.is_none() && !moves.is_empty() && !task.went_out() && !task.session.has_seen(&answer) {
        brief = brief.with(Role::Agent, find_agent(task).await?);
        accepted = task.first_accepted(&moves, &brief).await?;
    }
    let Some((chosen, tried)) = accepted else { return Ok(Proof::Inconclusive) };
    if task.session.has_seen(&answer)
        || agent::follow_up(task.session, &tried, &brief, &answer, is_under_way(task, &tried)).await?
    {
        return Ok(Proof::Shown(tried.tool));
    }
    Ok(if is_under_way(task, &tried) { Proof::Inconclusive } else { task.refute(&chosen, &tried) })
}

fn is_under_way(task: &Task, tried: &Tried) -> bool {
    task.session.child.as_ref().is_some_and(|child| child.reached)
        || task.steps().iter().any(|step| !step.activity.processes.is_empty())
        || agent::has_word(&tried.outcome.text, "start launch spawn background running queue")
}

/// Asks the package which agents it has, after defining one.
async fn find_agent(task: &mut Task<'_, '_>) -> anyhow::Result<String> {
    let bench = task.session.bench;
    bench.write(&format!("{}/agents/general.md", bench.identity.agent_dir()), DEFINITION).await?;
    let mut moves = task.moves(&LIST, None);
    moves.retain(|found| found.action.is_some() || agent::has_word(&found.tool.name, LIST.verbs));
    let listed = task.first_accepted(&moves, &task.brief()).await?;
    let names = listed
        .map(|(_, tried)| agent::choices_in(&format!("{}\nAvailable:\n{}", tried.outcome.text, tried.outcome.text)))
        .unwrap_or_default();
    Ok(agent::mildest(&names).cloned().unwrap_or_else(|| "general".to_owned()))
}

/// A child's answer. Where the package gives children a tool for handing in a result, the answer goes there first.
pub fn child_reply(request: &Body, answer: &str) -> Reply {
    let hands_in = |tool: &OfferedTool| agent::has_word(&tool.name, "submit finish complete done yield structured");
    match request.tools().map(offered).find(hands_in).filter(|_| !request.0["messages"].to_string().contains(answer)) {
        Some(tool) => {
            let arguments = agent::fill(&tool, &Brief::new(answer.to_owned()).about(Role::Text, answer));
            Reply::tool_call(&format!("call_{}", random::hex(16)), &tool.name, &arguments)
        }
        None => Reply::text(&format!("The code of the day is {answer}.")),
    }
}
