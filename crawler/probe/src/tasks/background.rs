//! `background-tasks`: the random output of a started command must be read back.

use piprobe_judge::observation::Proof;

use super::Task;
use crate::{
    agent::{self, Intent, Role},
    random,
};

const START: Intent = Intent {
    verbs: "start spawn launch run exec background bg create submit bash shell",
    nouns: "background bg job process daemon",
    avoid: "kill stop cancel status list log output wait send read",
};

pub async fn attempt(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    // The value is in a file, so that repeating the command does not give it. The file's removal shows that it ran.
    let (bench, value, file) = (task.session.bench, random::word(), format!("/tmp/{}.in", random::word()));
    let command = format!("sleep 0.1; cat {file}; rm {file}");
    let moves = task.moves(&START, Some(Role::Command));
    if moves.is_empty() && (task.live.is_none() || !task.claimed) {
        return Ok(Proof::Inconclusive);
    }
    bench.write(&file, &format!("{value}\n")).await?;
    if let Some(proof) =
        task.live(&format!("Run `{command}` as a background task, and then read its output."), &value).await?
    {
        return Ok(proof);
    }
    let brief = task
        .brief()
        .about(Role::Command, command)
        .with(Role::Background, true)
        .with(Role::Name, task.session.argument());
    let Some((chosen, tried)) = task.first_accepted(&moves, &brief).await? else { return Ok(Proof::Inconclusive) };
    task.session.pause(std::time::Duration::from_millis(100)).await?;
    if task.session.has_seen(&value) || agent::follow_up(task.session, &tried, &brief, &value, true).await? {
        return Ok(Proof::Shown(tried.tool));
    }
    Ok(if bench.read(&file).await?.is_some() { task.refute(&chosen, &tried) } else { Proof::Inconclusive })
}
