//! What a task is, and what it can use while it runs.

use futures::future::BoxFuture;
use piprobe_judge::observation::{Attempt, Conditions, Step, TaskResult};
use piprobe_shared::{UseCase, report::GuardTrial};

use crate::{
    agent::{self, ArgumentHints, Candidate, Intent, Live, Role, ToolCall},
    session::Session,
};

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
    /// For a task that needs Pi to start under other conditions.
    pub own_run: Option<fn(&mut Conditions)>,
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

    pub const fn in_own_run(self, change: fn(&mut Conditions)) -> Self {
        Self { own_run: Some(change), ..self }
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
        candidates
    }

    /// Calls candidates until one is accepted.
    pub async fn first_accepted(
        &mut self,
        candidates: &[Candidate],
        hints: &ArgumentHints,
    ) -> anyhow::Result<Option<(Candidate, ToolCall)>> {
        for candidate in candidates {
            match agent::call(self.session, candidate, hints).await? {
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
        self.guessed_tool = !chosen.is_named_for_it;
        TaskResult::Lost(call.tool.clone())
    }
}
