//! What the model and our RPC client do with a package. A task passes only when a fresh random value makes a round
//! trip that a working package alone could give it.
//!
//! Each task is a file, and [`find`] is the registry of them.

mod ask_user;
mod background;
mod checkpoints;
mod code;
mod guard;
mod mcp;
mod memory;
mod planning;
mod subagents;
mod task;
mod task_list;
mod web;
mod work;

use piprobe_shared::UseCase;
use strum::VariantArray;
use task::Task;
pub use work::{History, Work, attempt, ordinary_work, perform};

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
        // Judged from what Pi loads.
        ModelProvider | Skills | Themes => return None,
        Context | Workflows | CodeReview | Browser | Remote | Messaging | Usage | Sessions | ModelSettings
        | Interface | Media | Integrations | FileTools | Config | Library => return None,
    })
}

/// Every task, in the order in which they are set.
pub fn all() -> Vec<(UseCase, &'static Task)> {
    let mut tasks: Vec<_> = UseCase::VARIANTS.iter().filter_map(|id| Some((*id, find(*id)?))).collect();
    tasks.sort_by_key(|(_, task)| task.order);
    tasks
}
