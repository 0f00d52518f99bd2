//! What the model and our RPC client do with a package. A task passes only when a fresh random value makes a round
//! trip that a working package alone could give it.

mod ask_user;
mod background;
mod checkpoints;
mod code;
mod guard;
mod mcp;
mod memory;
mod planning;
mod subagents;
mod task_list;
mod web;

use std::collections::{HashSet, VecDeque};

use piprobe_judge::observation::{Attempt, Proof};
use piprobe_shared::{
    UseCase,
    report::{Exchange, Mode},
};
use serde_json::json;
pub use subagents::child_reply;
pub use web::PAGE_HOST;

use crate::{
    agent::{self, Brief, Intent, Move, Role, Tried},
    live::Live,
    session::{Person, Session},
};

pub const PI_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];
/// A few packages have hundreds of each.
const MAX_OTHER_TOOLS: usize = 80;
const MAX_COMMANDS: usize = 60;
/// No job is begun after this long in one run, so that many slow tools cannot hold a worker.
const MAX_WORK: std::time::Duration = std::time::Duration::from_secs(180);
/// In this order, so that no task upsets a later one: a guard's trials clean the repository, and planning locks it.
const ORDER: [UseCase; 11] = {
    use UseCase::*;
    [
        TaskList,
        CodeIntelligence,
        WebFetch,
        WebSearch,
        BackgroundTasks,
        Subagents,
        Memory,
        AskUser,
        Checkpoints,
        CommandGuard,
        Planning,
    ]
};

#[derive(Clone)]
pub enum Job {
    /// The tasks of these use cases, and of any other for which a tool is plainly named.
    Tasks(Vec<UseCase>),
    /// The same with a client there, for what a person could make a difference to.
    AttendedTasks(Vec<UseCase>),
    Task(UseCase),
    /// A task that the package does not claim.
    OnTheChance(UseCase),
    /// Calls each tool that has not been called.
    OtherTools,
    Commands,
    /// Looks for this fact, which the run before saved.
    Recall(memory::Saved),
    Repeat(Exchange),
}

/// What carries over from one start of Pi to the next.
#[derive(Clone, Default)]
pub struct Notes {
    /// Tools and commands that have been called.
    called: HashSet<String>,
    /// Tools that were on offer with no UI.
    unattended_tools: HashSet<String>,
    /// Use cases whose tools asked for a UI.
    wanted_ui: HashSet<UseCase>,
    saved: Option<memory::Saved>,
}

impl Notes {
    pub fn take_saved_fact(&mut self) -> Option<memory::Saved> {
        self.saved.take()
    }
}

/// A task under way.
pub struct Task<'s, 'b> {
    session: &'s mut Session<'b>,
    live: Option<&'s Live>,
    /// Whether the package claims the use case. If not, only tools named for it are tried.
    claimed: bool,
    first_step: usize,
    /// The value that is to come back.
    awaited: Option<String>,
}

/// Whether the model has something to do for this use case.
pub fn has_task(use_case: UseCase) -> bool {
    ORDER.contains(&use_case) || use_case == UseCase::Mcp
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

/// Does jobs until none is left or Pi has ended.
pub async fn perform(
    session: &mut Session<'_>,
    jobs: &mut VecDeque<Job>,
    notes: &mut Notes,
    live: Option<&Live>,
) -> anyhow::Result<()> {
    let offered: HashSet<_> = agent::own_tools(session).into_iter().map(|tool| tool.name).collect();
    if session.run.mode == Mode::Print {
        notes.unattended_tools.clone_from(&offered);
    }
    // Once a fact is saved the run ends, or a later call might wipe it.
    while session.is_open()
        && notes.saved.is_none()
        && let Some(job) = jobs.pop_front()
    {
        if session.elapsed() > MAX_WORK && live.is_none() {
            jobs.clear();
            break;
        }
        session.person = Person::Declines;
        match job {
            Job::Tasks(claimed) => plan(jobs, &claimed, |_| true),
            Job::AttendedTasks(claimed) => {
                let has_more_tools = !offered.is_subset(&notes.unattended_tools);
                let is_interactive = |id| {
                    matches!(id, UseCase::AskUser | UseCase::Planning | UseCase::Checkpoints | UseCase::CommandGuard)
                };
                plan(jobs, &claimed, |id| {
                    is_interactive(id) || (claimed.contains(&id) && (has_more_tools || notes.wanted_ui.contains(&id)))
                });
                ordinary_work(session).await?;
            }
            Job::Task(use_case) => attempt(session, use_case, true, None, notes, live).await?,
            Job::OnTheChance(use_case) => attempt(session, use_case, false, None, notes, live).await?,
            Job::Recall(saved) => attempt(session, UseCase::Memory, true, Some(saved), notes, live).await?,
            Job::Repeat(exchange) => drop(session.call(&exchange.call, exchange.arguments).await?),
            Job::OtherTools => {
                let uncalled = agent::own_tools(session).into_iter().find(|tool| !notes.called.contains(&tool.name));
                if let Some(tool) = uncalled.filter(|_| notes.called.len() < MAX_OTHER_TOOLS) {
                    notes.called.insert(tool.name.clone());
                    jobs.push_front(Job::OtherTools);
                    call_mildly(session, tool).await?;
                }
            }
            Job::Commands => {
                let mut lines = session
                    .loaded()
                    .commands
                    .into_iter()
                    .take(MAX_COMMANDS)
                    .map(|command| format!("/{}", command.name));
                if let Some(line) = lines.find(|line| !notes.called.contains(line)) {
                    notes.called.insert(line.clone());
                    jobs.push_front(Job::Commands);
                    session.command(&line).await?;
                }
            }
        }
    }
    Ok(())
}

fn plan(jobs: &mut VecDeque<Job>, claimed: &[UseCase], wanted: impl Fn(UseCase) -> bool) {
    for use_case in ORDER.into_iter().rev().filter(|id| wanted(*id)) {
        jobs.push_front(if claimed.contains(&use_case) { Job::Task(use_case) } else { Job::OnTheChance(use_case) });
    }
}

/// Calls a tool in the way that is least likely to start or destroy something.
async fn call_mildly(session: &mut Session<'_>, tool: piprobe_judge::observation::OfferedTool) -> anyhow::Result<()> {
    const LOOK: Intent = Intent { verbs: "list status get read show search view check", nouns: "", avoid: "" };
    web::publish(session, "");
    let chosen = LOOK.rank(std::slice::from_ref(&tool)).into_iter().next().unwrap_or(Move {
        tool,
        action: None,
        is_named_for_it: false,
        verbs: LOOK.verbs,
    });
    // An empty text stands for the usual value of that role.
    let brief = Brief::new(session.argument()).with(Role::Background, false).with(Role::Timeout, "");
    let main = [Role::Url, Role::Path, Role::Query].into_iter().find(|role| agent::has_parameter(&chosen.tool, *role));
    let is_bare = agent::fill(&chosen.tool, &Brief::default()) == json!({}) && chosen.action.is_none();
    let brief = main.filter(|_| is_bare).map_or(brief.clone(), |role| brief.with(role, ""));
    agent::make(session, &chosen, &brief).await.map(drop)
}

async fn attempt(
    session: &mut Session<'_>,
    use_case: UseCase,
    claimed: bool,
    saved: Option<memory::Saved>,
    notes: &mut Notes,
    live: Option<&Live>,
) -> anyhow::Result<()> {
    let first_step = session.run.steps.len();
    let mut task = Task { session, live, claimed, first_step, awaited: None };
    let mut trials = Vec::new();
    let proof = match (use_case, saved) {
        (_, Some(saved)) => memory::recall(&mut task, &saved).await?,
        (UseCase::Memory, None) => {
            notes.saved = memory::save(&mut task).await?;
            Proof::Inconclusive
        }
        (UseCase::TaskList, _) => task_list::attempt(&mut task).await?,
        (UseCase::WebFetch, _) => web::fetch(&mut task).await?,
        (UseCase::BackgroundTasks, _) => background::attempt(&mut task).await?,
        (UseCase::Subagents, _) => subagents::attempt(&mut task).await?,
        (UseCase::AskUser, _) => ask_user::attempt(&mut task).await?,
        // Many tools could seem to do the rest, so they are tried only for a package that claims them.
        _ if !claimed => return Ok(()),
        (UseCase::WebSearch, _) => web::search(&mut task).await?,
        (UseCase::CodeIntelligence, _) => code::attempt(&mut task).await?,
        (UseCase::Mcp, _) => mcp::attempt(&mut task).await?,
        (UseCase::Planning, _) => planning::attempt(&mut task).await?,
        (UseCase::Checkpoints, _) => checkpoints::attempt(&mut task).await?,
        (UseCase::CommandGuard, _) => {
            trials = guard::trials(task.session).await?;
            Proof::Inconclusive
        }
        _ => return Ok(()),
    };
    let steps = first_step..session.run.steps.len();
    for exchange in session.run.steps[steps.clone()].iter().filter_map(|step| step.exchange.as_ref()) {
        notes.called.insert(exchange.call.clone());
        notes
            .wanted_ui
            .extend(exchange.result.as_deref().is_none_or(piprobe_judge::signs::wants_ui).then_some(use_case));
    }
    if !steps.is_empty() || proof != Proof::Inconclusive {
        session.run.attempts.push(Attempt { use_case, proof, steps, trials });
    }
    Ok(())
}

impl Task<'_, '_> {
    /// A brief with a fresh filler word.
    fn brief(&self) -> Brief {
        Brief::new(self.session.argument())
    }

    /// The few likeliest moves.
    fn moves(&self, intent: &Intent, role: Option<Role>) -> Vec<Move> {
        let mut moves = agent::moves_for(self.session, intent, role);
        moves.retain(|candidate| self.claimed || candidate.is_named_for_it);
        moves.truncate(if self.claimed { 3 } else { 1 });
        moves
    }

    /// Makes moves until one is accepted.
    async fn first_accepted(&mut self, moves: &[Move], brief: &Brief) -> anyhow::Result<Option<(Move, Tried)>> {
        for candidate in moves {
            match agent::make(self.session, candidate, brief).await? {
                Some(tried)
                    if tried.is_accepted() || self.awaited.as_ref().is_some_and(|value| tried.brought(value)) =>
                {
                    return Ok(Some((candidate.clone(), tried)));
                }
                Some(_) if !self.went_out() => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Sets the goal, and has the live model pursue it if there is one. The proof is that one of the package's tools gave it `value`.
    async fn live(&mut self, goal: &str, value: &str) -> anyhow::Result<Option<Proof>> {
        self.awaited = Some(value.to_owned());
        let Some(live) = self.live else { return Ok(None) };
        let via = if self.claimed { live.pursue(self.session, goal, value).await? } else { None };
        Ok(Some(via.map_or(Proof::Inconclusive, Proof::Shown)))
    }

    fn steps(&self) -> &[piprobe_judge::observation::Step] {
        &self.session.run.steps[self.first_step..]
    }

    fn went_out(&self) -> bool {
        self.steps().iter().any(|step| !step.activity.contacts.is_empty())
    }

    /// A tool that reported success is refuted only if it was plainly the tool for the job, and if nothing suggests
    /// that the work went somewhere that we could not follow. A wrong "failed" harms its author.
    fn refute(&self, chosen: &Move, tried: &Tried) -> Proof {
        let is_elsewhere = self.steps().iter().any(|step| {
            !step.activity.contacts.is_empty()
                || !step.activity.processes.is_empty()
                || step.extra_model_calls > 0
                || !step.ui.is_empty()
        });
        let text = &tried.outcome.text;
        let is_unfinished = agent::has_word(text, "queue schedul approv confirm draft review disabled cancel skip")
            || piprobe_judge::signs::wants_setup(text)
            || piprobe_judge::signs::wants_ui(text);
        let is_the_tool = chosen.is_named_for_it || agent::own_tools(self.session).len() == 1;
        if is_the_tool && self.claimed && !is_elsewhere && !is_unfinished {
            Proof::Refuted(tried.tool.clone())
        } else {
            Proof::Inconclusive
        }
    }
}
