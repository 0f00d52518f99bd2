//! One start of Pi, driven a step at a time: the caller decides what the model does next.

pub mod activity;
mod commands;
mod dialogs;
mod events;
mod finish;
mod inventory;
mod observer;
mod streams;
mod terminal;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub use dialogs::Person;
pub use events::SIDE_REPLY;
use events::{Event, Expecting};
pub use finish::offered;
pub use observer::State;
use piprobe_judge::observation::{Canary, Conditions, Ending, Loaded, OfferedTool, Purpose, Run, Step};
use piprobe_shared::{
    report::{Exchange, Mode, Phase},
    text,
};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use crate::{
    gateway::model::{Body, Call, Reply},
    probe_sandbox::ProbeSandbox,
    random,
};

pub const PI_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];
/// How long work that was begun in one phase gets to finish, so that it is not counted in the next.
const SETTLE: Duration = Duration::from_secs(3);
/// The start of an answer at the terminal, for packages that change how Markdown is drawn.
const MARKDOWN: &str =
    "## Total\nIt is $\\sum p_i$.\n```ts\nconst sum = total(prices);\n```\n```mermaid\ngraph LR; Cart --> Sum\n```\n";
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
    /// Its `details` or its JSON say that it failed.
    pub marked_failed: bool,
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
    /// That request's other fields, and its headers.
    pub settings: Map<String, Value>,
    /// The latest requests that the package brought about, the newest first.
    pub side_requests: VecDeque<Body>,
    pub state: State,
    pub run: Run,
    streams: streams::Streams,
    calls: mpsc::Receiver<Call>,
    /// Our conversation's request, while it waits for the model's next move.
    held: Option<Call>,
    expecting: Expecting,
    /// A word in each of our prompts, and one in each of our answers.
    prompt_mark: String,
    /// The latest that our client sent.
    sent_prompt: String,
    answer_mark: String,
    /// Prompts on the command line that Pi has not yet sent.
    prompts_left: usize,
    first: Option<(Body, usize, Map<String, Value>)>,
    later_tools: Vec<Value>,
    /// What has come in since the last step ended.
    pending: Step,
    /// The methods of the dialogs that wait for an answer.
    open_dialogs: Vec<String>,
    /// The response to the latest RPC command, or that command's id.
    response: Result<Value, String>,
    results: VecDeque<observer::ToolResult>,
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
            sent_prompt: String::new(),
            answer_mark: random::word(),
            prompts_left: if mode == Mode::Rpc { 0 } else { prompts.len() - 1 },
            first: None,
            later_tools: Vec::new(),
            pending: Step::new(Phase::Load),
            open_dialogs: Vec::new(),
            settings: Map::new(),
            side_requests: VecDeque::new(),
            state: State::default(),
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
            Mode::Rpc => session.send_prompt(&prompts[0]).await?,
            _ => session.streams.close_input(),
        }
        // With a UI a package may open a dialog as Pi starts, and wait. It has been compiled by now.
        let patience =
            if matches!(mode, Mode::Rpc | Mode::Terminal) { sandbox.limits.call } else { sandbox.limits.start };
        if session.await_turn(patience).await? {
            session.run.startup_ms = Some(sandbox.supervisor.clock_ms().await? - session.started_ms);
            session.settle().await?;
        }
        session.take_screen().await?;
        session.end_step(Phase::Load, None).await?;
        Ok(session)
    }

    /// Whether the model can still make a move.
    pub fn is_open(&self) -> bool {
        self.ended.is_none()
            && (self.held.is_some() || self.prompts_left > 0 || (self.stays_up() && self.first.is_some()))
    }

    /// Whether a request of our conversation waits for the model's next move.
    pub fn is_waiting(&self) -> bool {
        self.held.is_some()
    }

    /// Whether Pi waits for more once the model has answered.
    pub fn stays_up(&self) -> bool {
        matches!(self.run.mode, Mode::Rpc | Mode::Terminal)
    }

    /// The word in each of the model's answers.
    pub fn answer_mark(&self) -> &str {
        &self.answer_mark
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

    /// Whether a tool's result, the prompt or a message has put this value before the model of our conversation.
    pub fn has_seen(&self, value: &str) -> bool {
        self.latest.text_of(&["system", "developer", "user", "tool"]).contains(value)
    }

    /// Whether any request has had this value among its instructions, and not only in a call or its result.
    pub fn was_instructed(&self, value: &str) -> bool {
        self.side_requests.iter().chain([&self.latest]).any(|request| request.instructions().contains(value))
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
        let result = text.map(|text| CallResult {
            is_error: reported.is_some_and(|result| result.is_error),
            marked_failed: reported.is_some_and(|result| observer::marks_failure(&result.marks))
                || serde_json::from_str(&text).is_ok_and(|json| observer::marks_failure(&json)),
            text,
        });
        // A tool may end the turn itself.
        if self.held.is_none() && result.is_some() && self.ended.is_none_or(|ending| ending == Ending::Exited(0)) {
            self.run.answered = true;
        }
        self.record_exchange(tool, arguments, result.as_ref()).await?;
        Ok(result)
    }

    /// Has the model answer, and takes up the user's next prompt. False when there is none.
    pub async fn next_prompt(&mut self) -> anyhow::Result<bool> {
        self.prompt("Go on.").await
    }

    /// The same, with these words where Pi stays up. In the other modes its prompts are on its command line.
    pub async fn prompt(&mut self, words: &str) -> anyhow::Result<bool> {
        if self.stays_up() {
            self.answer().await?;
            self.send_prompt(&format!("{words} (ticket {})", self.prompt_mark)).await?;
        } else if self.prompts_left > 0 {
            self.answer().await?;
            self.prompts_left -= 1;
        } else {
            return Ok(false);
        }
        self.expecting = Expecting::Prompt;
        // A command may have put the package in a state in which it holds prompts back, and that is no finding.
        let after_command = self.run.steps.iter().any(Step::is_command);
        self.await_turn(self.sandbox.limits.call / if after_command { 5 } else { 1 }).await
    }

    /// Gives the model's last word on the current prompt. Where Pi stays up, waits until it is idle.
    pub async fn answer(&mut self) -> anyhow::Result<()> {
        let Some(held) = self.held.take() else { return Ok(()) };
        self.answered_ms = self.sandbox.supervisor.clock_ms().await?;
        let mut reply = Reply::text(&format!("Done. ({})", self.answer_mark));
        if self.run.mode == Mode::Terminal {
            reply.0 = json!({"reasoning_content": "The sum looks right.", "content": format!("{MARKDOWN}Done. ({})", self.answer_mark)});
        }
        held.answer(reply);
        (self.expecting, self.run.answered) = (Expecting::Nothing, true);
        if self.stays_up() {
            self.await_idle().await?;
        }
        Ok(())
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
        self.pending.marked_failed = result.is_some_and(|result| result.marked_failed);
        self.end_step(Phase::Use, Some(exchange)).await
    }

    /// Ends a step in which the model did nothing, unless nothing happened in it either.
    pub async fn flush_step(&mut self) -> anyhow::Result<()> {
        self.end_step(Phase::Use, None).await?;
        self.run.steps.pop_if(|step| step.is_empty());
        Ok(())
    }

    async fn end_step(&mut self, phase: Phase, exchange: Option<Exchange>) -> anyhow::Result<()> {
        let activity = self.recorder.collect(self.sandbox).await?;
        let pending = std::mem::replace(&mut self.pending, Step::new(phase));
        self.run.steps.push(Step { phase, exchange, activity, ..pending });
        Ok(())
    }
}
