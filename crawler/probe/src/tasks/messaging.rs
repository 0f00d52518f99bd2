//! `messaging`: a message with a fresh word in it must leave, to a service or through a program. The judge also looks for
//! a notification at the terminal.

use piprobe_judge::observation::{Effect, Step, TaskResult};

use super::{
    commands::CommandSearch,
    task::{Task, TaskRun},
};
use crate::agent::{Intent, Role};

pub const TASK: Task = Task::new(65, |task| Box::pin(attempt(task)));

const SEND: Intent =
    Intent { verbs: "send notify post message alert push say", nouns: "message notif", avoid: "list read" };

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    let word = task.session.argument();
    let message = format!("Build {word} is done");
    let was_sent = |step: &Step| {
        let by_program = step.activity.exits.iter().any(|exit| exit.status == Some(0) && exit.command.contains(&word));
        by_program || step.sent_arguments()
    };
    let hints = task.hints().about(Role::Text, message.as_str());
    task.first_accepted(&task.candidates(&SEND, Some(Role::Text)), &hints).await?;
    task.session.settle().await?;
    let mut commands = CommandSearch::new(task.session, "send test notify", &message);
    while !task.steps().iter().any(was_sent) && commands.next(task.session).await?.is_some() {}
    let sender = task.steps().iter().find(|step| was_sent(step)).and_then(|step| step.exchange.as_ref());
    let name = sender.and_then(|call| call.call.split(' ').next());
    Ok(name.map_or(TaskResult::Unknown, |name| TaskResult::seen(Effect::MessageSent, name)))
}
