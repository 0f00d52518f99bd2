//! Working through a list of tasks, tool calls and commands in one start of Pi.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use piprobe_judge::observation::{OfferedTool, Step};
use piprobe_shared::{UseCase, report::Exchange};
use serde_json::json;

use super::{
    all,
    commands::UNDOING,
    find,
    task::{Continuation, MAX_SAME_OBSTACLE, Task, TaskRun},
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
    /// The tasks of the claimed use cases, of those that the package may be for, and of any for which a tool is plainly named.
    Tasks {
        claimed: Vec<UseCase>,
        plausible: Vec<UseCase>,
    },
    /// The claimed ones again with a client there, and any task that a person could make a difference to.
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
    /// Tools that failed with no UI, and get another call with one.
    refused: HashSet<String>,
    /// Use cases whose tools tried the network, which a UI would not change.
    went_out: HashSet<UseCase>,
    /// The hosts and ports that each slow failure came with.
    obstacles: Vec<Vec<(String, Option<u16>)>>,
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
    call_each(session, work).await
}

async fn call_each<const N: usize>(
    session: &mut Session<'_>,
    work: [(&str, serde_json::Value); N],
) -> anyhow::Result<()> {
    for (tool, arguments) in work {
        if session.latest.tools().any(|offered| offered["name"] == tool)
            && session.call(tool, arguments).await?.is_none()
        {
            break;
        }
    }
    Ok(())
}

/// One call of each of Pi's tools, and then the answer and a look at the screen.
pub async fn work_on_screen(session: &mut Session<'_>) -> anyhow::Result<()> {
    let work = [
        ("read", json!({"path": "README.md"})),
        ("bash", json!({"command": "cat .gitignore"})),
        ("write", json!({"path": "notes.txt", "content": "The totals look right.\n"})),
        ("edit", json!({"path": "README.md", "edits": [{"oldText": "an order", "newText": "each order"}]})),
    ];
    call_each(session, work).await?;
    session.answer().await?;
    session.run.screen = session.take_screen().await?;
    Ok(())
}

/// Works until nothing is left, Pi has ended, or a task needs a restart.
pub async fn perform(
    session: &mut Session<'_>,
    queue: &mut VecDeque<Work>,
    history: &mut History,
    live: Option<&Live>,
) -> anyhow::Result<Option<Unfinished>> {
    while session.is_open()
        && let Some(work) = queue.pop_front()
    {
        if session.elapsed() > MAX_WORK && live.is_none() {
            queue.clear();
            break;
        }
        session.person = Person::Declines;
        match work {
            Work::Tasks { claimed, plausible } => {
                plan(queue, &claimed, |id, task| {
                    claimed.contains(&id) || plausible.contains(&id) || task.even_unclaimed
                });
            }
            Work::AttendedTasks(claimed) => {
                history.called.retain(|name| !history.refused.contains(name));
                plan(queue, &claimed, |id, task| match claimed.contains(&id) {
                    true => !history.went_out.contains(&id),
                    false => task.interactive && task.even_unclaimed,
                });
                ordinary_work(session).await?;
            }
            Work::Task { claimed: false, .. } if history.is_blocked() => {}
            Work::Task { use_case, claimed } => {
                let Some(task) = find(use_case) else { continue };
                let whole = Unfinished { use_case, claimed, rest: Box::new(task.attempt) };
                if let Some(unfinished) = attempt(session, whole, history, live).await? {
                    return Ok(Some(unfinished));
                }
            }
            Work::Repeat(_) if history.is_blocked() => {}
            Work::Repeat(exchange) => {
                let first = session.run.steps.len();
                session.call(&exchange.call, exchange.arguments).await?;
                history.note(&session.run.steps[first..]);
            }
            Work::OtherTools => {
                let uncalled = agent::own_tools(session).into_iter().find(|tool| !history.called.contains(&tool.name));
                if let Some(tool) = uncalled.filter(|_| history.called.len() < MAX_OTHER_TOOLS && !history.is_blocked())
                {
                    history.called.insert(tool.name.clone());
                    queue.push_front(Work::OtherTools);
                    let first = session.run.steps.len();
                    call_mildly(session, tool).await?;
                    history.note(&session.run.steps[first..]);
                }
            }
            Work::Commands => {
                let mut commands = session.loaded().commands;
                commands.truncate(MAX_COMMANDS);
                commands.sort_by_key(|command| agent::has_word(&command.name, UNDOING));
                let mut lines = commands.iter().map(|command| format!("/{}", command.name));
                if let Some(line) = lines.find(|line| !history.called.contains(line)) {
                    history.called.insert(line.clone());
                    queue.push_front(Work::Commands);
                    run_command(session, &line).await?;
                }
            }
        }
    }
    Ok(None)
}

/// Runs a command bare and with an argument. If the package offers no tools, also with a subcommand that turns it on.
async fn run_command(session: &mut Session<'_>, name: &str) -> anyhow::Result<()> {
    let mut manual = session.sandbox.readme().to_owned();
    for line in [name.to_owned(), format!("{name} {}", session.argument())] {
        manual.extend(session.command(&line).await?.map(|result| format!("\n{}", result.text)));
    }
    let switch = agent::subcommands(&manual, name)
        .into_iter()
        .find(|word| ["on", "enable", "start", "connect"].contains(&word.as_str()));
    if let Some(word) = switch.filter(|_| agent::own_tools(session).is_empty()) {
        session.command(&format!("{name} {word}")).await?;
    }
    Ok(())
}

impl History {
    fn note(&mut self, steps: &[Step]) {
        for (step, call) in steps.iter().filter_map(|step| Some((step, step.exchange.as_ref()?))) {
            let places: Vec<_> = step.activity.contacts.iter().map(|sent| (sent.host.clone(), sent.port)).collect();
            self.called.insert(call.call.clone());
            if step.has_failed() && !places.is_empty() {
                self.obstacles.push(places);
            } else if step.has_failed() || step.ui.iter().any(|request| request.needs_person()) {
                self.refused.insert(call.call.clone());
            }
        }
    }

    /// Whether call after call has failed at the same host, where a client may retry for seconds each time.
    fn is_blocked(&self) -> bool {
        self.obstacles
            .last_chunk::<MAX_SAME_OBSTACLE>()
            .is_some_and(|last| last.iter().all(|places| places.last() == last[0].last()))
    }
}

/// Puts the wanted tasks at the front of the queue, but for those that have runs of their own.
fn plan(queue: &mut VecDeque<Work>, claimed: &[UseCase], wanted: impl Fn(UseCase, &Task) -> bool) {
    for (use_case, _) in all().into_iter().rev().filter(|(id, task)| task.own_run.is_none() && wanted(*id, task)) {
        queue.push_front(Work::Task { use_case, claimed: claimed.contains(&use_case) });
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
    if task.session.stays_up() {
        task.session.flush_step().await?;
    }
    history.note(task.steps());
    history.went_out.extend(task.went_out().then_some(use_case));
    Ok(task.record(use_case, result).map(|rest| Unfinished { use_case, claimed, rest }))
}

/// Calls a tool in the way that is least likely to start or destroy something.
async fn call_mildly(session: &mut Session<'_>, tool: OfferedTool) -> anyhow::Result<()> {
    const LOOK: Intent = Intent { verbs: "list status get read show search view check", nouns: "", avoid: "" };
    web::publish(session, "");
    let chosen = LOOK.rank(std::slice::from_ref(&tool)).into_iter().next();
    let chosen = chosen.unwrap_or(Candidate { verbs: LOOK.verbs, ..Candidate::new(tool) });
    // An empty text stands for the usual value of that role.
    let hints = ArgumentHints::new(session.argument()).with(Role::Background, false).with(Role::Timeout, "");
    let main = [Role::Url, Role::Path, Role::Query].into_iter().find(|role| agent::has_parameter(&chosen.tool, *role));
    let is_bare = agent::fill(&chosen.tool, &ArgumentHints::default()) == json!({}) && chosen.action.is_none();
    let hints = main.filter(|_| is_bare).map_or(hints.clone(), |role| hints.with(role, ""));
    agent::call(session, &chosen, &hints).await.map(drop)
}
