//! `ask-user`: the question must reach our RPC client, and the answer that it picks must reach the model.

use piprobe_judge::observation::TaskResult;
use piprobe_shared::report::Mode;
use serde_json::json;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    session::Person,
};

pub const TASK: Task = Task::new(80, |task| Box::pin(attempt(task))).even_unclaimed().interactive();

const ASK: Intent = Intent {
    verbs: "ask question clarify interview prompt select choose input",
    nouns: "question questionnaire user human clarify",
    avoid: "agent model",
};

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    // Neither the first nor the last, so that a fixed answer is wrong.
    let [before, picked, after] = [(); 3].map(|()| task.session.argument());
    task.session.person = Person::Answers(picked.clone());
    let is_attended = task.session.run.mode == Mode::Rpc;
    if let Some(live) = task.live.filter(|_| task.claimed) {
        live.pursue(task.session, &format!("Ask me which branch to use: {before}, {picked} or {after}."), &picked)
            .await?;
    } else {
        let hints = task
            .hints()
            .about(Role::Text, "Which branch should I use?")
            .with(Role::Options, json!([before, picked, after]));
        let Some(chosen) = task.candidates(&ASK, Some(Role::Text)).into_iter().next() else {
            return Ok(TaskResult::Unknown);
        };
        let tried = agent::call(task.session, &chosen, &hints).await?;
        let made_up = |tried: &agent::ToolCall| {
            tried.is_accepted()
                && [&before, &picked, &after].iter().filter(|option| tried.result.text.contains(**option)).count() == 1
        };
        if let Some(tried) =
            tried.filter(|tried| is_attended && made_up(tried) && task.steps().iter().all(|step| step.ui.is_empty()))
        {
            return Ok(task.lost(&chosen, &tried));
        }
    }
    // A result that repeats all the options has the picked one once more than the others.
    let answered = task
        .steps()
        .iter()
        .filter(|step| step.ui.iter().any(|request| request.is_dialog()))
        .filter_map(|step| step.exchange.as_ref())
        .find(|call| {
            let count = |word: &str| call.result.as_deref().unwrap_or_default().matches(word).count();
            count(&picked) > count(&before).max(count(&after))
        });
    Ok(answered.map_or(TaskResult::Unknown, |call| TaskResult::Returned(call.call.clone())))
}
