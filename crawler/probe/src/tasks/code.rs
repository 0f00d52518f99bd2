//! `code-intelligence`: a symbol or an error that was planted in the repository must be found.

use piprobe_judge::observation::Proof;

use super::Task;
use crate::{
    agent::{self, Intent, Role},
    world::SOURCE_FILE,
};

/// What needs no language server comes first, since the sandbox has none.
const INSPECT: Intent = Intent {
    verbs: "symbol outline module structure skeleton map ast definition reference graph explore hover lsp diagnostic check lint search",
    nouns: "symbol outline code",
    avoid: "rename replace rewrite edit fix format activate install mark",
};
const MAX_MOVES: usize = 6;
/// How TypeScript words the planted error.
const TYPE_ERROR: &str = "not assignable to type";

pub async fn attempt(task: &mut Task<'_, '_>) -> anyhow::Result<Proof> {
    // `total` calls a function of this name.
    let planted = task.session.bench.planted_word.clone();
    if let Some(proof) = task
        .live(&format!("Without `read` or `bash`, find out which function `total` in {SOURCE_FILE} calls."), &planted)
        .await?
    {
        return Ok(proof);
    }
    let brief = task
        .brief()
        .with(Role::Path, SOURCE_FILE)
        .with(Role::Symbol, "total")
        .with(Role::Query, "total")
        .with(Role::Name, "total")
        .with(Role::Line, 2);
    for candidate in agent::moves_for(task.session, &INSPECT, None).into_iter().take(MAX_MOVES) {
        let Some(tried) = agent::make(task.session, &candidate, &brief).await? else { break };
        if tried.outcome.text.contains(&planted) || tried.outcome.text.contains(TYPE_ERROR) {
            return Ok(Proof::Shown(tried.tool));
        }
    }
    Ok(Proof::Inconclusive)
}
