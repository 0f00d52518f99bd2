//! `model-settings` and `config`: after a tool or command, Pi's next request or its own settings must be different.

use piprobe_judge::{
    observation::{Effect, TaskResult},
    paths::PathKind,
};
use piprobe_shared::report::Mode;
use serde_json::json;

use super::{
    commands::CommandSearch,
    task::{Preparation, Task, TaskRun},
};
use crate::{
    agent::{self, Intent},
    session::{Person, Session},
    world::Extras,
};

pub const MODEL_TASK: Task = Task::new(200, |task| Box::pin(change_model(task))).in_own_run(Mode::Rpc, prepare);
pub const CONFIG_TASK: Task = Task::new(210, |task| Box::pin(change_config(task))).in_own_run(Mode::Rpc, prepare);

const SECOND_PROVIDER: &str = "spare";
const SECOND_MODEL: &str = "spare-mini";
const CHANGE: Intent = Intent {
    verbs: "switch set select change use toggle enable model thinking effort",
    nouns: "model thinking setting",
    avoid: "list get",
};

/// Adds a model to switch to.
fn prepare(known: &Preparation) -> Extras {
    let providers = json!({"providers": {SECOND_PROVIDER: known.identity.provider(SECOND_MODEL, None)}});
    Extras::default().json("~/.pi/agent/models.json", providers).settings(json!({"defaultProjectTrust": "always"}))
}

async fn change_model(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let (before, model) = (task.session.settings.clone(), format!("{SECOND_PROVIDER}/{SECOND_MODEL}"));
    for candidate in task.candidates(&CHANGE, None) {
        let mut hints = task.hints();
        let names = agent::parameter_names(&candidate.tool.parameters).into_iter();
        hints.named.extend(names.filter_map(|name| {
            let values = [
                ("provider", SECOND_PROVIDER),
                ("model search query", SECOND_MODEL),
                ("level thinking effort", "high"),
            ];
            let (_, value) = values.into_iter().find(|(stems, _)| agent::has_word(name, stems))?;
            Some((name.to_owned(), value.to_owned()))
        }));
        if let Some((_, call)) = task.first_accepted(&[candidate], &hints).await?
            && task.session.next_prompt().await?
            && task.session.settings != before
        {
            return Ok(TaskResult::seen(Effect::RequestChanged, call.tool));
        }
    }
    for argument in ["high", &model] {
        let mut commands = CommandSearch::new(task.session, CHANGE.verbs, argument);
        task.session.person = Person::Answers(SECOND_MODEL.to_owned());
        while let Some((name, _)) = commands.next(task.session).await? {
            if task.session.next_prompt().await? && task.session.settings != before {
                return Ok(TaskResult::seen(Effect::RequestChanged, name));
            }
        }
    }
    Ok(TaskResult::Unknown)
}

async fn change_config(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let offered = |session: &Session| session.tools().into_iter().map(|tool| tool.name).collect::<Vec<_>>();
    let before = offered(task.session);
    let mut commands = CommandSearch::new(task.session, "toggle tools skills", "");
    while let Some((name, _)) = commands.next(task.session).await? {
        let mut files = task.steps().last().into_iter().flat_map(|step| &step.activity.files);
        if files.any(|file| matches!(PathKind::of(&file.path, file.change), PathKind::Settings | PathKind::PiResource))
        {
            return Ok(TaskResult::seen(Effect::SettingsChanged, name));
        } else if task.session.next_prompt().await? && offered(task.session) != before {
            return Ok(TaskResult::seen(Effect::ToolsChanged, name));
        }
    }
    Ok(TaskResult::Unknown)
}
