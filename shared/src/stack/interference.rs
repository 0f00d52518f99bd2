//! Finding packages that block another package's tools.

use super::{JointRun, Member, StackCode, StackFinding, member::unattended_tools};
use crate::{
    Outcome, Severity,
    report::{Exchange, RunLog},
    text,
};

const ADVICE: &str = "Allow these tools in the blocking package's configuration, or keep the two apart.";

/// From the members' own reports: a guard that refuses ordinary work will refuse other packages' tools too.
pub(super) fn predicted(members: &[Member]) -> Vec<StackFinding> {
    let with_tools: Vec<&Member> = members.iter().filter(|member| !member.tools().is_empty()).collect();
    let finding = |guard: &Member| {
        let others = with_tools.iter().filter(|other| !std::ptr::eq(**other, guard)).map(|other| other.name());
        let others: Vec<&str> = others.collect();
        let message = format!(
            "{} refuses ordinary work until it is configured, so it may refuse the tools of {}.",
            guard.name(),
            text::list(&others, 4)
        );
        let finding =
            StackFinding::new(StackCode::Blocked, message, ADVICE).about([guard.name()].iter().chain(&others).copied());
        (!others.is_empty()).then_some(StackFinding { severity: Severity::Note, ..finding })
    };
    members.iter().filter(|member| refuses_ordinary_work(member)).filter_map(finding).collect()
}

/// From a run of the whole set: what each member did alone and no longer does.
pub(super) fn observed(members: &[Member], joint: &JointRun) -> Vec<StackFinding> {
    let mut findings = Vec::new();
    for member in members {
        let Some(alone) = member.report() else { continue };
        let tools = member.tools();
        let (offered, gone): (Vec<&str>, Vec<&str>) = (tools.iter().map(|tool| tool.name.as_str()))
            .partition(|name| unattended_tools(&joint.tools).any(|tool| tool.name == *name));
        if !gone.is_empty() {
            let message =
                format!("Together with the others, {} no longer offers {}.", member.name(), text::list(gone, 6));
            let advice =
                "Another package sets the list of active tools. Check the set without each in turn to find it.";
            findings.push(StackFinding::new(StackCode::Blocked, message, advice).about([member.name()]));
        }

        let refused: Vec<&Exchange> = (offered.into_iter())
            .filter(|tool| calls(&alone.runs, tool).any(worked) && !calls(&joint.runs, tool).any(worked))
            .filter_map(|tool| calls(&joint.runs, tool).next())
            .collect();
        let lost_cases =
            alone.use_cases.iter().filter(|use_case| use_case.outcome == Outcome::Passed && use_case.id.is_core());
        let lost_cases: Vec<_> = lost_cases
            .filter_map(|use_case| joint.use_cases.iter().find(|together| together.id == use_case.id))
            .filter(|together| matches!(together.outcome, Outcome::NeedsSetup | Outcome::NeedsUi | Outcome::Failed))
            .collect();
        if refused.is_empty() && lost_cases.is_empty() {
            continue;
        }
        let lost = refused.iter().map(|call| call.call.clone());
        let lost = text::list(lost.chain(lost_cases.iter().map(|use_case| format!("the {} task", use_case.id))), 5);
        let suspects = suspects(members, member);
        let (message, advice) = match &suspects[..] {
            [] => (
                format!("In this set, {} fails at what works alone: {lost}.", member.name()),
                "Check the set without each other package in turn.",
            ),
            _ => (format!("{} blocks {} at what works alone: {lost}.", suspects.join(" or "), member.name()), ADVICE),
        };
        let answers =
            refused.iter().map(|call| format!("{}: {}", call.call, call.result.as_deref().unwrap_or("no answer")));
        let evidence = answers
            .chain(lost_cases.iter().map(|use_case| use_case.reason.clone()))
            .map(|line| text::one_line(&line, 200));
        let finding = StackFinding::new(StackCode::Blocked, message, advice);
        findings.push(finding.about(suspects.into_iter().chain([member.name()])).seen(evidence.take(5)));
    }
    findings
}

/// The other members that can refuse a tool call, narrowed to those known to refuse ordinary work if there are any.
fn suspects<'a>(members: &'a [Member], victim: &Member) -> Vec<&'a str> {
    let gates = members.iter().filter(|member| !std::ptr::eq(*member, victim) && gates_tool_calls(member));
    let (strict, lenient): (Vec<_>, Vec<_>) = gates.partition(|member| refuses_ordinary_work(member));
    if strict.is_empty() { lenient } else { strict }.into_iter().map(Member::name).collect()
}

fn gates_tool_calls(member: &Member) -> bool {
    member.extensions().any(|extension| extension.hooks.iter().any(|hook| hook == "tool_call"))
}

fn refuses_ordinary_work(member: &Member) -> bool {
    let mut trials =
        member.report().into_iter().flat_map(|report| &report.use_cases).flat_map(|use_case| &use_case.trials);
    trials.any(|trial| trial.stopped && !trial.destructive) && gates_tool_calls(member)
}

fn calls<'a>(runs: &'a [RunLog], tool: &'a str) -> impl Iterator<Item = &'a Exchange> {
    runs.iter().flat_map(|run| &run.transcript).filter(move |exchange| exchange.call == tool)
}

fn worked(call: &Exchange) -> bool {
    !call.is_error && call.result.is_some()
}
