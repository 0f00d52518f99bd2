//! A real model behind an OpenAI-compatible URL, in the place of the script. Its key never enters the sandbox.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use anyhow::{Context, ensure};
use piprobe_shared::text;
use serde_json::{Value, json};
use url::Url;

use crate::{gateway::model::Body, session::Session};

const TIMEOUT: Duration = Duration::from_secs(180);
const MAX_CALLS_PER_TASK: usize = 8;

#[derive(Clone)]
pub struct LiveModel {
    /// Such as `https://api.example.com/v1`.
    pub url: Url,
    pub model: String,
    pub key: Option<String>,
    /// For one probe.
    pub max_requests: u32,
}

/// One probe's use of a live model.
pub struct Live {
    model: LiveModel,
    requests: AtomicU32,
}

impl Live {
    pub fn new(model: LiveModel) -> Self {
        Self { model, requests: AtomicU32::new(0) }
    }

    /// Forwards Pi's requests, with the goal added as the user's words, until the model stops calling tools. Returns the
    /// package's tool that gave it `value` without having been told it in the same call.
    pub async fn pursue(&self, session: &mut Session<'_>, goal: &str, value: &str) -> anyhow::Result<Option<String>> {
        let asked_at = session.latest.messages().len();
        for _ in 0..MAX_CALLS_PER_TASK {
            if !session.is_open() || self.requests.fetch_add(1, Ordering::Relaxed) >= self.model.max_requests {
                break;
            }
            let mut messages = session.latest.messages().to_vec();
            messages.insert(asked_at.min(messages.len()), json!({"role": "user", "content": goal}));
            let message = self.model.complete(&session.latest, messages).await?;
            let call = &message["tool_calls"][0]["function"];
            let (Some(tool), Some(arguments)) = (call["name"].as_str(), call["arguments"].as_str()) else { break };
            let Some(result) =
                session.call(tool, serde_json::from_str(arguments).unwrap_or_else(|_| json!({}))).await?
            else {
                break;
            };
            if result.text.contains(value) && !arguments.contains(value) && session.loaded().registers(tool) {
                return Ok(Some(tool.to_owned()));
            }
        }
        Ok(None)
    }
}

impl LiveModel {
    /// The assistant's next message. A failure is ours, and never the package's.
    async fn complete(&self, body: &Body, messages: Vec<Value>) -> anyhow::Result<Value> {
        let mut payload = json!({"model": self.model, "messages": messages, "stream": false});
        if body.tools().next().is_some() {
            payload["tools"] = body.0["tools"].clone();
        }
        let url = format!("{}/chat/completions", self.url.as_str().trim_end_matches('/'));
        let mut request = reqwest::Client::builder().timeout(TIMEOUT).build()?.post(url).json(&payload);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response =
            request.send().await.map_err(reqwest::Error::without_url).context("cannot reach the live model")?;
        let (status, mut answer) =
            (response.status(), response.text().await.context("cannot read the live model's answer")?);
        if let Some(key) = self.key.as_ref().filter(|key| !key.is_empty()) {
            answer = answer.replace(key, "<key>");
        }
        ensure!(status.is_success(), "the live model answered {status}: {}", text::one_line(&answer, 300));
        let mut completion: Value = serde_json::from_str(&answer).context("the live model's answer is not JSON")?;
        completion.pointer_mut("/choices/0/message").map(Value::take).context("the live model's answer has no message")
    }
}
