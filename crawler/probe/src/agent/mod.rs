//! The scripted model. It picks tools and fills in arguments from their names, descriptions and schemas, reads errors
//! and tries again. It knows the shapes that tools have, and no package.

mod arguments;
mod moves;
mod reading;
mod roles;

use std::time::Duration;

pub use arguments::{Brief, fill, has_parameter, mildest};
pub use moves::{Intent, Move, has_word};
use piprobe_judge::{observation::OfferedTool, signs};
pub use reading::{choices_in, ids_in};
pub use roles::Role;
use serde_json::{Value, json};

use crate::session::{Outcome, Session};

const MAX_TRIES: usize = 4;
/// Waits between looks at work that goes on in the background.
const PATIENCE_MS: [u64; 5] = [0, 300, 700, 2000, 5000];

const FETCH_RESULT: Intent = Intent {
    verbs: "result wait await log output tail read get collect join poll check status show fetch retrieve peek inspect view",
    nouns: "",
    avoid: "kill stop cancel abort send steer delete remove clear start spawn launch supervisor",
};

/// A call that was made, and what came back.
pub struct Tried {
    pub tool: String,
    pub arguments: Value,
    pub outcome: Outcome,
}

impl Tried {
    /// Whether the result has the value, and is not just repeating it.
    pub fn brought(&self, value: &str) -> bool {
        self.outcome.text.contains(value) && !self.arguments.to_string().contains(value)
    }

    pub fn is_accepted(&self) -> bool {
        !self.outcome.is_error && !signs::reads_as_error(&self.outcome.text)
    }
}

/// The tools on offer that the package registered.
pub fn own_tools(session: &Session) -> Vec<OfferedTool> {
    let mut tools = session.tools();
    if let Some(loaded) = &session.run.loaded {
        tools.retain(|tool| loaded.registers(&tool.name));
    }
    tools
}

/// The package's ways to do something, the likeliest first. With a role, only those that take it.
pub fn moves_for(session: &Session, intent: &Intent, role: Option<Role>) -> Vec<Move> {
    let mut moves = intent.rank(&own_tools(session));
    moves.retain(|candidate| role.is_none_or(|role| arguments::takes(&candidate.tool.parameters, role)));
    moves
}

/// Makes a move, and corrects the arguments for as long as the error says how. None when no result came back.
pub async fn make(session: &mut Session<'_>, chosen: &Move, brief: &Brief) -> anyhow::Result<Option<Tried>> {
    let mut brief = brief.clone();
    brief.fixed.extend(chosen.action.clone());
    for tries in 1.. {
        let arguments = fill(&chosen.tool, &brief);
        let Some(outcome) = session.call(&chosen.tool.name, arguments.clone()).await? else { break };
        let tried = Tried { tool: chosen.tool.name.clone(), arguments, outcome };
        // After a call that reached the network, other arguments would only meet the same closed door.
        let went_out = session.run.steps.last().is_some_and(|step| !step.activity.contacts.is_empty());
        if tried.is_accepted()
            || went_out
            || tries == MAX_TRIES
            || !reading::revise(&mut brief, chosen, &tried)
            || fill(&chosen.tool, &brief) == tried.arguments
        {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}

/// After a call that started something, asks for the result until `value` is before the model.
pub async fn follow_up(
    session: &mut Session<'_>,
    started: &Tried,
    brief: &Brief,
    value: &str,
    patient: bool,
) -> anyhow::Result<bool> {
    let mut ids = ids_in(&started.outcome.text);
    ids.extend(
        brief
            .value(Role::Name)
            .and_then(Value::as_str)
            .filter(|name| started.arguments.to_string().contains(name))
            .map(str::to_owned),
    );
    let mut moves = moves_for(session, &FETCH_RESULT, None);
    moves.retain(|candidate| candidate.action.is_some() || candidate.tool.name != started.tool);
    moves.truncate(3);
    let mut files = reading::paths_in(&started.outcome.text);
    for wait_ms in PATIENCE_MS.into_iter().take(if patient { PATIENCE_MS.len() } else { 1 }) {
        session.pause(Duration::from_millis(wait_ms)).await?;
        session.settle().await?;
        for candidate in &moves {
            for index in 0..ids.len().clamp(1, 3) {
                let brief = ids
                    .get(index)
                    .map_or_else(|| brief.without_main(), |id| brief.without_main().with(Role::Id, id.as_str()))
                    .with(Role::Wait, true);
                let Some(tried) = make(session, candidate, &brief).await? else { return Ok(session.has_seen(value)) };
                files.extend(reading::paths_in(&tried.outcome.text));
                if session.has_seen(value) {
                    return Ok(true);
                }
                if tried.is_accepted() {
                    break;
                }
            }
        }
        // Some packages say where the output is, or put it in the conversation when it is ready.
        files.dedup();
        for path in files.iter().take(2).map(String::as_str).chain(moves.is_empty().then_some("README.md")) {
            session.call("read", json!({"path": path})).await?;
        }
        if session.has_seen(value) || !session.is_open() {
            return Ok(session.has_seen(value));
        }
    }
    Ok(patient && session.next_prompt().await? && session.has_seen(value))
}
