//! Ending a session: the last answer, Pi's exit, what outlives it, and the record of the run.

use std::time::Duration;

use piprobe_judge::observation::{Ending, LATE_EXIT_MS, Limit, OfferedTool, Purpose, Request, Run, TerminalCode};
use piprobe_shared::{
    report::{Mode, Phase},
    text,
};
use serde_json::Value;

use super::{
    Session,
    activity::{command_line, drop_transient_files},
    events::Event,
};
use crate::tokens;

/// How long a process gets to notice that Pi has gone, and Pi to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// Far above the largest real system prompt and tool.
const MAX_TEXT_CHARS: usize = 200_000;

pub fn offered(tool: &Value) -> OfferedTool {
    let name = text::clip(tool["name"].as_str().unwrap_or_default(), 200);
    let description = text::clip(tool["description"].as_str().unwrap_or_default(), MAX_TEXT_CHARS);
    OfferedTool { name, description, parameters: tool["parameters"].clone(), tokens: 0 }
}

impl Session<'_> {
    pub async fn finish(mut self) -> anyhow::Result<Run> {
        let supervisor = &self.sandbox.supervisor;
        while self.prompts_left > 0 && self.next_prompt().await? {}
        if self.ended.is_none() {
            self.settle().await?;
            self.flush_step().await?;
            self.answer().await?;
        }
        let mut terminated = false;
        if self.ended.is_none() && self.stays_up() {
            self.flush_step().await?;
            self.answered_ms = supervisor.clock_ms().await?;
            // Other runs show what outlives an exit. With children running, this one shows what outlives SIGTERM.
            terminated =
                self.ended.is_none() && (self.run.mode == Mode::Terminal || supervisor.survivors().await?.len() > 1);
            if terminated {
                supervisor.terminate().await?;
            }
            self.streams.close_input();
        }

        // Only an ordinary run has to tell "late" from "never".
        let late = Duration::from_millis(LATE_EXIT_MS + 1000);
        let patience = if self.run.purpose == Purpose::Ordinary {
            self.sandbox.limits.exit
        } else {
            late.min(self.sandbox.limits.exit)
        };
        self.expecting = super::Expecting::Nothing;
        let deadline_ms = self.deadline_in(patience);
        while self.ended.is_none() {
            if let Event::Timeout = self.next_event(deadline_ms).await? {
                self.ended = Some(Ending::Lingered);
            }
        }
        self.run.ending = match self.ended {
            Some(Ending::Exited(0 | 143) | Ending::Signalled(libc::SIGTERM)) if terminated => Ending::Terminated,
            ending => ending.unwrap_or(Ending::Lingered),
        };
        let exited_ms = supervisor.status().exit.map(|(_, at_ms)| at_ms).filter(|_| self.run.answered);
        self.run.exit_ms = exited_ms.map(|at_ms| at_ms.saturating_sub(self.answered_ms));

        if !matches!(self.run.ending, Ending::Limit(_)) {
            self.run.left_running = self.outliving().await?;
        }
        supervisor.kill_all().await?;
        while self.ended != Some(Ending::Limit(Limit::Output))
            && let Some(received) = self.streams.next().await
        {
            self.on_received(received).await;
        }
        self.end_step(if self.first.is_some() { Phase::Shutdown } else { Phase::Load }, None).await?;
        self.run.duration_ms = self.started.elapsed().as_millis() as u64;
        drop_transient_files(&mut self.run.steps, self.sandbox);
        self.into_run().await
    }

    /// The processes that are still there a while after Pi has gone.
    async fn outliving(&mut self) -> anyhow::Result<Vec<String>> {
        let sandbox = self.sandbox;
        if sandbox.supervisor.status().exit.is_none() {
            sandbox.supervisor.terminate().await?;
            let deadline_ms = self.deadline_in(GRACE);
            if self.while_serving(sandbox.supervisor.wait(deadline_ms)).await?.exit.is_none() {
                return Ok(Vec::new());
            }
        }
        let deadline_ms = self.deadline_in(GRACE);
        loop {
            let survivors = sandbox.supervisor.survivors().await?;
            if survivors.is_empty() || sandbox.supervisor.status().clock_ms >= deadline_ms {
                // What was sent in the last moment may still be on its way through the gateway.
                self.while_serving(sandbox.gateway.drain()).await?;
                return Ok(survivors.iter().take(20).map(|argv| command_line(argv, sandbox)).collect());
            }
            self.while_serving(async {
                tokio::time::sleep(Duration::from_millis(10)).await;
                Ok(())
            })
            .await?;
        }
    }

    async fn into_run(self) -> anyhow::Result<Run> {
        let (masks, mut run) = (&self.sandbox.masks, self.run);
        let crashed_terminal = self.streams.terminal.as_ref().filter(|_| run.ending != Ending::Terminated);
        run.stderr =
            masks.apply(&crashed_terminal.map_or_else(|| self.streams.error_log(), |terminal| terminal.text()));
        let codes = self.streams.terminal.iter().flat_map(|terminal| terminal.codes());
        run.terminal_codes = codes
            .map(|code| match code {
                TerminalCode::Title(title) => TerminalCode::Title(text::one_line(&masks.apply(title), 100)),
                other => other.clone(),
            })
            .collect();
        let masked = |tool: &Value| {
            let mut tool = tool.clone();
            masks.apply_within(&mut tool);
            tool
        };
        let later: Vec<_> = self.later_tools.iter().map(masked).collect();
        let first = self.first.map(|(body, bytes, settings)| {
            let mut settings = Value::from(settings);
            masks.apply_within(&mut settings);
            let prompt = masks.apply(&body.instructions()).replace(&self.prompt_mark, "*");
            (
                body.tools().map(masked).collect::<Vec<_>>(),
                prompt,
                bytes as i64,
                serde_json::from_value(settings).unwrap_or_default(),
            )
        });
        let count = move || {
            let counted = |tools: Vec<Value>| {
                tools
                    .iter()
                    .map(|tool| OfferedTool { tokens: tokens::count(&tool.to_string()), ..offered(tool) })
                    .collect()
            };
            run.later_tools = counted(later);
            run.first_request = first.map(|(tools, prompt, bytes, settings)| Request {
                tools: counted(tools),
                prompt_tokens: tokens::count(&prompt),
                prompt: text::clip(&prompt, MAX_TEXT_CHARS),
                bytes,
                settings,
            });
            run
        };
        Ok(tokio::task::spawn_blocking(count).await?)
    }
}
