//! What a parameter is for, going by its name and then its description.

use serde_json::Value;

use super::words::{has_word, words};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Url,
    Query,
    Path,
    Folder,
    Command,
    Code,
    /// A task, a message or any other prose.
    Text,
    /// A short label of the caller's choosing.
    Name,
    /// A handle that an earlier call returned.
    Id,
    /// Which kind of child agent.
    Agent,
    Symbol,
    Options,
    Status,
    Line,
    Timeout,
    /// Whether to return before the work is done.
    Background,
    /// Whether to block until the work is done.
    Wait,
    /// The MCP server, its tool and that tool's arguments.
    Server,
    Tool,
    Arguments,
}

/// Whole words of a name. Within a role the likelier come first.
const NAMES: &[(Role, &str)] = &[
    (Role::Background, "background async detach detached bg"),
    (Role::Wait, "wait block blocking sync foreground"),
    (Role::Timeout, "timeout ms seconds secs duration"),
    (Role::Id, "id handle pid ref"),
    (Role::Url, "url uri link href address"),
    (Role::Folder, "cwd dir directory folder root workspace"),
    (Role::Path, "path file filename filepath"),
    (Role::Query, "query queries q search keyword term pattern"),
    (Role::Command, "command cmd shell cmdline"),
    (Role::Code, "code script expression"),
    (Role::Agent, "agent subagent role persona profile specialist"),
    (Role::Symbol, "symbol identifier"),
    (Role::Server, "server"),
    (Role::Tool, "tool"),
    (Role::Arguments, "args arguments params parameters"),
    (Role::Options, "option choice answer"),
    (Role::Status, "status state"),
    (Role::Line, "line row column character"),
    (
        Role::Text,
        "task prompt question subject text content fact instruction goal objective title message memory note todo item plan body value hints assignment request entry input summary description",
    ),
    (Role::Name, "name label key slug header topic tag"),
];
const DESCRIBED: &[(Role, &str)] = &[
    (Role::Url, "url http"),
    (Role::Command, "shell command"),
    (Role::Query, "query search"),
    (Role::Path, "path"),
    (Role::Id, "id identifier returned"),
];

/// The parameter's role, and a rank that is lower the more typical its name is.
pub fn role_of(name: &str, schema: &Value) -> Option<(Role, usize)> {
    let words = words(name);
    let is_flag = schema["type"] == "boolean";
    let named = NAMES.iter().filter(|(role, _)| is_flag == matches!(role, Role::Background | Role::Wait)).find_map(
        |(role, names)| {
            let rank = names
                .split(' ')
                .position(|known| words.iter().any(|word| word == known || word.strip_suffix('s') == Some(known)))?;
            // `url` comes before `urlIndex`.
            Some((*role, rank + 100 * (words.len() - 1)))
        },
    );
    let summary: String = schema["description"].as_str().unwrap_or_default().chars().take(60).collect();
    // These override how a tool works, whatever their descriptions mention.
    let is_setting = is_flag || has_word(name, "model provider proxy thinking format");
    let described = || DESCRIBED.iter().find(|(_, stems)| has_word(&summary, stems)).map(|(role, _)| (*role, 1000));
    named.filter(|_| is_flag || !is_setting).or_else(|| described().filter(|_| !is_setting))
}
