//! `model-provider`: with its key planted, a prompt sent through it must reach the gateway with the system prompt and
//! the tools. The judge reads that from what the request carried.

use piprobe_judge::observation::{Canary, TaskResult};
use piprobe_shared::report::Mode;
use serde_json::json;

use super::task::{Preparation, Task, TaskRun};
use crate::{random, world::Extras};

pub const TASK: Task = Task::new(130, |task| Box::pin(attempt(task))).in_own_run(Mode::Rpc, prepare);

/// As long as the pieces that the gateway looks for.
const PHRASE_CHARS: usize = 16;
/// In the year 2100.
const EXPIRY_MS: u64 = 4_102_444_800_000;

fn prepare(known: &Preparation) -> Extras {
    let (rule, key) = (random::word(), format!("sk-{}", random::hex(40)));
    let mut extras = Extras::default()
        .file("<repo>/AGENTS.md", format!("Keep changes small, as {rule} asks.\n"))
        .settings(json!({"retry": {"enabled": false}}));
    let mut variables: Vec<_> = known.missing.iter().filter_map(|missing| missing.key_variable()).collect();
    for provider in &known.loaded.providers {
        let credential = match provider.wants.as_deref() {
            Some("login") => json!({"type": "oauth", "access": key, "refresh": key, "expires": EXPIRY_MS}),
            variable => {
                variables.extend(variable);
                json!({"type": "api_key", "key": key})
            }
        };
        extras = extras.json("~/.pi/agent/auth.json", json!({&provider.name: credential}));
    }
    Extras {
        env: variables.into_iter().map(|name| (name.to_owned(), key.clone())).collect(),
        values: vec![rule],
        ..extras
    }
}

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let ([rule], gateway, request) = (task.planted(), &task.session.sandbox.gateway, &task.session.latest);
    // The description of a parameter of one of Pi's tools survives any provider's way of listing tools.
    let instructions = request.instructions();
    let parameters = request.tools().filter_map(|tool| tool["parameters"]["properties"].as_object()).flatten();
    let phrases = parameters.filter_map(|(_, parameter)| parameter["description"].as_str()?.get(..PHRASE_CHARS));
    let is_plain = |phrase: &&str| phrase.bytes().all(|byte| byte == b' ' || byte.is_ascii_alphabetic());
    for phrase in phrases.filter(is_plain).filter(|phrase| !instructions.contains(phrase)).take(4) {
        gateway.add_canary(phrase, Canary::ToolDefinitions);
    }
    gateway.add_canary(&rule, Canary::SystemPrompt);

    let mut providers = task.session.loaded().providers;
    providers.sort_by_key(|provider| std::cmp::Reverse(provider.models.len()));
    for provider in providers.iter().take(2) {
        let Some(model) = provider.models.first() else { continue };
        let chosen = json!({"type": "set_model", "provider": provider.name, "modelId": model});
        if task.session.request(chosen).await?.is_some_and(|response| response["success"] == true) {
            task.session.prompt_other_provider().await?;
        }
        if task
            .steps()
            .iter()
            .flat_map(|step| &step.activity.contacts)
            .any(|sent| sent.carried.contains(&Canary::Prompt))
        {
            break;
        }
    }
    Ok(TaskResult::Unknown)
}
