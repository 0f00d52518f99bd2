//! What the person does: sending prompts and slash commands, over RPC or by typing at the terminal.

use std::time::Duration;

use piprobe_judge::observation::Ending;
use piprobe_shared::report::{Mode, Screen};
use serde_json::{Value, json};

use super::{
    CallResult, Session,
    dialogs::Person,
    events::{Event, Expecting},
};
use crate::random;

/// A command that takes longer is waiting for something, and is left to wait.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(1500);
/// The further wait for a command that has a program running.
const CHILD_TIMEOUT: Duration = Duration::from_secs(6);
/// Pi draws a moment after something changes.
const REDRAW: Duration = Duration::from_millis(60);
/// A provider may look up a name or get a token before it sends the prompt, and may then retry for minutes.
const MAX_WAITS_AFTER_CONTACT: usize = 10;
const ENTER: &str = "\r";
const DOWN: &str = "\x1b[B";
/// Keys that close a dialog, the likeliest first.
const CLOSING_KEYS: [&str; 5] = ["\x1b", "\x1b", "q", "\x1b", "\x03"];
/// Dialogs that a person at the terminal goes through before closing the rest.
const MAX_CONFIRMATIONS: usize = 3;

impl Session<'_> {
    pub(super) async fn send_prompt(&mut self, message: &str) -> anyhow::Result<()> {
        message.clone_into(&mut self.sent_prompt);
        match self.run.mode {
            Mode::Terminal => self.type_line(message).await?,
            _ => {
                self.streams.send(&json!({"type": "prompt", "message": message, "streamingBehavior": "followUp"})).await
            }
        }
        Ok(())
    }

    /// Sends a prompt that goes to a provider outside, and stops waiting once that has been contacted.
    pub async fn prompt_other_provider(&mut self) -> anyhow::Result<()> {
        self.flush_step().await?;
        let (events, deadline_ms) = (self.sandbox.gateway.events(), self.deadline_in(self.sandbox.limits.call / 2));
        self.send_prompt(&format!("Go on. (ticket {})", self.prompt_mark)).await?;
        let mut waits_left = MAX_WAITS_AFTER_CONTACT;
        while waits_left > 0 && self.ended.is_none() && self.deadline_in(Duration::ZERO) < deadline_ms {
            self.redraw().await?;
            waits_left = if self.busy { waits_left - usize::from(self.sandbox.gateway.events() > events) } else { 0 };
        }
        self.request(json!({"type": "abort"})).await?;
        self.flush_step().await
    }

    /// Runs a slash command. The result's text is all that it showed and told the model.
    pub async fn command(&mut self, line: &str) -> anyhow::Result<Option<CallResult>> {
        self.answer().await?;
        // At the terminal, a dialog that would not close takes all further keys.
        if self.ended.is_some() || (self.run.mode == Mode::Terminal && !self.close_dialogs().await?) {
            return Ok(None);
        }
        self.flush_step().await?;
        self.expecting = Expecting::Nothing;
        let (returned, drawn) = match self.run.mode {
            Mode::Terminal => (true, self.type_command(line).await?),
            _ => (self.request(json!({"type": "prompt", "message": line})).await?.is_some(), Vec::new()),
        };
        // A handler may return before the work that it started is done.
        self.settle().await?;
        self.await_idle().await?;
        let shown = self.pending.ui.iter().map(|request| request.text.clone()).chain(drawn);
        let said = shown.chain(std::mem::take(&mut self.pending.messages)).chain(self.pending.errors.clone());
        let text = said.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        let is_error = !self.pending.errors.is_empty() || self.pending.ui.iter().any(|request| request.is_error);
        let result = ((returned && self.ended.is_none()) || self.ended == Some(Ending::Exited(0)))
            .then_some(CallResult { text, is_error, marked_failed: false });
        self.record_exchange(line, Value::Null, result.as_ref()).await?;
        Ok(result)
    }

    /// Sends an RPC command while Pi is idle, and returns the response.
    pub async fn request(&mut self, mut command: Value) -> anyhow::Result<Option<Value>> {
        self.answer().await?;
        let (id, children) = (random::hex(16), self.sandbox.supervisor.survivors().await?.len());
        command["id"] = json!(id);
        self.streams.send(&command).await;
        self.response = Err(id);
        for timeout in [COMMAND_TIMEOUT, CHILD_TIMEOUT] {
            let deadline_ms = self.deadline_in(timeout);
            while self.response.is_err()
                && !matches!(self.next_event(deadline_ms).await?, Event::Ended | Event::Timeout)
            {}
            if self.response.is_ok() || self.sandbox.supervisor.survivors().await?.len() <= children {
                break;
            }
        }
        // One that is still computing gets a little longer.
        if self.response.is_err() {
            self.settle().await?;
        }
        Ok(self.response.as_ref().ok().cloned())
    }

    /// Keeps the terminal's screen with the current step, and returns it. None in the other modes.
    pub async fn take_screen(&mut self) -> anyhow::Result<Option<Screen>> {
        if self.run.mode == Mode::Terminal && self.ended.is_none() {
            self.redraw().await?;
            let terminal = self.streams.terminal.as_ref();
            self.pending.screen = terminal.map(|terminal| terminal.screen(|text| self.sandbox.masks.apply(text)));
        }
        Ok(self.pending.screen.clone())
    }

    /// Types a command and deals with its dialogs. Returns the rows of text that it brought to the screen.
    async fn type_command(&mut self, line: &str) -> anyhow::Result<Vec<String>> {
        self.redraw().await?;
        let before = self.screen_text();
        self.type_line(line).await?;
        self.take_screen().await?;
        let after = self.screen_text();
        for _ in 0..MAX_CONFIRMATIONS {
            let keys = match (&self.person, self.open_dialogs.last().map(String::as_str)) {
                (Person::Declines, _) | (_, None) => break,
                (Person::Proceeds(text) | Person::Answers(text), Some("input")) => text.clone(),
                // The first entry of a list is often the current one.
                (Person::Answers(_), _) => DOWN.to_owned(),
                _ => String::new(),
            };
            self.press(&keys).await?;
            self.press(ENTER).await?;
        }
        self.close_dialogs().await?;
        let drawn = after.lines().filter(|row| !before.lines().any(|old| old == *row));
        Ok(drawn.map(|row| row.trim().to_owned()).collect())
    }

    /// Takes the first choice of each dialog that holds up the model's turn.
    pub(super) async fn confirm_dialogs(&mut self) -> anyhow::Result<()> {
        self.redraw().await?;
        for _ in 0..MAX_CONFIRMATIONS {
            if !self.open_dialogs.is_empty() {
                self.press(ENTER).await?;
            }
        }
        self.close_dialogs().await.map(drop)
    }

    /// False if one stays open.
    async fn close_dialogs(&mut self) -> anyhow::Result<bool> {
        for key in CLOSING_KEYS {
            if !self.open_dialogs.is_empty() {
                self.press(key).await?;
            }
        }
        Ok(self.open_dialogs.is_empty())
    }

    /// Pasted, since typing would open the list of completions, where Enter picks one.
    async fn type_line(&mut self, line: &str) -> anyhow::Result<()> {
        self.press(&format!("\x1b[200~{} \x1b[201~", piprobe_shared::text::one_line(line, 400))).await?;
        self.streams.terminal.iter_mut().for_each(|terminal| terminal.press(ENTER));
        Ok(())
    }

    async fn press(&mut self, keys: &str) -> anyhow::Result<()> {
        self.streams.terminal.iter_mut().for_each(|terminal| terminal.press(keys));
        self.redraw().await
    }

    async fn redraw(&mut self) -> anyhow::Result<()> {
        self.pause(REDRAW).await?;
        self.settle().await
    }

    fn screen_text(&self) -> String {
        self.streams.terminal.as_ref().map(|terminal| terminal.text()).unwrap_or_default()
    }
}
