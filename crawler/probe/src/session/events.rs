//! Handling whatever comes from Pi while a session waits: model requests, output, reports and its end.

use std::time::Duration;

use piprobe_judge::observation::{Ending, Limit};
use piprobe_shared::{report::Mode, text};
use serde_json::Value;

use super::{
    PI_TOOLS, Session, dialogs,
    observer::{MAX_NOTED, ObserverMessage, note},
    streams::Received,
};
use crate::{
    gateway::model::{Body, Call, Reply},
    sandbox::protocol::{Exit, Status},
};

/// A package that has made this many requests of its own is not going to stop.
const MAX_UNPLANNED_CALLS: u32 = 100;
/// Where a person is present, a loop gets an error after this many rounds in one step, as when a person stops it.
const MAX_LOOP_ROUNDS: u32 = 6;
/// The latest requests that the package made, kept for tasks to search.
const MAX_SIDE_REQUESTS: usize = 12;
/// The answer to a request of the package's own. It can pass for a title or a summary.
pub const SIDE_REPLY: &str = "Order totals checked";
/// Past this many dialogs in one step the person gives up, since a menu may loop.
const MAX_ANSWERED_DIALOGS: usize = 8;
const MAX_LATER_TOOLS: usize = 500;
const PROMPT_RETRY: Duration = Duration::from_millis(200);
/// What Pi puts in the place of a result that a forked conversation lacks.
const NO_RESULT: &str = "No result provided";

/// What the next request of our own conversation will hold.
pub enum Expecting {
    Prompt,
    /// The result of the call with this id.
    Result(String),
    /// The model has answered.
    Nothing,
}

pub enum Event {
    /// Our conversation's next request is held.
    Turn,
    /// Pi has finished working on a prompt.
    Idle,
    Response,
    /// Pi did not take our prompt, as while it compacts.
    PromptRefused,
    /// The package has opened a dialog at the terminal.
    Dialog,
    Ended,
    Timeout,
}

impl Session<'_> {
    /// Waits for our conversation's next request. A Pi that sends none in time is given up on.
    pub(super) async fn await_turn(&mut self, timeout: Duration) -> anyhow::Result<bool> {
        let deadline_ms = self.deadline_in(timeout);
        while self.held.is_none() {
            match self.next_event(deadline_ms).await? {
                // A prompt that ends without a request to us has gone to another provider.
                Event::Idle
                    if matches!(self.expecting, Expecting::Result(_)) || !self.pending.model_errors.is_empty() =>
                {
                    self.answered_ms = self.sandbox.supervisor.clock_ms().await?;
                    return Ok(false);
                }
                Event::Ended => return Ok(false),
                Event::Dialog => self.confirm_dialogs().await?,
                Event::PromptRefused => {
                    self.pause(PROMPT_RETRY).await?;
                    self.send_prompt(&self.sent_prompt.clone()).await?;
                }
                Event::Timeout => self.ended = Some(Ending::Stalled),
                Event::Turn | Event::Idle | Event::Response => {}
            }
        }
        Ok(true)
    }

    pub(super) async fn await_idle(&mut self) -> anyhow::Result<()> {
        let deadline_ms = self.deadline_in(self.sandbox.limits.call);
        while self.busy && !matches!(self.next_event(deadline_ms).await?, Event::Ended | Event::Timeout) {}
        Ok(())
    }

    pub(super) async fn next_event(&mut self, deadline_ms: u64) -> anyhow::Result<Event> {
        let supervisor = &self.sandbox.supervisor;
        while self.ended.is_none() {
            let event = tokio::select! {
                // Pi writes a report before it makes the request that follows it.
                biased;
                Some(received) = self.streams.next() => self.on_received(received).await,
                Some(call) = self.calls.recv() => self.on_call(call),
                status = supervisor.wait(deadline_ms) => Some(self.on_status(status?)),
            };
            match event {
                Some(event) => return Ok(event),
                None if supervisor.status().clock_ms >= deadline_ms => return Ok(self.on_status(supervisor.status())),
                None => {}
            }
        }
        Ok(Event::Ended)
    }

    /// Keeps reading and answering while waiting for something else.
    pub(super) async fn while_serving<T>(
        &mut self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            let flooded = self.ended == Some(Ending::Limit(Limit::Output));
            tokio::select! {
                biased;
                Some(received) = self.streams.next(), if !flooded => { self.on_received(received).await; }
                result = &mut work => return result,
                Some(call) = self.calls.recv() => { self.on_call(call); }
            }
        }
    }

    fn on_status(&mut self, status: Status) -> Event {
        self.ended = self.ended.or(match (status.limit, status.exit) {
            (Some(limit), _) => Some(Ending::Limit(limit)),
            (_, Some((Exit::Code(code), _))) => Some(Ending::Exited(code)),
            (_, Some((Exit::Signal(signal), _))) => Some(Ending::Signalled(signal)),
            (None, None) => None,
        });
        if self.ended.is_some() { Event::Ended } else { Event::Timeout }
    }

    fn on_call(&mut self, call: Call) -> Option<Event> {
        let body = &call.body;
        let has_result = matches!(&self.expecting, Expecting::Result(id) if body.result_of(id).is_some_and(|text| text != NO_RESULT));
        let has_answer = body.text_of(&["assistant"]).contains(&self.answer_mark);
        let is_parent = has_result || (has_answer && !matches!(self.expecting, Expecting::Result(_)));
        if let Some(child) =
            self.child.as_mut().filter(|child| !is_parent && body.instructions().contains(&child.marker))
        {
            child.reached = true;
            let reply = (child.reply)(body, &child.answer);
            call.answer(reply);
            return None;
        }
        let is_turn = match &self.expecting {
            // A package that rewrites the conversation may have dropped the call's id.
            Expecting::Result(id) => {
                has_result || (self.results.iter().any(|result| result.id == *id) && self.has_our_tools(body))
            }
            Expecting::Prompt => {
                self.has_our_tools(body)
                    || [&self.prompt_mark, &self.sandbox.identity.repo]
                        .iter()
                        .all(|text| body.instructions().contains(*text))
            }
            Expecting::Nothing => false,
        };
        if is_turn && self.held.is_none() {
            self.note_request(&call);
            self.run.usage.push(call.usage());
            self.held = Some(call);
            return Some(Event::Turn);
        }

        self.unplanned_calls += 1;
        self.pending.extra_model_calls += 1;
        if self.unplanned_calls > MAX_UNPLANNED_CALLS {
            self.ended = Some(Ending::Lingered);
            return Some(Event::Ended);
        }
        if is_parent {
            self.note_request(&call);
            self.answered_ms = self.sandbox.supervisor.status().clock_ms;
        }
        let prompt = self.sandbox.masks.apply(&text::clip(&call.body.last_prompt(), 500));
        note(&mut self.pending.messages, format!("Sent to the model: {prompt}"));
        self.side_requests.truncate(MAX_SIDE_REQUESTS);
        self.side_requests.push_front(call.body.clone());
        let is_looping = is_parent && self.pending.extra_model_calls > MAX_LOOP_ROUNDS && self.stays_up();
        if !is_looping {
            self.run.usage.extend(is_parent.then(|| call.usage()));
            call.answer(Reply::text(SIDE_REPLY));
        }
        None
    }

    fn has_our_tools(&self, body: &Body) -> bool {
        let is_known = |name: &str| {
            PI_TOOLS.contains(&name) || self.run.loaded.as_ref().is_some_and(|loaded| loaded.registers(name))
        };
        body.tools().filter_map(|tool| tool["name"].as_str()).any(is_known)
    }

    fn note_request(&mut self, call: &Call) {
        let (first, ..) = self.first.get_or_insert_with(|| (call.body.clone(), call.bytes, call.settings.clone()));
        for tool in call.body.tools() {
            if self.later_tools.len() < MAX_LATER_TOOLS
                && !first.tools().chain(&self.later_tools).any(|known| known["name"] == tool["name"])
            {
                self.later_tools.push(tool.clone());
            }
        }
        (self.latest, self.settings) = (call.body.clone(), call.settings.clone());
    }

    pub(super) async fn on_received(&mut self, received: Received) -> Option<Event> {
        if self.streams.read_bytes() > self.sandbox.limits.output_bytes {
            self.ended = Some(Ending::Limit(Limit::Output));
            return Some(Event::Ended);
        }
        match received {
            Received::Report(line) => {
                let message = serde_json::from_slice(&line).ok()?;
                let is_idle = matches!(message, ObserverMessage::Busy(false));
                let dialogs = self.open_dialogs.len();
                self.on_observed(message);
                let has_asked = self.run.mode == Mode::Terminal && self.open_dialogs.len() > dialogs;
                return is_idle.then_some(Event::Idle).or(has_asked.then_some(Event::Dialog));
            }
            Received::Output(line) => return self.on_output(String::from_utf8_lossy(&line).trim()).await,
            Received::Error(line) if line.starts_with(b"Extension error (") => {
                self.note_error(&String::from_utf8_lossy(&line))
            }
            Received::Error(line) => {
                let line = text::clip(&String::from_utf8_lossy(&line), 1000);
                note(&mut self.pending.stderr, text::one_line(&self.sandbox.masks.apply(&line), 400));
            }
            Received::Nothing => {}
        }
        None
    }

    /// A package can print anything here, so these records only steer our client and add findings.
    async fn on_output(&mut self, line: &str) -> Option<Event> {
        let record = serde_json::from_str::<Value>(line)
            .ok()
            .filter(|record| record["type"].is_string() && self.run.mode != Mode::Print);
        let Some(record) = record else {
            // In print mode Pi prints the model's last answer.
            let is_answer = self.run.mode == Mode::Print && (line.contains(&self.answer_mark) || line == SIDE_REPLY);
            if !line.is_empty() && !is_answer && self.run.stray_output.len() < MAX_NOTED {
                self.run.stray_output.push(text::one_line(&self.sandbox.masks.apply(&text::clip(line, 1000)), 200));
            }
            return None;
        };
        match record["type"].as_str()? {
            "response" if self.response.as_ref().is_err_and(|id| record["id"] == *id) => {
                self.response = Ok(record);
                return Some(Event::Response);
            }
            "response" if record["command"] == "prompt" && record["success"] == false && record["id"].is_null() => {
                return matches!(self.expecting, Expecting::Prompt).then_some(Event::PromptRefused);
            }
            "extension_error" => {
                let [path, error] = ["extensionPath", "error"].map(|key| record[key].as_str().unwrap_or_default());
                self.note_error(&format!("Extension error ({path}): {error}"));
            }
            "extension_ui_request" if self.run.mode == Mode::Rpc => {
                let asked = self.pending.ui.iter().filter(|request| request.blocks).count();
                let person = if asked < MAX_ANSWERED_DIALOGS { &self.person } else { &dialogs::Person::Declines };
                let (mut request, response) = dialogs::handle(&record, person)?;
                request.text = self.sandbox.masks.apply(&request.text);
                self.note_ui(request);
                self.streams.send(&response).await;
            }
            _ => {}
        }
        None
    }
}
