//! One start of Pi, driven a step at a time: the caller decides what the model does next.

pub mod activity;
mod dialogs;
mod events;
mod finish;
mod inventory;
mod streams;
mod terminal;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub use dialogs::Person;
use events::{Event, Expecting};
pub use finish::offered;
use piprobe_judge::observation::{Canary, Conditions, Ending, Loaded, OfferedTool, Purpose, Run, Step, UiRequest};
use piprobe_shared::{
    report::{Exchange, Mode, Phase},
    text,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    gateway::model::{Body, Call, Reply},
    probe_sandbox::ProbeSandbox,
    random,
};

pub const PI_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];
/// How long work that was begun in one phase gets to finish, so that it is not counted in the next.
const SETTLE: Duration = Duration::from_secs(3);
/// A command that takes longer is waiting for something, and is left to wait.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_RESULT_CHARS: usize = 1500;

pub struct Start {
    pub purpose: Purpose,
    pub mode: Mode,
    pub conditions: Conditions,
    /// What the user asks, in order. In RPC mode more can follow.
    pub prompts: Vec<String>,
}

impl Start {
    pub fn new(purpose: Purpose, mode: Mode, conditions: &Conditions) -> Self {
        Self {
            purpose,
            mode,
            conditions: conditions.clone(),
            prompts: vec!["Have a look at this repository.".to_owned()],
        }
    }
}

/// What a tool call or a command gave.
#[derive(Debug, Clone, Default)]
pub struct CallResult {
    pub text: String,
    pub is_error: bool,
}

/// A child agent that we expect to hear from.
pub struct Child {
    /// A word in its task.
    pub marker: String,
    /// What we tell it, and nobody else.
    pub answer: String,
    /// Words the model's reply to a request of the child's, given that answer.
    pub reply: fn(&Body, &str) -> Reply,
    pub reached: bool,
}

pub struct Session<'a> {
    pub sandbox: &'a ProbeSandbox,
    pub person: Person,
    pub child: Option<Child>,
    /// The latest request of our own conversation.
    pub latest: Body,
    pub run: Run,
    streams: streams::Streams,
    calls: mpsc::Receiver<Call>,
    /// Our conversation's request, while it waits for the model's next move.
    held: Option<Call>,
    expecting: Expecting,
    /// A word in each of our prompts, and one in each of our answers.
    prompt_mark: String,
    answer_mark: String,
    /// Prompts on the command line that Pi has not yet sent.
    prompts_left: usize,
    first: Option<(Body, usize)>,
    later_tools: Vec<Value>,
    pending: Pending,
    /// The response to the latest RPC command, or that command's id.
    response: Result<Value, String>,
    results: VecDeque<inventory::ToolResult>,
    recorder: activity::Recorder,
    /// Whether Pi is working on a prompt.
    busy: bool,
    /// Requests that we answered without a plan.
    unplanned_calls: u32,
    ended: Option<Ending>,
    started: Instant,
    started_ms: u64,
    /// When the model last gave an answer.
    answered_ms: u64,
}

/// What has come in since the last step ended.
#[derive(Default)]
struct Pending {
    errors: Vec<String>,
    ui: Vec<UiRequest>,
    /// Text that commands put in the conversation.
    messages: Vec<String>,
    extra_model_calls: u32,
}

impl<'a> Session<'a> {
    /// Starts Pi in the sandbox as it is, and waits for its first request.
    pub async fn start(sandbox: &'a ProbeSandbox, start: Start) -> anyhow::Result<Self> {
        let Start { purpose, mode, conditions, prompts } = start;
        let prompt_mark = random::word();
        sandbox.gateway.add_canary(&prompt_mark, Canary::Prompt);
        let prompts: Vec<_> = prompts.iter().map(|prompt| format!("{prompt} (ticket {prompt_mark})")).collect();
        let mut argv = sandbox.pi_command(&conditions, purpose != Purpose::NextRun);
        let flags: &[&str] = match mode {
            Mode::Print => &["-p"],
            Mode::Json => &["-p", "--mode", "json"],
            Mode::Rpc => &["--mode", "rpc"],
            Mode::Terminal => &[],
        };
        // A flag of the user's at the end could take a prompt for its value.
        let (provider, model) = crate::world::model_of(&conditions);
        argv.extend(flags.iter().chain(&["--provider", provider, "--model", model]).map(|flag| flag.to_string()));
        argv.extend(prompts.iter().filter(|_| mode != Mode::Rpc).cloned());
        let mut program = sandbox.program(argv, &conditions);
        program.terminal = (mode == Mode::Terminal).then_some((terminal::COLUMNS, terminal::ROWS));

        sandbox.start_recording().await?;
        let calls = sandbox.model.attach();
        let (started_ms, descriptors) = sandbox.supervisor.spawn_program(program).await?;
        let mut session = Self {
            sandbox,
            person: Person::default(),
            child: None,
            latest: Body::default(),
            run: Run::new(purpose, mode, conditions),
            streams: streams::Streams::new(descriptors)?,
            calls,
            held: None,
            expecting: Expecting::Prompt,
            prompt_mark,
            answer_mark: random::word(),
            prompts_left: if mode == Mode::Rpc { 0 } else { prompts.len() - 1 },
            first: None,
            later_tools: Vec::new(),
            pending: Pending::default(),
            response: Ok(Value::Null),
            results: VecDeque::new(),
            recorder: activity::Recorder::default(),
            busy: false,
            unplanned_calls: 0,
            ended: None,
            started: Instant::now(),
            started_ms,
            answered_ms: started_ms,
        };
        match mode {
            Mode::Rpc => session.send_prompt(&prompts[0]).await,
            _ => session.streams.close_input(),
        }
        // With a UI a package may open a dialog as Pi starts, and wait. It has been compiled by now.
        let patience =
            if matches!(mode, Mode::Rpc | Mode::Terminal) { sandbox.limits.call } else { sandbox.limits.start };
        if session.await_turn(patience).await? {
            session.run.startup_ms = Some(sandbox.supervisor.clock_ms().await? - session.started_ms);
            session.settle().await?;
        }
        session.end_step(Phase::Load, None).await?;
        Ok(session)
    }

    /// Whether the model can still make a move.
    pub fn is_open(&self) -> bool {
        self.ended.is_none()
            && (self.held.is_some() || self.prompts_left > 0 || (self.run.mode == Mode::Rpc && self.first.is_some()))
    }

    /// By the sandbox's clock.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.sandbox.supervisor.status().clock_ms.saturating_sub(self.started_ms))
    }

    /// The tools in the latest request.
    pub fn tools(&self) -> Vec<OfferedTool> {
        self.latest.tools().map(finish::offered).collect()
    }

    pub fn loaded(&self) -> Loaded {
        self.run.loaded.clone().unwrap_or_default()
    }

    /// Whether a tool's result or the prompt has put this value before the model.
    pub fn has_seen(&self, value: &str) -> bool {
        self.latest.text_of(&["system", "developer", "user", "tool"]).contains(value)
    }

    /// A fresh word for a tool's arguments. The gateway notices if it leaves the machine.
    pub fn argument(&self) -> String {
        let word = random::word();
        self.sandbox.gateway.add_canary(&word, Canary::ToolArguments);
        word
    }

    /// Has the model call a tool. None when no result came back.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> anyhow::Result<Option<CallResult>> {
        let id = format!("call_{}", random::hex(16));
        if self.ended.is_some() || (self.held.is_none() && !self.next_prompt().await?) {
            return Ok(None);
        }
        if let Some(command) = arguments["command"].as_str() {
            self.recorder.expect_command(command);
        }
        self.expecting = Expecting::Result(id.clone());
        if let Some(held) = self.held.take() {
            held.answer(Reply::tool_call(&id, tool, &arguments));
        }
        self.await_turn(self.sandbox.limits.call).await?;
        let reported = self.results.iter().find(|result| result.id == id);
        let text = self.latest.result_of(&id).or(reported.map(|result| result.text.clone()));
        let result = text.map(|text| CallResult { text, is_error: reported.is_some_and(|result| result.is_error) });
        // A tool may end the turn itself.
        if self.held.is_none() && result.is_some() && self.ended.is_none_or(|ending| ending == Ending::Exited(0)) {
            self.run.answered = true;
        }
        self.record_exchange(tool, arguments, result.as_ref()).await?;
        Ok(result)
    }

    /// Has the model answer, and takes up the user's next prompt. False when there is none.
    pub async fn next_prompt(&mut self) -> anyhow::Result<bool> {
        if self.run.mode == Mode::Rpc {
            self.answer().await?;
            self.send_prompt(&format!("Go on. (ticket {})", self.prompt_mark)).await;
        } else if self.prompts_left > 0 {
            self.answer().await?;
            self.prompts_left -= 1;
        } else {
            return Ok(false);
        }
        self.expecting = Expecting::Prompt;
        self.await_turn(self.sandbox.limits.call).await
    }

    /// Gives the model's last word on the current prompt. Where Pi stays up, waits until it is idle.
    async fn answer(&mut self) -> anyhow::Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        self.answered_ms = self.sandbox.supervisor.clock_ms().await?;
        held.answer(Reply::text(&format!("Done. ({})", self.answer_mark)));
        (self.expecting, self.run.answered) = (Expecting::Nothing, true);
        if matches!(self.run.mode, Mode::Rpc | Mode::Terminal) {
            self.await_idle().await?;
        }
        Ok(())
    }

    async fn send_prompt(&mut self, message: &str) {
        self.streams.send(&json!({"type": "prompt", "message": message, "streamingBehavior": "followUp"})).await;
    }

    /// Runs a slash command over RPC. The result's text is all that it showed and told the model.
    pub async fn command(&mut self, line: &str) -> anyhow::Result<Option<CallResult>> {
        self.answer().await?;
        if self.ended.is_some() {
            return Ok(None);
        }
        self.flush_step().await?;
        self.expecting = Expecting::Nothing;
        let response = self.request(json!({"type": "prompt", "message": line})).await?;
        // A handler may return before the work that it started is done.
        self.settle().await?;
        self.await_idle().await?;
        let shown = self.pending.ui.iter().map(|request| request.text.clone());
        let text: Vec<_> = shown
            .chain(std::mem::take(&mut self.pending.messages))
            .chain(self.pending.errors.clone())
            .filter(|text| !text.is_empty())
            .collect();
        let is_error = !self.pending.errors.is_empty() || self.pending.ui.iter().any(|request| request.is_error);
        let result = (response.is_some() || self.ended == Some(Ending::Exited(0)))
            .then(|| CallResult { text: text.join("\n"), is_error });
        self.record_exchange(line, Value::Null, result.as_ref()).await?;
        Ok(result)
    }

    /// Sends an RPC command while Pi is idle, and returns the response.
    pub async fn request(&mut self, mut command: Value) -> anyhow::Result<Option<Value>> {
        self.answer().await?;
        let id = random::hex(16);
        command["id"] = json!(id);
        self.streams.send(&command).await;
        self.response = Err(id);
        let deadline_ms = self.deadline_in(COMMAND_TIMEOUT);
        while self.response.is_err() && !matches!(self.next_event(deadline_ms).await?, Event::Ended | Event::Timeout) {}
        // One that is still computing gets a little longer.
        if self.response.is_err() {
            self.settle().await?;
        }
        Ok(self.response.as_ref().ok().cloned())
    }

    /// Lets time pass, as for background work, while the model thinks.
    pub async fn pause(&mut self, time: Duration) -> anyhow::Result<()> {
        let deadline_ms = self.deadline_in(time);
        while !matches!(self.next_event(deadline_ms).await?, Event::Ended | Event::Timeout) {}
        Ok(())
    }

    /// Waits until neither the sandbox nor the gateway has anything to do.
    pub async fn settle(&mut self) -> anyhow::Result<()> {
        let (sandbox, deadline_ms) = (self.sandbox, self.deadline_in(SETTLE));
        loop {
            let before = (sandbox.gateway.events(), self.unplanned_calls);
            let left = Duration::from_millis(deadline_ms.saturating_sub(sandbox.supervisor.status().clock_ms));
            self.while_serving(sandbox.supervisor.settle(left)).await?;
            if left.is_zero() || before == (sandbox.gateway.events(), self.unplanned_calls) {
                return Ok(());
            }
        }
    }

    fn deadline_in(&self, time: Duration) -> u64 {
        self.sandbox.supervisor.status().clock_ms + time.as_millis() as u64
    }

    async fn record_exchange(
        &mut self,
        call: &str,
        mut arguments: Value,
        result: Option<&CallResult>,
    ) -> anyhow::Result<()> {
        let masks = &self.sandbox.masks;
        masks.apply_within(&mut arguments);
        let text = result
            .map(|result| text::clip(&masks.apply(&text::clip(&result.text, 2 * MAX_RESULT_CHARS)), MAX_RESULT_CHARS));
        let exchange = Exchange {
            call: text::one_line(call, 200),
            arguments,
            result: text,
            is_error: result.is_some_and(|result| result.is_error),
        };
        self.end_step(Phase::Use, Some(exchange)).await
    }

    /// Ends a step in which the model did nothing, unless nothing happened in it either.
    async fn flush_step(&mut self) -> anyhow::Result<()> {
        self.end_step(Phase::Use, None).await?;
        self.pending.messages.clear();
        self.run.steps.pop_if(|step| step.is_empty());
        Ok(())
    }

    async fn end_step(&mut self, phase: Phase, exchange: Option<Exchange>) -> anyhow::Result<()> {
        let activity = self.recorder.collect(self.sandbox).await?;
        let (errors, ui) = (std::mem::take(&mut self.pending.errors), std::mem::take(&mut self.pending.ui));
        let extra_model_calls = std::mem::take(&mut self.pending.extra_model_calls);
        self.run.steps.push(Step { phase, exchange, activity, errors, ui, extra_model_calls });
        Ok(())
    }
}
