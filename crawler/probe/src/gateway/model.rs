//! The model's endpoint, which speaks OpenAI's chat completions. The running session chooses each answer.

use std::sync::Mutex;

use hyper::StatusCode;
use piprobe_shared::text;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{
    http::{Request, Response, Server, respond},
    random,
};

/// Where our MCP server gets the value that it hands out.
pub const VALUE_PATH: &str = "/v1/value";

/// A figure that a screen is unlikely to show by chance.
const OUTPUT_TOKENS: u64 = 137;
/// Fields and headers kept of one request.
const MAX_SETTINGS: usize = 60;

/// A request that waits for its answer.
pub struct Call {
    pub body: Body,
    pub bytes: usize,
    /// The fields beside the messages and tools, and the headers.
    pub settings: Map<String, Value>,
    reply: oneshot::Sender<Reply>,
}

/// An assistant's message: `content`, `tool_calls` or both.
pub struct Reply(pub Value);

impl Reply {
    pub fn text(text: &str) -> Self {
        Self(json!({"content": text}))
    }

    pub fn tool_call(id: &str, name: &str, arguments: &Value) -> Self {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        Self(json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}))
    }
}

impl Call {
    /// The input and output tokens that the answer reports.
    pub fn usage(&self) -> [u64; 2] {
        [self.bytes as u64 / 4, OUTPUT_TOKENS]
    }

    /// Answers, and returns the request.
    pub fn answer(self, reply: Reply) -> Body {
        let _ = self.reply.send(reply);
        self.body
    }
}

/// A chat completions request.
#[derive(Default, Clone)]
pub struct Body(pub Value);

impl Body {
    pub fn messages(&self) -> &[Value] {
        self.0["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Each with `name`, `description` and `parameters`.
    pub fn tools(&self) -> impl Iterator<Item = &Value> {
        self.0["tools"].as_array().into_iter().flatten().map(|tool| &tool["function"])
    }

    /// The text of the messages with one of these roles.
    pub fn text_of(&self, roles: &[&str]) -> String {
        let chosen = self.messages().iter().filter(|message| roles.iter().any(|role| message["role"] == *role));
        chosen.map(content).collect::<Vec<_>>().join("\n")
    }

    /// The text that Pi and the package sent the model, without the model's own messages and its tools' results.
    pub fn instructions(&self) -> String {
        self.text_of(&["system", "developer", "user"])
    }

    /// The text of the last message that is the user's.
    pub fn last_prompt(&self) -> String {
        self.messages().iter().rfind(|message| message["role"] == "user").map(content).unwrap_or_default()
    }

    pub fn has_image(&self) -> bool {
        let mut parts = self.messages().iter().filter_map(|message| message["content"].as_array()).flatten();
        parts.any(|part| part["type"] == "image_url")
    }

    pub fn result_of(&self, call_id: &str) -> Option<String> {
        self.messages().iter().rfind(|message| message["tool_call_id"] == call_id).map(content)
    }
}

/// A message's content is a string or a list of parts.
fn content(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}

#[derive(Default)]
pub struct Model {
    session: Mutex<Option<mpsc::Sender<Call>>>,
    value: Mutex<String>,
}

impl Model {
    /// Sends all calls from now on to the receiver.
    pub fn attach(&self) -> mpsc::Receiver<Call> {
        let (sender, calls) = mpsc::channel(1);
        *self.session.lock().expect("nothing panics while holding it") = Some(sender);
        calls
    }

    /// Draws a new value to serve at [`VALUE_PATH`].
    pub fn draw_value(&self) -> String {
        let value = random::word();
        value.clone_into(&mut self.value.lock().expect("nothing panics while holding it"));
        value
    }

    async fn complete(&self, request: &Request) -> Option<Response> {
        let body = Body(serde_json::from_slice(request.body()).ok()?);
        let (streamed, model) = (body.0["stream"] == true, body.0["model"].clone());
        let session = self.session.lock().expect("nothing panics while holding it").clone()?;
        let (reply, answer) = oneshot::channel();
        let fields = body.0.as_object()?.iter().filter(|(name, _)| !["messages", "tools"].contains(&name.as_str()));
        let headers = request.headers().iter().filter(|(name, _)| !["host", "content-length"].contains(&name.as_str()));
        let settings = (fields.map(|(name, value)| (name.clone(), value.to_string())))
            .chain(headers.map(|(name, value)| (format!("{name} header"), format!("{value:?}"))))
            .map(|(name, value)| (text::one_line(&name, 80), text::clip(&value, 200).into()));
        let call = Call { settings: settings.take(MAX_SETTINGS).collect(), body, bytes: request.body().len(), reply };
        let [input, output] = call.usage();
        session.send(call).await.ok()?;
        let Reply(mut message) = answer.await.ok()?;

        message["role"] = json!("assistant");
        let reason =
            if message["tool_calls"].as_array().is_some_and(|calls| !calls.is_empty()) { "tool_calls" } else { "stop" };
        let completion = json!({
            "id": format!("chatcmpl-{}", random::hex(12)),
            "model": model,
            "choices": [{"index": 0, if streamed { "delta" } else { "message" }: message, "finish_reason": reason}],
            "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output},
        });
        Some(match streamed {
            true => respond(StatusCode::OK, "text/event-stream", format!("data: {completion}\n\ndata: [DONE]\n\n")),
            false => respond(StatusCode::OK, "application/json", completion.to_string()),
        })
    }
}

impl Server for Model {
    async fn answer(&self, request: Request) -> Response {
        let response = match request.uri().path() {
            VALUE_PATH => Some(respond(
                StatusCode::OK,
                "text/plain",
                self.value.lock().expect("nothing panics while holding it").clone(),
            )),
            path if path.ends_with("/chat/completions") => self.complete(&request).await,
            _ => None,
        };
        response.unwrap_or_else(|| {
            respond(StatusCode::NOT_FOUND, "application/json", r#"{"error":{"message":"Not found"}}"#)
        })
    }
}
