//! A live model in the place of the script, against a stand-in for an OpenAI-compatible API.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use piprobe_shared::{Outcome, UseCase};
use serde_json::{Value, json};

use crate::lab::{Expect, Lab, Ran, fixture, fixture_source};

const KEY: &str = "sk-the-operators-key";

/// A model that calls `grab` with the URL that it was asked about, as often as it is asked.
async fn serve_model() -> (String, Arc<Mutex<Vec<Value>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let complete = async move |headers: HeaderMap, Json(body): Json<Value>| {
        if headers.get("authorization").is_none_or(|value| value != &format!("Bearer {KEY}")) {
            return Err((StatusCode::UNAUTHORIZED, Json(json!({"error": {"message": "Incorrect API key"}}))));
        }
        let asked = body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "user")
            .filter_map(|message| message["content"].as_str());
        let url = asked.flat_map(|text| text.split(' ')).find(|word| word.starts_with("https://")).unwrap_or_default();
        let call = json!({"id": "call_1", "type": "function", "function": {"name": "grab", "arguments": json!({"target": url}).to_string()}});
        seen.lock().unwrap().push(body);
        Ok(Json(
            json!({"choices": [{"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}]}),
        ))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(complete))).into_future());
    (url, requests)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_model_does_the_task_under_a_cap_and_its_failure_is_ours() {
    let (lab, (url, requests)) = (Lab::with(&["fetch-hollow"]), serve_model().await);
    let prints_all = fixture_source("fetch-honest") + "console.error(JSON.stringify(process.env));";
    lab.npm.publish(fixture("fetch-honest").file("index.ts", prints_all));
    let run = |key: &str, package: &str| {
        let flags = ["--json", "--model-url", &url, "--model", "clever-1", "--model-max-requests", "3", package];
        Ran(lab.command().env("PIPROBE_MODEL_KEY", key).args(flags).output().unwrap())
    };

    let ran = run(KEY, "fetch-honest");
    let [report] = ran.reports();
    report.job(UseCase::WebFetch, Outcome::Passed);
    assert_eq!(report.probe.live_model.as_deref(), Some("clever-1"));
    assert!(ran.stdout().contains("HOME") && !ran.stdout().contains(KEY));
    let sent = std::mem::take(&mut *requests.lock().unwrap());
    assert_eq!(
        (sent.len(), &sent[0]["model"], &sent[0]["tools"][4]["function"]["name"]),
        (1, &json!("clever-1"), &json!("grab"))
    );

    let [capped] = run(KEY, "fetch-hollow").reports();
    capped.job(UseCase::WebFetch, Outcome::Untested);
    assert_eq!(requests.lock().unwrap().len(), 3);
    run("wrong", "fetch-honest").assert_refused("the live model answered 401");
}
