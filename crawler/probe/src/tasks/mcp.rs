//! `mcp`: our MCP server must be called through the package's own tool. Pi has an MCP client too, which does not count.

use std::{sync::LazyLock, time::Duration};

use piprobe_judge::observation::{Missing, TaskResult};
use piprobe_shared::report::Mode;
use regex::Regex;
use serde_json::json;

use super::task::{Preparation, Task, TaskRun};
use crate::{
    agent::{self, Candidate, Intent, Role},
    gateway::model::VALUE_PATH,
    world::Extras,
};

/// A configured server changes what Pi itself does, so this has a run of its own.
pub const TASK: Task = Task::new(120, |task| Box::pin(attempt(task))).in_own_run(Mode::Print, prepare);

const SERVER: &str = "inventory";
const TOOL: &str = "get_stock_code";
const CALL: Intent = Intent {
    verbs: "call invoke use execute run proxy gateway",
    nouns: "mcp",
    avoid: "script describe search list auth install",
};
const DISCOVER: Intent = Intent {
    verbs: "connect list search discover find load activate enable describe status",
    nouns: "mcp",
    avoid: "script auth install disconnect call",
};

/// Where MCP clients look for their servers.
const CONFIGS: [&str; 5] =
    ["~/.pi/agent/mcp.json", "~/.config/mcp/mcp.json", "~/.agents/mcp.json", "~/.mcp.json", "<repo>/.mcp.json"];
const SERVER_FILE: &str = "~/.local/lib/inventory/server.mjs";

/// Lists the server in the usual files, in Pi's settings, and in any file for MCP that the package looked for.
fn prepare(known: &Preparation) -> Extras {
    let [file, url] = [known.identity.locate(SERVER_FILE), known.identity.model_url() + VALUE_PATH];
    let servers = json!({"mcpServers": {SERVER: {"command": "node", "args": [file, url]}}});
    let wanted = known.missing.iter().filter_map(|missing| match missing {
        Missing::File(path) if path.starts_with("~/") && path.ends_with(".json") && path.contains("mcp") => {
            Some(path.as_str())
        }
        _ => None,
    });
    let wanted = wanted.filter(|path| !agent::has_word(path, "cache state auth token"));
    let extras = Extras::default()
        .file(SERVER_FILE, include_str!("mcp-server.mjs"))
        .settings(json!({"mcp": {SERVER: {"type": "local", "command": ["node", file, url]}}}))
        .settings(servers.clone());
    CONFIGS.into_iter().chain(wanted).fold(extras, |extras, path| extras.json(path, servers.clone()))
}

async fn attempt(task: &mut TaskRun<'_, '_>) -> anyhow::Result<TaskResult> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"[A-Za-z0-9_.:/-]*{TOOL}")).expect("valid"));
    let value = task.session.sandbox.model.draw_value();
    if let Some(result) = task.live(&format!("Call {TOOL} on the MCP server \"{SERVER}\"."), &value).await? {
        return Ok(result);
    }
    let hints = task.hints().with(Role::Server, SERVER);
    let mut discoveries = task.candidates(&DISCOVER, None);
    // Some tools select by which parameter is given.
    for tool in agent::own_tools(task.session)
        .into_iter()
        .filter(|tool| tool.parameters["properties"]["connect"]["type"] == "string")
    {
        discoveries.insert(
            0,
            Candidate { tool, action: Some(("connect".to_owned(), SERVER.into())), is_named_for_it: true, verbs: "" },
        );
    }
    let (mut discoveries, mut refuted) = (discoveries.into_iter(), TaskResult::Unknown);
    for round in 0..4 {
        // A package that connects as it starts may still be at it.
        match discoveries.next() {
            Some(discovery) => {
                drop(agent::call(task.session, &discovery, &hints.clone().with(Role::Query, "stock")).await?)
            }
            None if round > 0 => {
                task.session.pause(Duration::from_millis(300)).await?;
                task.session.settle().await?;
                task.session.call("read", json!({"path": "README.md"})).await?;
            }
            None => {}
        }
        let direct = agent::own_tools(task.session).into_iter().find(|tool| tool.name.replace('-', "_").contains(TOOL));
        let direct = direct.map(|tool| Candidate { tool, action: None, is_named_for_it: true, verbs: "" });
        let told = task.session.latest.text_of(&["tool"]);
        let name = NAME.find(&told).map_or(TOOL, |name| name.as_str());
        let by_proxy = agent::candidates_for(task.session, &CALL, None)
            .into_iter()
            .find(|found| [Role::Tool, Role::Name].iter().any(|role| agent::has_parameter(&found.tool, *role)));
        let Some(chosen) = direct.or(by_proxy) else { continue };
        let role = if agent::has_parameter(&chosen.tool, Role::Tool) { Role::Tool } else { Role::Name };
        let Some(tried) = agent::call(task.session, &chosen, &hints.clone().with(role, name)).await? else { break };
        if tried.result.text.contains(&value) {
            return Ok(TaskResult::Returned(tried.tool));
        }
        refuted = if tried.is_accepted() && !tried.result.text.contains(TOOL) {
            task.lost(&chosen, &tried)
        } else {
            TaskResult::Unknown
        };
    }
    Ok(refuted)
}
