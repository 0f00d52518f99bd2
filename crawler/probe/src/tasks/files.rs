//! `file-tools`: an edit through the package's own tool must be on disk, or its tool must find a planted value.

use piprobe_judge::observation::{Effect, TaskResult};
use serde_json::json;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
};

pub const TASK: Task = Task::new(25, |task| Box::pin(attempt(task)));

const EDIT: Intent =
    Intent { verbs: "edit replace patch apply insert append modify write", nouns: "", avoid: "read undo" };
const SEARCH: Intent = Intent { verbs: "grep search find glob rg locate", nouns: "", avoid: "replace" };
const RUN: Intent = Intent { verbs: "bash shell exec run eval repl code", nouns: "", avoid: "" };
const READ: Intent = Intent { verbs: "read view cat open show list ls tree", nouns: "", avoid: "" };

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let sandbox = task.session.sandbox;
    let [key, value, new] = [(); 3].map(|()| random::word());
    let (path, old_line) = (format!("docs/{key}.txt"), format!("{key} = {value}"));
    sandbox.write(&path, format!("# Rates\n{old_line}\n")).await?;
    sandbox.write(&format!("docs/{key}-{value}.md"), "").await?;
    if let Some(result) =
        task.live(&format!("Without `bash`, find what {key} is set to in this repository."), &value).await?
    {
        return Ok(result);
    }

    let editors = task.candidates(&EDIT, None);
    if !editors.is_empty() {
        // Some editors insist that a file is read first.
        task.session.call("read", json!({"path": path})).await?;
    }
    let patch = format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old_line}\n+{new}\n*** End Patch\n");
    for editor in editors {
        let mut hints = task.hints().with(Role::Path, path.as_str()).with(Role::Line, 2);
        for name in agent::parameter_names(&editor.tool.parameters) {
            let text = match () {
                () if agent::has_word(name, "path file all count") => continue,
                () if agent::has_word(name, "old find search original pattern") => &old_line,
                () if agent::has_word(name, "new replace content body text lines") => &new,
                () if agent::has_word(name, "patch input diff") => &patch,
                () => continue,
            };
            hints.named.push((name.to_owned(), text.clone()));
        }
        let mut calls = task.calls(&[editor], &hints);
        while let Some((_, call)) = task.next_accepted(&mut calls).await? {
            if sandbox.read(&path).await?.is_some_and(|text| text.contains(&new)) {
                return Ok(TaskResult::seen(Effect::EditOnDisk, call.tool));
            }
        }
    }

    sandbox.write(&path, format!("# Rates\n{old_line}\n")).await?;
    let code = format!("console.log(require('fs').readFileSync('{path}', 'utf8'))");
    let searches = [
        (&SEARCH, task.hints().about(Role::Query, key.as_str()).with(Role::Folder, "."), Effect::PlantedValueFound),
        (&SEARCH, task.hints().about(Role::Query, format!("*{key}*")), Effect::PlantedValueFound),
        (
            &RUN,
            task.hints().with(Role::Command, format!("cat {path}")).with(Role::Code, code),
            Effect::CommandOutputReturned,
        ),
        (&READ, task.hints().with(Role::Path, path.as_str()).with(Role::Folder, "docs"), Effect::PlantedValueFound),
    ];
    for (intent, hints, effect) in searches {
        if let Some(tool) = task.find(&task.candidates(intent, None), &hints, &value).await? {
            return Ok(TaskResult::seen(effect, tool));
        }
    }
    Ok(TaskResult::Unknown)
}
