//! `model-settings` and `config`: after a tool or command, Pi's next request or its own settings must be different.

use piprobe_judge::{
    observation::{Effect, FileEvent, TaskResult},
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
        let is_pis = |file: &FileEvent| match PathKind::of(&file.path, file.change) {
            PathKind::Settings => {
                !file.path.ends_with("/settings.json") || !adds_only_own_keys(file.diff.as_deref().unwrap_or_default())
            }
            kind => kind == PathKind::PiResource,
        };
        if files.any(is_pis) {
            return Ok(TaskResult::seen(Effect::SettingsChanged, name));
        } else if task.session.next_prompt().await? && offered(task.session) != before {
            return Ok(TaskResult::seen(Effect::ToolsChanged, name));
        }
    }
    Ok(TaskResult::Unknown)
}

/// Many packages keep their own configuration in Pi's settings file, and that changes nothing about Pi.
fn adds_only_own_keys(diff: &str) -> bool {
    const PIS_KEYS: &str = "packages extensions skills prompts themes theme defaultProvider defaultModel \
        defaultThinkingLevel defaultTools enabledModels compaction retry";
    let lines = |sign| diff.lines().filter_map(move |line| Some(line.strip_prefix(sign)?.trim().trim_end_matches(',')));
    let added = lines('+').filter(|line| !lines('-').any(|old| old == *line));
    let mut keys = added.filter_map(|line| line.split_once("\":")?.0.rsplit('"').next()).peekable();
    keys.peek().is_some() && keys.all(|key| !PIS_KEYS.split(' ').any(|known| known == key))
}

#[test]
fn a_packages_own_key_is_not_one_of_pis_settings() {
    assert!(adds_only_own_keys("@@ -0,0 +1,3 @@\n+{\n+  \"acmeProfile\": \"work\"\n+}\n"));
    assert!(adds_only_own_keys("-  \"theme\": \"dark\"\n+  \"theme\": \"dark\",\n+  \"acme\": 1\n"));
    assert!(!adds_only_own_keys("-  \"theme\": \"dark\"\n+  \"theme\": \"light\"\n"));
    assert!(!adds_only_own_keys("     \"npm:a\",\n+    \"npm:b\"\n"));
}
