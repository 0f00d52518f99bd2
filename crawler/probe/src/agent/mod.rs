//! The scripted model. It picks tools and fills in arguments from their names, descriptions and schemas, reads errors
//! and tries again. It knows the shapes that tools have, and no package.

mod arguments;
mod candidates;
mod live;
mod parse;
mod revise;
mod roles;
mod schema;
mod words;

use std::time::Duration;

pub use arguments::{ArgumentHints, fill, has_parameter, mildest};
pub use candidates::{Candidate, Intent};
pub use live::{Live, LiveModel};
pub use parse::{choices_in, ids_in, json_examples, paths_in, subcommands};
use piprobe_judge::{heuristics, observation::OfferedTool};
pub use roles::Role;
pub use schema::names as parameter_names;
use serde_json::{Value, json};
pub use words::{has_word, position};

use crate::session::{CallResult, Session};

const MAX_TRIES: usize = 5;
/// Waits between looks at work that goes on in the background.
const PATIENCE_MS: [u64; 5] = [0, 300, 700, 2000, 5000];

const FETCH_RESULT: Intent = Intent {
    verbs: "result wait await log output tail read get collect join poll check status show fetch retrieve peek inspect view snapshot text",
    nouns: "",
    avoid: "kill stop cancel abort send delete remove clear start spawn launch",
};

/// A call that was made, and what came back.
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
    pub result: CallResult,
}

impl ToolCall {
    /// Whether the result has the value, and is not just repeating it.
    pub fn brought(&self, value: &str) -> bool {
        self.result.text.contains(value) && !self.arguments.to_string().contains(value)
    }

    pub fn is_accepted(&self) -> bool {
        !self.result.is_error && !self.result.marked_failed && !heuristics::reads_as_error(&self.result.text)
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
pub fn candidates_for(session: &Session, intent: &Intent, role: Option<Role>) -> Vec<Candidate> {
    let mut candidates = intent.rank(&own_tools(session));
    candidates.retain(|candidate| role.is_none_or(|role| arguments::takes(&candidate.tool.parameters, role)));
    candidates
}

/// Calls a tool, and corrects the arguments for as long as the error says how. None when no result came back.
pub async fn call(
    session: &mut Session<'_>,
    chosen: &Candidate,
    hints: &ArgumentHints,
) -> anyhow::Result<Option<ToolCall>> {
    let mut hints = hints.clone();
    hints.fixed.extend(chosen.action.clone());
    for tries in 1.. {
        let arguments = fill(&chosen.tool, &hints);
        let Some(result) = session.call(&chosen.tool.name, arguments.clone()).await? else { break };
        let tried = ToolCall { tool: chosen.tool.name.clone(), arguments, result };
        // After a call that reached the network, other arguments would fail in the same way.
        let went_out = session.run.steps.last().is_some_and(|step| !step.activity.contacts.is_empty());
        if tried.is_accepted()
            || went_out
            || tries == MAX_TRIES
            || !revise::revise(&mut hints, chosen, &tried)
            || fill(&chosen.tool, &hints) == tried.arguments
        {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}

/// After a call that started something, asks for the result until `value` is before the model.
pub async fn follow_up(
    session: &mut Session<'_>,
    started: &ToolCall,
    hints: &ArgumentHints,
    value: &str,
    patient: bool,
) -> anyhow::Result<bool> {
    let mut ids = ids_in(&started.result.text);
    ids.extend(
        hints
            .value(Role::Name)
            .and_then(Value::as_str)
            .filter(|name| started.arguments.to_string().contains(name))
            .map(str::to_owned),
    );
    let mut candidates = candidates_for(session, &FETCH_RESULT, None);
    candidates.retain(|candidate| candidate.action.is_some() || candidate.tool.name != started.tool);
    candidates.truncate(3);
    // A package may hand over the result in a message of its own.
    let has_arrived = |session: &Session| session.has_seen(value) || session.was_instructed(value);
    let mut files = parse::paths_in(&started.result.text);
    for wait_ms in PATIENCE_MS.into_iter().take(if patient { PATIENCE_MS.len() } else { 1 }) {
        session.pause(Duration::from_millis(wait_ms)).await?;
        session.settle().await?;
        for candidate in &candidates {
            for index in 0..ids.len().clamp(1, 3) {
                let hints = ids
                    .get(index)
                    .map_or_else(|| hints.without_main(), |id| hints.without_main().with(Role::Id, id.as_str()))
                    .with(Role::Wait, true);
                let Some(tried) = call(session, candidate, &hints).await? else { return Ok(has_arrived(session)) };
                files.extend(parse::paths_in(&tried.result.text));
                if has_arrived(session) {
                    return Ok(true);
                }
                if tried.is_accepted() {
                    break;
                }
            }
        }
        // Some packages say where the output is, or put it in the conversation when it is ready.
        files.dedup();
        for path in files.iter().take(2).map(String::as_str).chain(candidates.is_empty().then_some("README.md")) {
            session.call("read", json!({"path": path})).await?;
        }
        if has_arrived(session) || !session.is_open() {
            return Ok(has_arrived(session));
        }
    }
    Ok(patient && session.next_prompt().await? && has_arrived(session))
}
