//! `ask-user`: the question must reach our RPC client, and the answer that it picks must reach the model.

use piprobe_judge::observation::Proof;
use piprobe_shared::report::Mode;
use serde_json::json;

use super::Task;
use crate::{
    agent::{self, Intent, Role},
    session::Person,
};

const ASK: Intent = Intent {
    verbs: "ask question clarify interview prompt select choose input",
    nouns: "question questionnaire user human clarify",
    avoid: "supervisor agent model",
};

pub async fn attempt(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    // Neither the first nor the last, so that a fixed answer is wrong.
    let [before, picked, after] = [(); 3].map(|()| task.session.argument());
    task.session.person = Person::Answers(picked.clone());
    let is_attended = task.session.run.mode == Mode::Rpc;
    if let Some(live) = task.live.filter(|_| task.claimed) {
        live.pursue(task.session, &format!("Ask me which branch to use: {before}, {picked} or {after}."), &picked)
            .await?;
    } else {
        let brief = task
            .brief()
            .about(Role::Text, "Which branch should I use?")
            .with(Role::Options, json!([before, picked, after]));
        let Some(chosen) = task.moves(&ASK, Some(Role::Text)).into_iter().next() else {
            return Ok(Proof::Inconclusive);
        };
        let tried = agent::make(task.session, &chosen, &brief).await?;
        let made_up = |tried: &agent::Tried| {
            tried.is_accepted()
                && [&before, &picked, &after].iter().filter(|option| tried.outcome.text.contains(**option)).count() == 1
        };
        if let Some(tried) =
            tried.filter(|tried| is_attended && made_up(tried) && task.steps().iter().all(|step| step.ui.is_empty()))
        {
            return Ok(task.refute(&chosen, &tried));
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
    Ok(answered.map_or(Proof::Inconclusive, |call| Proof::Shown(call.call.clone())))
}
