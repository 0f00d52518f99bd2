//! A real model behind an OpenAI-compatible URL, in the place of the script. Its key never enters the sandbox.

use std::time::Duration;

use anyhow::{Context, ensure};
use piprobe_shared::text;
use serde_json::{Value, json};
use url::Url;

use crate::gateway::model::Body;

const TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone)]
pub struct LiveModel {
    /// Such as `https://api.example.com/v1`.
    pub url: Url,
    pub model: String,
    pub key: Option<String>,
    /// For one probe.
    pub max_requests: u32,
}

impl LiveModel {
    /// Sends the conversation with a request from the user added, and returns the assistant's message.
    pub(crate) async fn complete(&self, body: &Body, messages: Vec<Value>) -> anyhow::Result<Value> {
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
