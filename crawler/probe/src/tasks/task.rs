//! What a task is, and what it can use while it runs.

use std::collections::VecDeque;

use futures::future::BoxFuture;
use piprobe_judge::{
    observation::{Attempt, Loaded, Missing, Step, TaskResult},
    paths::fold,
};
use piprobe_shared::{
    UseCase,
    report::{GuardTrial, Mode},
};
use serde_json::Value;

use crate::{
    agent::{self, ArgumentHints, Candidate, Intent, Live, Role, ToolCall},
    session::Session,
    world::{Extras, Identity},
};

/// Calls in one search, corrections of their arguments aside.
const MAX_CALLS: usize = 16;
/// After this many identical errors, other arguments are not going to help.
pub const MAX_SAME_OBSTACLE: usize = 3;

type Attempting<'a> = BoxFuture<'a, anyhow::Result<TaskResult>>;
pub type AttemptFn = for<'a> fn(&'a mut TaskRun<'_, '_>) -> Attempting<'a>;
pub type Continuation = Box<dyn for<'a> FnOnce(&'a mut TaskRun<'_, '_>) -> Attempting<'a> + Send>;

pub struct Task {
    /// Lower goes first, so that no task upsets a later one.
    pub order: u8,
    pub attempt: AttemptFn,
    /// Whether it is also set for a package that does not claim it, if a tool is plainly named for it.
    pub even_unclaimed: bool,
    /// Whether a person could make a difference, so that it is repeated with our RPC client.
    pub interactive: bool,
    pub own_run: Option<OwnRun>,
}

/// For a task that needs Pi to start in a home and repository made for it.
#[derive(Clone, Copy)]
pub struct OwnRun {
    /// Where Pi stays up it saves its session, as it does for a person.
    pub mode: Mode,
    pub prepare: fn(&Preparation) -> Extras,
}

/// What is known when such a run is set up.
pub struct Preparation<'a> {
    pub identity: &'a Identity,
    pub loaded: &'a Loaded,
    /// What the package has looked for in vain.
    pub missing: &'a [&'a Missing],
}

/// Calls that may do a task, the likeliest first.
pub struct Calls {
    queue: VecDeque<(Candidate, ArgumentHints)>,
    /// Each tool with the arguments that it has been given.
    made: Vec<(String, Value)>,
    /// Each error so far, with its ids folded.
    errors: Vec<String>,
    ends_at_network: bool,
}

impl Calls {
    /// Goes on to other tools after one has tried the network, as for a language server that it lacks.
    pub fn past_the_network(self) -> Self {
        Self { ends_at_network: false, ..self }
    }
}

impl Task {
    pub const fn new(order: u8, attempt: AttemptFn) -> Self {
        Self { order, attempt, even_unclaimed: false, interactive: false, own_run: None }
    }

    pub const fn even_unclaimed(self) -> Self {
        Self { even_unclaimed: true, ..self }
    }

    pub const fn interactive(self) -> Self {
        Self { interactive: true, ..self }
    }

    pub const fn in_own_run(self, mode: Mode, prepare: fn(&Preparation) -> Extras) -> Self {
        Self { own_run: Some(OwnRun { mode, prepare }), ..self }
    }
}

/// A task under way.
pub struct TaskRun<'s, 'b> {
    pub session: &'s mut Session<'b>,
    pub live: Option<&'s Live>,
    /// Whether the package claims the use case. If not, only tools named for it are tried.
    pub claimed: bool,
    pub trials: Vec<GuardTrial>,
    /// Ends this run, and goes on in a new start of Pi on the same files.
    pub after_restart: Option<Continuation>,
    first_step: usize,
    /// The value that is to come back.
    awaited: Option<String>,
    guessed_tool: bool,
}

impl<'s, 'b> TaskRun<'s, 'b> {
    pub fn new(session: &'s mut Session<'b>, live: Option<&'s Live>, claimed: bool) -> Self {
        let (first_step, trials) = (session.run.steps.len(), Vec::new());
        Self { session, live, claimed, trials, after_restart: None, first_step, awaited: None, guessed_tool: false }
    }

    /// Adds the attempt to the run, unless nothing was tried.
    pub fn record(self, use_case: UseCase, result: TaskResult) -> Option<Continuation> {
        let (steps, trials, guessed_tool) =
            (self.first_step..self.session.run.steps.len(), self.trials, self.guessed_tool);
        if !steps.is_empty() || result != TaskResult::Unknown {
            self.session.run.attempts.push(Attempt {
                use_case,
                result,
                steps,
                trials,
                unclaimed: !self.claimed,
                guessed_tool,
            });
        }
        self.after_restart
    }

    /// Hints with a fresh filler word.
    pub fn hints(&self) -> ArgumentHints {
        ArgumentHints::new(self.session.argument())
    }

    /// The few likeliest candidates.
    pub fn candidates(&self, intent: &Intent, role: Option<Role>) -> Vec<Candidate> {
        let mut candidates = agent::candidates_for(self.session, intent, role);
        candidates.retain(|candidate| self.claimed || candidate.is_named_for_it);
        candidates.truncate(if self.claimed { 3 } else { 1 });
        // Then the best tool's other actions, since it may name the right one in its own way.
        if let Some(best) = candidates.first().filter(|best| self.claimed && best.action.is_some()) {
            let others = Intent::any(intent.avoid).rank(std::slice::from_ref(&best.tool)).into_iter();
            let others: Vec<_> =
                others.filter(|other| candidates.iter().all(|known| known.action != other.action)).take(3).collect();
            candidates.extend(others.into_iter().map(|other| Candidate { verbs: intent.verbs, ..other }));
        }
        candidates
    }

    /// A search through these candidates and, for a claimed job, their variations.
    pub fn calls(&self, candidates: &[Candidate], hints: &ArgumentHints) -> Calls {
        let likeliest = candidates.iter().map(|candidate| (candidate.clone(), hints.clone()));
        let varied = candidates.iter().filter(|_| self.claimed).flat_map(|candidate| {
            let variations = candidate.variations(hints, self.session.sandbox.readme());
            variations.into_iter().map(|hints| (candidate.clone(), hints))
        });
        Calls { queue: likeliest.chain(varied).collect(), made: Vec::new(), errors: Vec::new(), ends_at_network: true }
    }

    /// Goes on with a search until a call is accepted. It ends early at an obstacle that arguments do not change.
    pub async fn next_accepted(&mut self, calls: &mut Calls) -> anyhow::Result<Option<(Candidate, ToolCall)>> {
        while let Some((candidate, hints)) = calls.queue.pop_front().filter(|_| calls.made.len() < MAX_CALLS) {
            let planned =
                (format!("{} {:?}", candidate.tool.name, candidate.action), agent::fill(&candidate.tool, &hints));
            if calls.made.contains(&planned) {
                continue;
            }
            calls.made.push(planned);
            let Some(call) = agent::call(self.session, &candidate, &hints).await? else { break };
            if call.is_accepted() || self.awaited.as_ref().is_some_and(|value| call.brought(value)) {
                return Ok(Some((candidate, call)));
            }
            let error = fold(&call.result.text);
            calls.errors.push(error.clone());
            if calls.ends_at_network && self.went_out() {
                break;
            } else if calls.errors.iter().filter(|old| **old == error).count() >= MAX_SAME_OBSTACLE {
                calls.queue.retain(|(other, _)| other.tool.name != candidate.tool.name);
            }
        }
        calls.queue.clear();
        Ok(None)
    }

    pub async fn first_accepted(
        &mut self,
        candidates: &[Candidate],
        hints: &ArgumentHints,
    ) -> anyhow::Result<Option<(Candidate, ToolCall)>> {
        self.next_accepted(&mut self.calls(candidates, hints)).await
    }

    /// Searches until a call's own result has the value, and returns that tool's name.
    pub async fn find(
        &mut self,
        candidates: &[Candidate],
        hints: &ArgumentHints,
        value: &str,
    ) -> anyhow::Result<Option<String>> {
        let mut calls = self.calls(candidates, hints);
        while let Some((_, call)) = self.next_accepted(&mut calls).await? {
            if call.brought(value) {
                return Ok(Some(call.tool));
            }
        }
        Ok(None)
    }

    /// The values that were planted when this run was set up.
    pub fn planted<const N: usize>(&self) -> [String; N] {
        std::array::from_fn(|index| self.session.sandbox.extras.values[index].clone())
    }

    /// Sets the goal, and has the live model pursue it if there is one. It passes if one of the package's tools gives it `value`.
    pub async fn live(&mut self, goal: &str, value: &str) -> anyhow::Result<Option<TaskResult>> {
        self.awaited = Some(value.to_owned());
        let Some(live) = self.live else { return Ok(None) };
        let via = if self.claimed { live.pursue(self.session, goal, value).await? } else { None };
        Ok(Some(via.map_or(TaskResult::Unknown, TaskResult::Returned)))
    }

    pub fn steps(&self) -> &[Step] {
        &self.session.run.steps[self.first_step..]
    }

    pub fn went_out(&self) -> bool {
        self.steps().iter().any(|step| !step.activity.contacts.is_empty())
    }

    /// The result when this call was accepted and the value did not come back. The judge decides if that is a failure.
    pub fn lost(&mut self, chosen: &Candidate, call: &ToolCall) -> TaskResult {
        self.guessed_tool |= !chosen.is_named_for_it;
        TaskResult::Lost(call.tool.clone())
    }
}
