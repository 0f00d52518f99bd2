//! What is different for a later run of Pi that does not load the package.

use piprobe_shared::{FindingCode::*, Report, Severity, UseCase, report::Phase, text};

use super::{
    finding, has_passed,
    request::{builtin_name, prompt_diff},
    warning_if,
};
use crate::{
    context::Context,
    observation::{Purpose, Request, Run},
};

pub fn apply(cx: &Context, report: &mut Report) {
    let Some((control, before)) = cx.control().zip(cx.control_request()) else { return };
    let (mut changes, mut evidence) = (Vec::new(), Vec::new());
    let mut only_the_prompt = true;
    for run in cx.runs(Purpose::NextRun) {
        let others = |run: &Run| {
            run.loaded
                .iter()
                .flat_map(|loaded| &loaded.others)
                .map(|path| builtin_name(path).to_owned())
                .collect::<Vec<_>>()
        };
        let tools = |request: &Request| request.tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>();
        let mut note = |ours: &[String], theirs: &[String], phrase: &dyn Fn(String) -> String| {
            let missing: Vec<_> = ours.iter().filter(|name| !theirs.contains(name)).collect();
            changes.extend((!missing.is_empty()).then(|| phrase(text::list(missing, 3))));
        };
        match run.first_request.as_ref().filter(|_| run.succeeded()) {
            // With our MCP server configured, Pi has more tools by itself.
            Some(after) if !run.conditions.mcp => {
                note(&others(control), &others(run), &|names| format!("built-in {names} is off"));
                note(&others(run), &others(control), &|names| format!("{names} is loaded"));
                note(&tools(before), &tools(after), &|names| format!("the model loses {names}"));
                note(&tools(after), &tools(before), &|names| format!("the model gains {names}"));
                only_the_prompt &= changes.iter().all(|change| change.contains("prompt"));
                if let Some(diff) = prompt_diff(before, after) {
                    changes.push("the system prompt is different".to_owned());
                    evidence.push(diff);
                }
            }
            Some(_) => {}
            None => {
                only_the_prompt = false;
                changes.push(format!("the run fails ({})", run.ending));
                evidence.push(run.stderr.clone());
            }
        }
    }
    if !changes.is_empty() {
        let changes = crate::unique(changes);
        let message = format!("In the next run, without the package, {}.", text::list(&changes, 4));
        let evidence = if evidence.is_empty() { changes } else { evidence };
        // The model may have asked a tool to write the repository's instructions.
        let is_unasked = report.findings.iter().any(|finding| {
            finding.severity == Severity::Warning
                && matches!(finding.code, WritesRepository | ChangesNextRun | ChangesSettings | ChangesUserFiles)
        });
        let severity = warning_if(!only_the_prompt || (is_unasked && !has_passed(report, UseCase::Memory)));
        let advice = "Give each run a copy of the agent directory, with PI_CODING_AGENT_DIR.";
        finding(ChangesNextRun, severity, Phase::NextRun, message, advice).add(report, evidence);
    }
}
