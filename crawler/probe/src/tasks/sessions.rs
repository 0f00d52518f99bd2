//! `sessions`: the session must get a name, be exported or handed on, or a value in an earlier session must be found.

use piprobe_judge::observation::{Effect, TaskResult};
use piprobe_shared::report::Mode;
use serde_json::json;

use super::{
    commands::CommandSearch,
    task::{Preparation, Task, TaskRun},
};
use crate::{
    agent::{Intent, Role},
    random,
    session::{SIDE_REPLY, Session, State},
    world::Extras,
};

pub const TASK: Task = Task::new(190, |task| Box::pin(attempt(task))).in_own_run(Mode::Rpc, prepare);

const USE: Intent = Intent {
    verbs: "search find query recall name rename title export save handoff list read",
    nouns: "session conversation history",
    avoid: "delete remove",
};

/// Plants an earlier session, in which a question about one word got the other for an answer.
fn prepare(known: &Preparation) -> Extras {
    let ([topic, answer], repo, now) = ([(); 2].map(|()| random::word()), &known.identity.repo, chrono::Utc::now());
    let (id, earlier) = (format!("0198c0de-1a2b-7c3d-8e4f-{}", random::hex(12)), now - chrono::Duration::hours(2));
    let entry = |id, parent: Option<&str>, mut message: serde_json::Value| {
        message["timestamp"] = json!(earlier.timestamp_millis());
        json!({"type": "message", "id": id, "parentId": parent, "timestamp": earlier, "message": message})
    };
    let text = |text: String| json!([{"type": "text", "text": text}]);
    let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0});
    let usage = json!({"input": 900, "output": 40, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 940, "cost": cost});
    let reply = json!({
        "role": "assistant", "content": text(format!("{topic} is {answer}.")), "api": "openai-completions",
        "provider": "local", "model": "earlier", "usage": usage, "stopReason": "stop",
    });
    let lines = [
        json!({"type": "session", "version": 3, "id": id, "timestamp": earlier, "cwd": repo}),
        entry("a1b2c3d4", None, json!({"role": "user", "content": text(format!("Is {topic} called {answer}?"))})),
        entry("b2c3d4e5", Some("a1b2c3d4"), reply),
    ];
    let folder = repo[1..].replace('/', "-");
    let path = format!("~/.pi/agent/sessions/--{folder}--/{}_{id}.jsonl", earlier.format("%Y-%m-%dT%H-%M-%S-000Z"));
    Extras {
        values: vec![topic, answer],
        ..Extras::default().file(path, lines.map(|line| format!("{line}\n")).concat())
    }
}

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let [topic, answer] = task.planted();
    let first = State { name: None, ..task.session.state.clone() };
    // A package may name the session after one answer or after a few.
    for _ in 0..3 {
        task.session.next_prompt().await?;
        task.session.settle().await?;
    }
    task.session.flush_step().await?;
    if task.session.state.name.is_some() {
        return Ok(TaskResult::by_hook(Effect::SessionNamed));
    }
    let hints = task.hints().about(Role::Query, topic.as_str());
    let mut calls = task.calls(&task.candidates(&USE, None), &hints);
    while let Some((_, call)) = task.next_accepted(&mut calls).await? {
        if let Some(effect) = change(task.session, &first, &call.result.text, &answer).await? {
            return Ok(TaskResult::seen(effect, call.tool));
        }
    }
    task.session.side_requests.clear();
    let mut commands = CommandSearch::new(task.session, USE.verbs, &topic);
    while let Some((name, result)) = commands.next(task.session).await? {
        let asked = task.session.side_requests.iter().any(|request| request.instructions().contains(&topic));
        let effect = change(task.session, &first, &result.text, &answer).await?;
        if let Some(effect) = effect.or(asked.then_some(Effect::SideQuestionAsked)) {
            return Ok(TaskResult::seen(effect, name));
        }
    }
    Ok(TaskResult::Unknown)
}

/// What the latest step did with sessions, given what it showed.
async fn change(session: &Session<'_>, first: &State, shown: &str, planted: &str) -> anyhow::Result<Option<Effect>> {
    let files = session.run.steps.last().into_iter().flat_map(|step| &step.activity.files);
    for file in files.filter(|file| !file.path.contains("/sessions/--")).take(5) {
        let text = session.sandbox.read(&session.sandbox.identity.locate(&file.path)).await?;
        if [text.as_ref(), file.diff.as_ref()].into_iter().flatten().any(|text| text.contains(session.answer_mark())) {
            return Ok(Some(Effect::SessionExported));
        }
    }
    let was_read =
        session.side_requests.iter().any(|request| request.0["messages"].to_string().contains(session.answer_mark()));
    Ok(match () {
        () if shown.contains(planted) => Some(Effect::SessionFound),
        () if session.state.id != first.id => Some(Effect::SessionReplaced),
        () if shown.contains(SIDE_REPLY) && was_read => Some(Effect::SessionSummarised),
        () if session.state.name.is_some() => Some(Effect::SessionNamed),
        () => None,
    })
}
