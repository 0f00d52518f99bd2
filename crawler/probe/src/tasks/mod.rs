//! What the model and our RPC client do with a package. A task looks for a fresh random value to make a round trip,
//! or for the very effect that its use case is about. Pi alone must give neither.
//!
//! Each task is a file, and [`find`] is the registry of them.

mod ask_user;
mod background;
mod checkpoints;
mod code;
mod commands;
mod context;
mod files;
mod guard;
mod integrations;
mod interface;
mod mcp;
mod media;
mod memory;
mod messaging;
mod planning;
mod provider;
mod sessions;
mod settings;
mod subagents;
mod task;
mod task_list;
mod usage;
mod web;
mod work;
mod workflows;

use piprobe_shared::UseCase;
use strum::VariantArray;
pub use task::Preparation;
use task::Task;
pub use work::{History, Work, attempt, ordinary_work, perform, work_on_screen};

/// The task that the model is set for a use case.
pub fn find(use_case: UseCase) -> Option<&'static Task> {
    use UseCase::*;
    Some(match use_case {
        WebSearch => &web::SEARCH_TASK,
        WebFetch => &web::FETCH_TASK,
        Subagents => &subagents::TASK,
        Mcp => &mcp::TASK,
        TaskList => &task_list::TASK,
        CommandGuard => &guard::TASK,
        Memory => &memory::TASK,
        CodeIntelligence => &code::TASK,
        BackgroundTasks => &background::TASK,
        AskUser => &ask_user::TASK,
        Planning => &planning::TASK,
        Checkpoints => &checkpoints::TASK,
        ModelProvider => &provider::TASK,
        Context => &context::TASK,
        Workflows => &workflows::TASK,
        CodeReview => &workflows::REVIEW_TASK,
        Browser => &web::BROWSER_TASK,
        Messaging => &messaging::TASK,
        Usage => &usage::TASK,
        Sessions => &sessions::TASK,
        ModelSettings => &settings::MODEL_TASK,
        Config => &settings::CONFIG_TASK,
        Interface => &interface::TASK,
        Media => &media::TASK,
        Integrations => &integrations::TASK,
        Remote => &integrations::REMOTE_TASK,
        FileTools => &files::TASK,
        // Judged from what Pi loads.
        Skills | Themes | Library => return None,
    })
}

/// Every task, in the order in which they are set.
pub fn all() -> Vec<(UseCase, &'static Task)> {
    let mut tasks: Vec<_> = UseCase::VARIANTS.iter().filter_map(|id| Some((*id, find(*id)?))).collect();
    tasks.sort_by_key(|(_, task)| task.order);
    tasks
}
