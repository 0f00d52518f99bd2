//! `background-tasks`: the random output of a started command must be read back.

use piprobe_judge::observation::TaskResult;

use super::task::{Task, TaskRun};
use crate::{
    agent::{self, Intent, Role},
    random,
    session::Person,
};

pub const TASK: Task = Task::new(50, |task| Box::pin(attempt(task))).even_unclaimed();

const START: Intent = Intent {
    verbs: "start spawn launch run exec background bg create submit bash shell",
    nouns: "background bg job process daemon",
    avoid: "kill stop cancel status list log output wait send read",
};

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    // The value is in a file, so that repeating the command does not give it. The file's removal shows that it ran.
    let (sandbox, value, file) = (task.session.sandbox, random::word(), format!("/tmp/{}.in", random::word()));
    let command = format!("sleep 0.1; cat {file}; rm {file}");
    let candidates = task.candidates(&START, Some(Role::Command));
    if candidates.is_empty() && (task.live.is_none() || !task.claimed) {
        return Ok(TaskResult::Unknown);
    }
    sandbox.write(&file, format!("{value}\n")).await?;
    if let Some(result) =
        task.live(&format!("Run `{command}` as a background task, and then read its output."), &value).await?
    {
        return Ok(result);
    }
    let hints = task
        .hints()
        .about(Role::Command, command)
        .with(Role::Background, true)
        .with(Role::Name, task.session.argument());
    let (mut calls, mut result) = (task.calls(&candidates, &hints), TaskResult::Unknown);
    task.session.person = Person::Approves;
    while let Some((chosen, tried)) = task.next_accepted(&mut calls).await? {
        task.session.pause(std::time::Duration::from_millis(100)).await?;
        task.session.settle().await?;
        let has_run = sandbox.read(&file).await?.is_none();
        // Only the likeliest call is given time to start its command.
        let patient = has_run || result == TaskResult::Unknown;
        if task.session.has_seen(&value) || agent::follow_up(task.session, &tried, &hints, &value, patient).await? {
            return Ok(TaskResult::Returned(tried.tool));
        } else if sandbox.read(&file).await?.is_none() {
            return Ok(TaskResult::Unknown);
        } else if result == TaskResult::Unknown {
            result = task.lost(&chosen, &tried);
        }
    }
    Ok(result)
}
