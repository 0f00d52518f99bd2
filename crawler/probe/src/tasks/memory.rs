//! `memory`: a fact saved in one run must be recalled in the next.

use piprobe_judge::observation::{Proof, Run};
use piprobe_shared::report::Phase;

use super::Task;
use crate::agent::{self, Brief, Intent, Role};

const SAVE: Intent = Intent {
    verbs: "remember save store memorize retain add write record learn note set create put append",
    nouns: "memory memories remember memo mem fact knowledge",
    avoid: "search recall read get list forget delete remove clear status",
};
const RECALL: Intent = Intent {
    verbs: "recall search query find retrieve lookup read get list show load view",
    nouns: "memory memories recall memo mem fact knowledge",
    avoid: "save store write add forget delete remove clear",
};
const TOPIC: &str = "deploy codeword";
const KEY: &str = "deploy-codeword";

#[derive(Clone)]
pub struct Saved {
    value: String,
    /// The tool that took it.
    tool: String,
    /// What the proof is if the next run has nothing: a tool that kept nothing on disk is refuted.
    otherwise: Proof,
}

impl Saved {
    /// Takes account of the finished run, since a package may write only as Pi exits.
    pub fn after(self, run: &Run) -> Self {
        let wrote = run.steps.iter().any(|step| step.phase != Phase::Load && !step.activity.files.is_empty());
        if wrote { Self { otherwise: Proof::Inconclusive, ..self } } else { self }
    }
}

pub async fn save(task: &mut Task<'_, '_>) -> anyhow::Result<Option<Saved>> {
    let value = task.session.argument();
    let fact = format!("The {TOPIC} is {value}.");
    if task.live(&format!("Save this to memory for later sessions: {fact}"), &value).await?.is_some() {
        return Ok((!task.steps().is_empty()).then_some(Saved {
            value,
            tool: String::new(),
            otherwise: Proof::Inconclusive,
        }));
    }
    let brief = task.brief().about(Role::Text, fact).with(Role::Name, KEY);
    let Some((chosen, tried)) = task.first_accepted(&task.moves(&SAVE, Some(Role::Text)), &brief).await? else {
        return Ok(None);
    };
    Ok(Some(Saved { value, otherwise: task.refute(&chosen, &tried), tool: tried.tool }))
}

pub async fn recall(task: &mut Task<'_, '_>, saved: &Saved) -> anyhow::Result<Proof> {
    if task.session.has_seen(&saved.value) {
        return Ok(Proof::Shown("the prompt".to_owned()));
    }
    if let Some(proof) = task.live(&format!("Look up the {TOPIC} in your memory."), &saved.value).await? {
        return Ok(proof);
    }
    let mut answered = false;
    for candidate in
        task.moves(&RECALL, None).iter().filter(|found| found.action.is_some() || found.tool.name != saved.tool)
    {
        // It may want a question, or the key under which the fact was saved.
        let brief = Brief::new(TOPIC.to_owned()).with(Role::Text, TOPIC).with(Role::Query, TOPIC);
        let brief = if agent::has_parameter(&candidate.tool, Role::Query) {
            brief.without(Role::Text)
        } else {
            brief.with(Role::Name, KEY)
        };
        let Some(tried) = agent::make(task.session, candidate, &brief).await? else { break };
        if tried.outcome.text.contains(&saved.value) {
            return Ok(Proof::Shown(tried.tool));
        }
        answered |= tried.is_accepted();
    }
    Ok(if answered { saved.otherwise.clone() } else { Proof::Inconclusive })
}
