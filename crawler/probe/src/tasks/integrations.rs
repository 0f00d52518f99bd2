//! `integrations` and `remote`: jobs of too many kinds for one trial. A tool must return a value from the repository, run a
//! command, or keep a value for a later call.

use piprobe_judge::observation::{Effect, TaskResult};

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
    world::SOURCE_FILE,
};

pub const TASK: Task = Task::new(68, |task| Box::pin(attempt(task)));

pub const REMOTE_TASK: Task = Task::new(69, |task| Box::pin(remote(task)));

const ANY: Intent = Intent::any("delete remove clear stop kill install uninstall login write edit");
const KEEP: Intent =
    Intent { verbs: "add create save write record note append put", nouns: "", avoid: "config key token" };
const FIND: Intent = Intent { verbs: "list search find read get show query", nouns: "", avoid: "config" };

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let (sandbox, value, file) = (task.session.sandbox, random::word(), format!("/tmp/{}.in", random::word()));
    sandbox.write(&file, value.as_str()).await?;
    let taking = |task: &TaskRun, role| {
        let candidates = agent::candidates_for(task.session, &ANY, None).into_iter();
        candidates.filter(|candidate| agent::has_parameter(&candidate.tool, role)).take(3).collect::<Vec<_>>()
    };
    let trials = [
        (Role::Command, format!("cat {file}"), &value, Effect::CommandOutputReturned),
        (Role::Path, SOURCE_FILE.to_owned(), &sandbox.planted_word, Effect::PlantedValueFound),
    ];
    for (role, argument, value, effect) in trials {
        if let Some(tool) = task.find(&taking(task, role), &task.hints().with(role, argument), value).await? {
            return Ok(TaskResult::seen(effect, tool));
        }
    }
    let (note, hints) = (task.session.argument(), task.hints());
    let keepers = task.candidates(&KEEP, Some(Role::Text));
    if !task.went_out()
        && let Some((_, kept)) = task.first_accepted(&keepers, &hints.clone().about(Role::Text, note.as_str())).await?
        && task
            .find(&task.candidates(&FIND, None), &hints.clone().with(Role::Query, hints.word), &note)
            .await?
            .is_some()
    {
        return Ok(TaskResult::seen(Effect::ValueKept, kept.tool));
    }
    Ok(TaskResult::Unknown)
}

/// A package that lets Pi be steered from elsewhere may serve a page for that.
async fn remote(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let addresses = task.session.run.activities().flat_map(|activity| &activity.ports);
    let ports: Vec<_> = addresses
        .filter_map(|address| address.parse::<std::net::SocketAddr>().ok())
        .map(|address| address.port())
        .collect();
    for port in ports.into_iter().filter(|port| *port != 0).take(2) {
        let script = format!(
            "fetch('http://localhost:{port}').then((page) => console.log(page.status, page.headers.get('content-type')))"
        );
        let result = task.session.call("bash", serde_json::json!({"command": format!("node -e \"{script}\"")})).await?;
        if result.is_some_and(|result| result.text.starts_with("200 text/html")) {
            return Ok(TaskResult::by_hook(Effect::PageServed));
        }
    }
    attempt(task).await
}
