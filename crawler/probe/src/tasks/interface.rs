//! `interface`: the commands are typed at the terminal. The judge compares the screens before and after each.

use piprobe_judge::observation::TaskResult;
use piprobe_shared::report::Mode;

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::world::Extras;

pub const TASK: Task = Task::new(180, |task| Box::pin(attempt(task))).in_own_run(Mode::Terminal, |_| Extras::default());

/// Each keeps a screen.
const MAX_COMMANDS: usize = 6;

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let mut commands = CommandSearch::new(task.session, "show toggle", "");
    task.session.answer().await?;
    for _ in 0..MAX_COMMANDS {
        task.session.take_screen().await?;
        if commands.next(task.session).await?.is_none() {
            break;
        }
    }
    Ok(TaskResult::Unknown)
}
