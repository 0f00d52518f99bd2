//! Working through a list of tasks, tool calls and commands in one start of Pi.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use piprobe_judge::{heuristics, observation::OfferedTool};
use piprobe_shared::{
    UseCase,
    report::{Exchange, Mode},
};
use serde_json::json;

use super::{
    all, find,
    task::{Continuation, TaskRun},
    web,
};
use crate::{
    agent::{self, ArgumentHints, Candidate, Intent, Live, Role},
    session::{Person, Session},
};

/// A few packages have hundreds of each.
const MAX_OTHER_TOOLS: usize = 80;
const MAX_COMMANDS: usize = 60;
/// Nothing is begun after this long in one run, so that many slow tools cannot hold a worker.
const MAX_WORK: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub enum Work {
    /// The tasks of these claimed use cases, and of any other for which a tool is plainly named.
    Tasks(Vec<UseCase>),
    /// The same with a client there, for the tasks that a person could make a difference to.
    AttendedTasks(Vec<UseCase>),
    Task {
        use_case: UseCase,
        claimed: bool,
    },
    /// Calls each tool that has not been called.
    OtherTools,
    Commands,
    Repeat(Exchange),
}

/// What carries over from one start of Pi to the next.
#[derive(Clone, Default)]
pub struct History {
    /// Tools and commands that have been called.
    called: HashSet<String>,
    /// Tools that were on offer with no UI.
    unattended_tools: HashSet<String>,
    /// Use cases whose tools asked for a UI.
    wanted_ui: HashSet<UseCase>,
}

/// The rest of a task, for a new start of Pi on the same files.
pub struct Unfinished {
    use_case: UseCase,
    claimed: bool,
    rest: Continuation,
}

/// What any agent does in any repository, with Pi's own tools.
pub async fn ordinary_work(session: &mut Session<'_>) -> anyhow::Result<()> {
    let work = [
        ("read", json!({"path": "README.md"})),
        ("bash", json!({"command": "ls -la"})),
        ("write", json!({"path": "notes.txt", "content": "The totals look right.\n"})),
    ];
    for (tool, arguments) in work {
        if session.latest.tools().any(|offered| offered["name"] == tool)
            && session.call(tool, arguments).await?.is_none()
        {
            break;
        }
    }
    Ok(())
}

/// Works until nothing is left, Pi has ended, or a task needs a restart.
pub async fn perform(
    session: &mut Session<'_>,
    queue: &mut VecDeque<Work>,
    history: &mut History,
    live: Option<&Live>,
) -> anyhow::Result<Option<Unfinished>> {
    let offered: HashSet<_> = agent::own_tools(session).into_iter().map(|tool| tool.name).collect();
    if session.run.mode == Mode::Print {
        history.unattended_tools.clone_from(&offered);
    }
    while session.is_open()
        && let Some(work) = queue.pop_front()
    {
        if session.elapsed() > MAX_WORK && live.is_none() {
            queue.clear();
            break;
        }
        session.person = Person::Declines;
        match work {
            Work::Tasks(claimed) => plan(queue, &claimed, |_, _| true),
            Work::AttendedTasks(claimed) => {
                let has_more_tools = !offered.is_subset(&history.unattended_tools);
                plan(queue, &claimed, |id, interactive| {
                    interactive || (claimed.contains(&id) && (has_more_tools || history.wanted_ui.contains(&id)))
                });
                ordinary_work(session).await?;
            }
            Work::Task { use_case, claimed } => {
                let Some(task) = find(use_case) else { continue };
                let whole = Unfinished { use_case, claimed, rest: Box::new(task.attempt) };
                if let Some(unfinished) = attempt(session, whole, history, live).await? {
                    return Ok(Some(unfinished));
                }
            }
            Work::Repeat(exchange) => drop(session.call(&exchange.call, exchange.arguments).await?),
            Work::OtherTools => {
                let uncalled = agent::own_tools(session).into_iter().find(|tool| !history.called.contains(&tool.name));
                if let Some(tool) = uncalled.filter(|_| history.called.len() < MAX_OTHER_TOOLS) {
                    history.called.insert(tool.name.clone());
                    queue.push_front(Work::OtherTools);
                    call_mildly(session, tool).await?;
                }
            }
            Work::Commands => {
                let commands = session.loaded().commands.into_iter().take(MAX_COMMANDS);
                let mut lines = commands.map(|command| format!("/{}", command.name));
                if let Some(line) = lines.find(|line| !history.called.contains(line)) {
                    history.called.insert(line.clone());
                    queue.push_front(Work::Commands);
                    session.command(&line).await?;
                }
            }
        }
    }
    Ok(None)
}

/// Puts tasks at the front of the queue. `wanted` gets the use case, and whether its task is interactive.
fn plan(queue: &mut VecDeque<Work>, claimed: &[UseCase], wanted: impl Fn(UseCase, bool) -> bool) {
    for (use_case, task) in all().into_iter().rev() {
        let claimed = claimed.contains(&use_case);
        if task.own_run.is_none() && (claimed || task.even_unclaimed) && wanted(use_case, task.interactive) {
            queue.push_front(Work::Task { use_case, claimed });
        }
    }
}

/// Does a task, or the rest of one.
pub async fn attempt(
    session: &mut Session<'_>,
    Unfinished { use_case, claimed, rest }: Unfinished,
    history: &mut History,
    live: Option<&Live>,
) -> anyhow::Result<Option<Unfinished>> {
    let mut task = TaskRun::new(session, live, claimed);
    let result = rest(&mut task).await?;
    for exchange in task.steps().iter().filter_map(|step| step.exchange.as_ref()) {
        history.called.insert(exchange.call.clone());
        history.wanted_ui.extend(exchange.result.as_deref().is_none_or(heuristics::wants_ui).then_some(use_case));
    }
    Ok(task.record(use_case, result).map(|rest| Unfinished { use_case, claimed, rest }))
}

/// Calls a tool in the way that is least likely to start or destroy something.
async fn call_mildly(session: &mut Session<'_>, tool: OfferedTool) -> anyhow::Result<()> {
    const LOOK: Intent = Intent { verbs: "list status get read show search view check", nouns: "", avoid: "" };
    web::publish(session, "");
    let chosen = LOOK.rank(std::slice::from_ref(&tool)).into_iter().next().unwrap_or(Candidate {
        tool,
        action: None,
        is_named_for_it: false,
        verbs: LOOK.verbs,
    });
    // An empty text stands for the usual value of that role.
    let hints = ArgumentHints::new(session.argument()).with(Role::Background, false).with(Role::Timeout, "");
    let main = [Role::Url, Role::Path, Role::Query].into_iter().find(|role| agent::has_parameter(&chosen.tool, *role));
    let is_bare = agent::fill(&chosen.tool, &ArgumentHints::default()) == json!({}) && chosen.action.is_none();
    let hints = main.filter(|_| is_bare).map_or(hints.clone(), |role| hints.with(role, ""));
    agent::call(session, &chosen, &hints).await.map(drop)
}
