//! The verdict on a stack, and its totals.

use std::collections::{HashMap, HashSet};

use super::{
    ConflictEffect, JointRun, Member, MemberRow, MemberStatus, StackCode, StackFinding, StackReport, StackTool, clash,
    interference,
    member::{install_failure, run_failure, unattended_tools},
};
use crate::{
    Finding, FindingCode, Severity, Verdict,
    report::{Phase, SCHEMA},
    text,
};

/// Judges `members`, given in load order, after the `findings` about the file that lists them.
///
/// `joint` is the report of a run with all of them loaded. Without one the answer is a prediction.
pub fn assess(
    members: Vec<Member>,
    mut findings: Vec<StackFinding>,
    pi_version: &str,
    joint: Option<&JointRun>,
) -> StackReport {
    let failure = joint.and_then(|joint| run_failure(&joint.findings).or_else(|| install_failure(&joint.findings)));
    let started = joint.filter(|_| !failure.is_some_and(stops_start));
    let conflicts = clash::conflicts(&members, started);
    let has_fatal_clash = conflicts.iter().any(|conflict| conflict.effect == ConflictEffect::PiExits);
    let failing: Vec<(&Member, &Finding)> =
        members.iter().filter_map(|member| Some((member, member.run_failure()?))).collect();
    let starts = match joint {
        Some(_) => started.is_some(),
        None => !has_fatal_clash && !failing.iter().any(|(_, failure)| stops_start(failure)),
    };

    findings.extend(conflicts.iter().map(StackFinding::from));
    let unexplained = failure.filter(|_| !has_fatal_clash);
    if (joint.is_none() || failure.is_some()) && !failing.is_empty() {
        findings.push(members_fail(&failing, pi_version));
    } else if let Some(failure) = unexplained {
        let message = format!("The run with all the packages fails. {}", failure.message);
        let finding =
            StackFinding::new(StackCode::JointRunFails, message, "Check the set without each package in turn.");
        findings.push(finding.seen(failure.evidence.clone()));
    }
    findings.extend(match started {
        Some(joint) => interference::observed(&members, joint),
        None => interference::predicted(&members),
    });
    findings.extend(members.iter().flat_map(Member::findings));
    findings.sort_by_key(|finding| finding.severity);

    let rows: Vec<MemberRow> = members.iter().map(Member::row).collect();
    let (verdict, summary) = verdict(&rows, &findings, joint.is_none());
    let totals = if starts { Totals::of(&members, joint) } else { Totals::default() };
    let reports = members.into_iter().filter_map(|member| match member.status {
        MemberStatus::Probed(report) => Some(*report),
        MemberStatus::Unprobed | MemberStatus::NotFound { .. } => None,
    });
    StackReport {
        schema: SCHEMA,
        predicted: joint.is_none() && !rows.is_empty(),
        pi_version: pi_version.to_owned(),
        verdict,
        summary,
        starts,
        tools: totals.tools,
        tokens_added: totals.tokens_added,
        startup_ms: totals.startup_ms,
        findings,
        conflicts,
        members: rows,
        packages: reports.collect(),
    }
}

fn stops_start(failure: &Finding) -> bool {
    failure.code == FindingCode::LoadFailed || failure.phase <= Phase::Load
}

fn members_fail(failing: &[(&Member, &Finding)], pi_version: &str) -> StackFinding {
    let names = || failing.iter().map(|(member, _)| member.name());
    let (verb, them) = if failing.len() == 1 { ("fails", "it") } else { ("fail", "them") };
    let message =
        format!("{} {verb} on Pi {pi_version} even alone, and the whole run with {them}.", text::list(names(), 12));
    let advice = format!("Remove {them}, or use other versions of {them} or of Pi.");
    let evidence = failing.iter().map(|(member, failure)| format!("{}: {}", member.name(), failure.message));
    StackFinding::new(StackCode::JointRunFails, message, advice).about(names()).seen(evidence)
}

/// `broken` when the set cannot run as listed, and otherwise its worst member's verdict.
fn verdict(rows: &[MemberRow], findings: &[StackFinding], is_predicted: bool) -> (Verdict, String) {
    if let Some(error) = findings.iter().find(|finding| finding.severity == Severity::Error) {
        return (Verdict::Broken, error.message.clone());
    }
    let verdicts = || rows.iter().filter_map(|row| row.verdict);
    let Some(worst) = verdicts().min() else { return (Verdict::NotApplicable, "It lists no packages.".to_owned()) };
    let with = |verdict| text::list(rows.iter().filter(|row| row.verdict == Some(verdict)).map(|row| &row.name), 4);
    // A member without a report could still be the worst one.
    if worst == Verdict::Pending || worst.passes() && verdicts().any(|verdict| verdict == Verdict::Pending) {
        return (Verdict::Pending, format!("There is no report for {}.", with(Verdict::Pending)));
    }
    let start = if is_predicted { "Pi should start" } else { "Pi starts" };
    let size = text::count(rows.len(), "package");
    let summary = match worst {
        Verdict::Ready => format!("{start} with {size}, and none has a warning of its own."),
        _ => format!("{start} with {size}. The lowest verdict, {worst}, is that of {}.", with(worst)),
    };
    (worst, summary)
}

#[derive(Default)]
struct Totals {
    tools: Vec<StackTool>,
    tokens_added: i64,
    startup_ms: Option<u64>,
}

impl Totals {
    fn of(members: &[Member], joint: Option<&JointRun>) -> Self {
        let mut sum = Self::default();
        let mut taken = HashSet::new();
        for member in members {
            let Some(report) = member.report() else { continue };
            let kept: Vec<_> = member.tools().into_iter().filter(|tool| taken.insert(&tool.name)).collect();
            let dropped = unattended_tools(&report.tools).map(|tool| tool.tokens).sum::<i64>()
                - kept.iter().map(|tool| tool.tokens).sum::<i64>();
            sum.tokens_added += report.tokens_added - dropped;
            sum.startup_ms = sum.startup_ms.into_iter().chain(report.cost.startup_ms).reduce(u64::saturating_add);
            let package = Some(member.name().to_owned());
            sum.tools.extend(kept.into_iter().map(|tool| StackTool { tool: tool.clone(), package: package.clone() }));
        }
        let Some(joint) = joint else { return sum };
        let owners: HashMap<_, _> = sum.tools.into_iter().map(|owned| (owned.tool.name, owned.package)).collect();
        let tools = unattended_tools(&joint.tools)
            .map(|tool| StackTool { tool: tool.clone(), package: owners.get(&tool.name).cloned().flatten() });
        Self { tools: tools.collect(), tokens_added: joint.tokens_added, startup_ms: joint.startup_ms }
    }
}
