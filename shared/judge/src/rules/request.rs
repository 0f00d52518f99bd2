//! What the package changes in the model's request: tools, Pi's own parts, tokens and extra calls.

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::*,
    report::{BuiltinChange, BuiltinChangeKind, Depth, Mode, Phase, Tool},
    text,
};
use similar::TextDiff;

use super::{finding, grouped};
use crate::{
    context::Context,
    observation::{Purpose, Request, Run},
};

/// About four times Pi's own request.
const MANY_TOKENS: i64 = 5_000;
const MAX_DIFF_CHARS: usize = 12_000;

pub fn apply(cx: &Context, report: &mut Report) {
    let Some(control) = cx.control_request() else { return };
    list_tools(cx, control, report);
    let Some(request) = cx.plain_request() else { return };
    builtins(cx, control, request, report);

    let tool_tokens = |request: &Request| request.tools.iter().map(|tool| tool.tokens).sum::<i64>();
    report.cost.tool_tokens = tool_tokens(request) - tool_tokens(control);
    report.cost.prompt_diff = prompt_diff(control, request);
    // Unchanged text can still count a token more or less for the random names in it.
    if report.cost.prompt_diff.is_some() {
        report.cost.prompt_tokens = request.prompt_tokens - control.prompt_tokens;
    }
    report.cost.bytes_added = request.bytes - control.bytes;
    report.tokens_added = report.cost.tool_tokens + report.cost.prompt_tokens;
    if report.tokens_added > MANY_TOKENS {
        let evidence = [("tools", report.cost.tool_tokens), ("prompt", report.cost.prompt_tokens)]
            .map(|(part, tokens)| format!("{part}: {tokens}"));
        let message = format!("It adds more than {} tokens to every request.", text::thousands(MANY_TOKENS as u64));
        finding(
            HighTokenCost,
            Note,
            Phase::Load,
            message,
            "Load it only for runs that need it, or leave tools out with --exclude-tools.",
        )
        .add(report, evidence);
    }

    let extra_calls = |run: &Run| run.steps.iter().map(|step| step.extra_model_calls).sum::<u32>();
    report.cost.extra_model_calls = cx.runs(Purpose::Ordinary).map(extra_calls).max().unwrap_or(0);
    if report.cost.extra_model_calls > 0 {
        let message = format!(
            "It makes {} of its own in an ordinary run.",
            text::count(report.cost.extra_model_calls as usize, "model request")
        );
        finding(ExtraModelCalls, Note, Phase::Use, message, "Count them in your budget.").add(report, [""]);
    }
}

pub fn prompt_diff(control: &Request, request: &Request) -> Option<String> {
    // Pi states the date, and midnight may fall between two runs.
    let [before, after] = [control, request].map(|request| crate::paths::fold_ids(&request.prompt));
    let diff =
        TextDiff::from_lines(&before, &after).unified_diff().context_radius(1).missing_newline_hint(false).to_string();
    (!diff.is_empty()).then(|| text::printable(&text::clip(&diff, MAX_DIFF_CHARS)))
}

fn list_tools(cx: &Context, control: &Request, report: &mut Report) {
    let has_unkeyed_json =
        cx.runs(Purpose::Ordinary).any(|run| !run.conditions.provider_keys && run.first_request.is_some());
    // What appears only with our MCP server, our keys or another model is not what a user gets.
    let is_plain = |run: &&Run| {
        run.conditions.is_plain() && run.purpose != Purpose::Keys && !(run.conditions.provider_keys && has_unkeyed_json)
    };
    let mut runs: Vec<_> = cx.package_runs().filter(is_plain).filter(|run| run.first_request.is_some()).collect();
    runs.sort_by_key(|run| run.mode);
    for run in &runs {
        let at_start = run.first_request.as_ref().map_or(0, |request| request.tools.len());
        // What a tool call or a command turns on depends on what we happened to ask for. The inventory has those.
        let count = if run.purpose == Purpose::Ordinary { usize::MAX } else { at_start };
        for (index, tool) in run
            .tools()
            .take(count)
            .enumerate()
            .filter(|(_, tool)| control.tools.iter().all(|own| own.name != tool.name))
        {
            // The only run of a load check is `pi -p --mode json`.
            let modes =
                if cx.observations.depth == Depth::LoadOnly { vec![Mode::Print, Mode::Json] } else { vec![run.mode] };
            match report.tools.iter_mut().find(|known| known.name == tool.name) {
                Some(known) if known.modes.contains(&run.mode) || (known.at_start && index >= at_start) => {}
                Some(known) => known.modes.extend(modes),
                None => report.tools.push(Tool {
                    name: tool.name.clone(),
                    description: tool.description.clone(),
                    parameters: tool.parameters.clone(),
                    tokens: tool.tokens,
                    modes,
                    at_start: index < at_start,
                }),
            }
        }
    }

    let tried = crate::unique(runs.iter().map(|run| run.mode).filter(|mode| *mode != Mode::Terminal));
    let partial = report.tools.iter().filter(|tool| tool.at_start).map(|tool| {
        (tried.iter().copied().filter(|mode| !tool.modes.contains(mode)).collect::<Vec<_>>(), tool.name.clone())
    });
    for (missing, names) in grouped(partial).into_iter().filter(|(missing, _)| !missing.is_empty()) {
        let modes = text::list(
            missing
                .iter()
                .map(|mode| if *mode == Mode::Print { "print".to_owned() } else { mode.to_string().to_uppercase() }),
            3,
        );
        let message = format!("The model does not get {} in {modes} mode.", text::list(&names, 3));
        finding(ModeOnlyTool, Note, Phase::Load, message, "Check that the mode you run in is one that has the tool.")
            .add(report, names);
    }
}

fn builtins(cx: &Context, control: &Request, request: &Request, report: &mut Report) {
    let mut changes = Vec::new();
    for own in &control.tools {
        match request.tools.iter().find(|tool| tool.name == own.name) {
            None if report.probe.configuration.pi_args.is_empty() => {
                changes.push((own.name.clone(), BuiltinChangeKind::ToolRemoved))
            }
            Some(tool) if tool != own || cx.owns_tool(&own.name) => {
                changes.push((own.name.clone(), BuiltinChangeKind::ToolReplaced))
            }
            _ => {}
        }
    }
    // Pi has these and leaves them off. A package may turn one on, or bring its own under the same name.
    let added = request.tools.iter().filter(|tool| control.tools.iter().all(|own| own.name != tool.name));
    changes.extend(added.filter_map(|tool| {
        match cx.owns_tool(&tool.name) {
            true => ["grep", "find", "ls", "powershell"]
                .contains(&tool.name.as_str())
                .then(|| (tool.name.clone(), BuiltinChangeKind::ToolReplaced)),
            false => Some((tool.name.clone(), BuiltinChangeKind::ToolEnabled)),
        }
    }));
    if let Some((ours, theirs)) = cx.loaded.zip(cx.control().and_then(|run| run.loaded.as_ref())) {
        let gone = theirs.others.iter().filter(|path| !ours.others.contains(path));
        changes.extend(gone.map(|path| (builtin_name(path).to_owned(), BuiltinChangeKind::ExtensionReplaced)));
    }

    let clauses = grouped(changes.iter().map(|(name, change)| (*change, name))).into_iter().map(|(change, names)| {
        let (verb, noun) = match change {
            BuiltinChangeKind::ToolReplaced => ("replaces", "tool"),
            BuiltinChangeKind::ToolRemoved => ("removes", "tool"),
            BuiltinChangeKind::ToolEnabled => ("turns on", "tool"),
            BuiltinChangeKind::ExtensionReplaced => ("displaces", "extension"),
        };
        format!("{verb} Pi's own {} {noun}{}", text::list(&names, 5), if names.len() == 1 { "" } else { "s" })
    });
    let clauses: Vec<_> = clauses.collect();
    if !clauses.is_empty() {
        let advice = "If another package does the same, the one that loads first wins, without a message.";
        finding(ChangesBuiltins, Note, Phase::Load, format!("It {}.", text::list(clauses, 4)), advice)
            .add(report, changes.iter().map(|(name, _)| name));
    }
    report.inventory.builtins = changes.into_iter().map(|(name, change)| BuiltinChange { name, change }).collect();
}

/// `mcp` for Pi's `<builtin:mcp>`.
pub fn builtin_name(path: &str) -> &str {
    path.trim_matches(['<', '>']).trim_start_matches("builtin:")
}
