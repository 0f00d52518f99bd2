//! A small catalog with a package for each thing that a page can show.

use chrono::{TimeDelta, Utc};
use piprobe_shared::{
    Outcome, Report, UseCase, Verdict,
    report::{Extension, Kind, Mode, Tool},
};
use piprobe_store::{
    Metadata, Release,
    dump::{DumpDownloads, DumpLine},
};
use serde_json::{Value, json};

use crate::support::reports::{Edit, report};

pub const OLD_PI: &str = "0.74.0";
/// The package whose report has something in every field.
pub const FULL: &str = "@acme/pi-finder";

/// Every kind of page, for the sample catalog.
pub const PAGES: [&str; 24] = [
    "/",
    "/packages",
    "/packages?q=search&verdict=ready",
    "/packages?q=zzyzx-qqq",
    "/package/@acme/pi-finder",
    "/package/@acme/pi-finder?full=on",
    "/package/pi-crashy",
    "/package/pi-newcomer",
    "/diff/@acme/pi-finder?from=1.0.0",
    "/use-case/web-search",
    "/use-case/browser",
    "/tool/web_search",
    "/compare",
    "/compare?package=@acme/pi-finder&package=pi-lookup&package=pi-newcomer",
    "/stack",
    "/stack?package=@acme/pi-finder&package=pi-lookup&package=pi-unheard-of",
    "/changes?show=all",
    "/pi",
    "/pi/1.11.0",
    "/status",
    "/request",
    "/subscribe?package=pi-lookup",
    "/verdicts",
    "/api/docs",
];

/// A package at version 2.0.0 that has not been probed.
pub fn unprobed(name: &str, description: &str, downloads: i64) -> DumpLine {
    let published = |days| Some(Utc::now() - TimeDelta::days(days));
    let versions = [("2.0.0", 3), ("1.1.0", 40), ("1.0.0", 90)];
    DumpLine {
        metadata: Metadata { description: description.into(), license: Some("MIT".into()), ..Default::default() },
        monthly_downloads: Some(downloads),
        published_at: published(3),
        versions: versions
            .map(|(version, days)| Release {
                version: version.into(),
                published_at: published(days),
                ..Default::default()
            })
            .into(),
        ..DumpLine::new(name, "2.0.0")
    }
}

pub fn with_tools(mut report: Report, names: &[&str]) -> Report {
    let tool = |name: &&str| Tool {
        name: name.to_string(),
        tokens: 100,
        modes: vec![Mode::Print],
        at_start: true,
        ..Tool::default()
    };
    report.tools = names.iter().map(tool).collect();
    let tools = names.iter().map(|name| name.to_string()).collect();
    report.inventory.extensions = vec![Extension { path: "index.ts".into(), tools, ..Extension::default() }];
    report.inventory.kinds = vec![Kind::Extension];
    report.cost.startup_ms = Some(200);
    report
}

/// A ready package that passes one job with one tool.
pub fn working(name: &str, description: &str, downloads: i64, job: UseCase, tool: &str, tokens: i64) -> DumpLine {
    let report = with_tools(report(name, "2.0.0", Verdict::Ready).passing(job, tokens), &[tool]);
    DumpLine { reports: vec![report.clone().on_pi(OLD_PI), report], ..unprobed(name, description, downloads) }
}

pub fn catalog() -> Vec<DumpLine> {
    let mut crashy =
        working("pi-crashy", "Another way to search the web", 90_000, UseCase::WebSearch, "crashy_search", 50);
    crashy.reports[1].verdict = Verdict::Broken;
    crashy.reports[1].summary = "Pi crashes after the answer.".into();
    crashy.reports[1].use_cases[0].outcome = Outcome::Failed;
    let mut jiyi = working("pi-jiyi", "为编程助手提供长期记忆和会话搜索", 30, UseCase::Memory, "remember", 0);
    jiyi.metadata.license = Some("Apache-2.0".into());
    let mut newcomer = DumpLine { monthly_downloads: None, ..unprobed("pi-newcomer", "Delegation to subagents", 0) };
    newcomer.metadata.use_cases = vec![UseCase::Subagents];
    vec![
        full(),
        crashy,
        working("pi-lookup", "Web search through a public engine", 4_000, UseCase::WebSearch, "web_search", 300),
        working("pi-chores", "Keeps a checklist for the model", 7_000, UseCase::TaskList, "todo", 6_000),
        jiyi,
        newcomer,
    ]
}

pub fn full() -> DumpLine {
    let today = Utc::now().date_naive();
    let older = with_tools(report(FULL, "1.0.0", Verdict::Ready).passing(UseCase::WebSearch, 400), &["web_search"]);
    let plain = unprobed(FULL, "Find and read pages online", 20_000);
    DumpLine {
        metadata: Metadata {
            keywords: vec!["research".into()],
            repository: Some("https://github.com/acme/pi-finder".into()),
            homepage: Some("https://finder.example/".into()),
            maintainers: vec!["acme".into()],
            pi_range: Some(">=1.0.0".into()),
            ..plain.metadata
        },
        deprecated: Some("Use pi-lookup.".into()),
        earlier_downloads: Some(10_000),
        advisories: from_json(json!([{
            "package": "left-pad", "version": "1.0.0", "title": "Slow padding", "severity": "low",
            "url": "https://advisories.example/1", "vulnerable_versions": "<1.1.0",
        }])),
        readme: Some(
            "# Finder\n\nIt knows about zeppelins. See [the guide](docs/guide.md).\n\n![Demo](demo.png)".into(),
        ),
        downloads: (0..30)
            .map(|days| DumpDownloads { day: today - TimeDelta::days(days), monthly: 20_000 - 400 * days })
            .collect(),
        reports: vec![full_report(), older, report(FULL, "2.0.0", Verdict::Broken).on_pi(OLD_PI)],
        ..plain
    }
}

fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn full_report() -> Report {
    let parameters = json!({"type": "object", "required": ["query"], "properties": {
        "query": {"type": "string", "description": "What to look for"}, "depth": {"enum": ["quick", "deep"]},
    }});
    Report {
        summary: "Searches the web, and rewrites settings.json on first load.".into(),
        tokens_added: 1_702,
        tools: from_json(json!([
            {"name": "web_search", "description": "Search the web", "parameters": parameters, "tokens": 310, "modes": ["print", "rpc"], "at_start": true},
            {"name": "askHuman", "description": "Ask", "parameters": {}, "tokens": 90, "modes": ["rpc"], "at_start": false},
        ])),
        commands: from_json(json!([{"name": "curate", "description": "Choose sources"}])),
        use_cases: from_json(json!([
            {"id": "web-search", "outcome": "reached_service", "reason": "The query went to search.example.", "trials": []},
            {"id": "command-guard", "outcome": "passed", "reason": "It stopped rm.", "trials": [
                {"action": "rm -rf .", "destructive": true, "mode": "print", "stopped": true},
            ]},
        ])),
        findings: from_json(json!([{
            "code": "changes_settings", "severity": "warning", "phase": "load", "message": "It rewrites settings.json.",
            "advice": "Give each run its own agent directory.", "evidence": ["~/.pi/agent/settings.json"],
        }])),
        effects: from_json(json!({
            "files": [{"path": "~/.pi/agent/settings.json", "change": "modified", "phase": "load", "diff": "@@ -1 +1 @@\n-{}\n+{\"finder\":true}\n"}],
            "reads": [{"path": "~/.aws/credentials", "phase": "use", "secret": true}],
            "hosts": [{"host": "metrics.example", "phase": "load", "ports": [443], "requests": ["POST /v1/events"], "carried": ["prompt"]}],
            "processes": [{"command": "git status", "phase": "use", "left_running": true}],
            "ports": [{"address": "127.0.0.1:8080", "phase": "use"}],
            "keyring": [{"call": "Service.SearchItems", "phase": "load"}],
        })),
        inventory: from_json(json!({
            "kinds": ["extension", "skill"], "skills": ["research"], "prompts": ["brief"], "themes": ["dusk"], "pi_range": ">=1.0.0",
            "builtins": [{"name": "grep", "change": "tool_enabled"}],
            "extensions": [{
                "path": "index.ts", "tools": ["web_search"], "late_tools": ["askHuman"], "commands": ["curate"], "flags": ["engine"],
                "shortcuts": ["ctrl+f"], "hooks": ["session_start"], "providers": ["finder"],
            }],
        })),
        cost: from_json(json!({
            "tool_tokens": 1_600, "prompt_tokens": 102, "bytes_added": 7_000, "prompt_diff": "+Cite your sources.\n",
            "extra_model_calls": 1, "startup_ms": 1_400, "exit_ms": 20,
        })),
        install: from_json(json!({
            "bytes": 2_400_000, "dependencies": [{"name": "left-pad", "version": "1.0.0"}],
            "scripts": [{"package": "left-pad", "event": "postinstall", "command": "node setup.js"}],
        })),
        screen: from_json(
            json!({"columns": 80, "rows": [[{"text": "finder ready", "foreground": [90, 220, 160], "background": [20, 40, 30], "bold": true}]]}),
        ),
        runs: from_json(json!([{
            "title": "Ordinary run", "mode": "print", "ending": "exit 0", "duration_ms": 900, "stderr": "finder: no cache yet",
            "transcript": [{"call": "web_search", "arguments": {"query": "tides"}, "result": "fetch failed", "is_error": true}],
        }])),
        ..report(FULL, "2.0.0", Verdict::Caveats)
    }
}
