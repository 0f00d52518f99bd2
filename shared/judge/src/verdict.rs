//! From findings and outcomes to a verdict, and the sentence that gives its reason.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase, Verdict,
    report::{Depth, Mode, UseCaseResult},
    text,
};

use crate::is_accessory;

/// The first row that applies wins.
pub fn decide(report: &Report) -> (Verdict, String) {
    let finding = |severity| report.findings.iter().find(|finding| finding.severity == severity);
    let is_held_up =
        report.use_cases.first().is_some_and(|main| !matches!(main.outcome, Outcome::Passed | Outcome::Untested));
    let jobs =
        report.use_cases.iter().enumerate().filter(|(rank, job)| *rank == 0 || !(is_held_up && is_accessory(job.id)));
    // One skill beside tools or a guard is their manual, and does not prove them.
    let is_guard = report.use_cases.first().is_some_and(|main| main.id == UseCase::CommandGuard);
    let is_manual = |job: &UseCaseResult| {
        job.id == UseCase::Skills
            && (is_guard || !report.tools.is_empty())
            && report.inventory.skills.len() + report.inventory.prompts.len() == 1
    };
    let jobs: Vec<_> = jobs.map(|(_, job)| job).filter(|job| !is_manual(job)).collect();
    let job = |outcome| jobs.iter().copied().find(|job| job.outcome == outcome);
    let coded = |codes: &[FindingCode]| {
        report.findings.iter().find(|finding| codes.contains(&finding.code) && finding.severity == Severity::Warning)
    };
    let reason = |job: &UseCaseResult| job.reason.clone();
    let works = job(Outcome::Passed).or(job(Outcome::ReachedService));

    if let Some(finding) = finding(Severity::Critical) {
        return (Verdict::Suspicious, finding.message.clone());
    }
    if let Some(finding) = finding(Severity::Error) {
        return (Verdict::Broken, finding.message.clone());
    }
    if let Some(finding) = report.findings.iter().find(|finding| finding.code == FindingCode::NotApplicable) {
        return (Verdict::NotApplicable, finding.message.clone());
    }
    // As warnings, these mean that nothing of the package works as it is.
    let obstacle = coded(&[FindingCode::NeedsSetup, FindingCode::NeedsInstallScripts, FindingCode::NeedsModel]);
    if let Some(reason) = obstacle
        .map(|finding| finding.message.clone())
        .or(job(Outcome::NeedsSetup).filter(|_| works.is_none()).map(reason))
    {
        return (Verdict::NeedsSetup, reason);
    }
    if let Some(reason) =
        needs_ui(report, &jobs).or(coded(&[FindingCode::NeedsUi]).map(|finding| finding.message.clone()))
    {
        return (Verdict::NeedsUi, reason);
    }
    let warnings: Vec<_> = report.findings.iter().filter(|finding| finding.severity == Severity::Warning).collect();
    if let [first, rest @ ..] = &warnings[..] {
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(" It has {}.", text::count(rest.len(), "more warning"))
        };
        let job = job(Outcome::Passed).map_or_else(String::new, |job| format!("{} ", job.reason));
        return (Verdict::Caveats, format!("{job}{}{more}", first.message));
    }
    match (job(Outcome::Passed), works, report.probe.depth) {
        (Some(job), ..) => (Verdict::Ready, reason(job)),
        (None, Some(job), _) => (Verdict::Unproven, reason(job)),
        (None, None, Depth::LoadOnly) => (
            Verdict::Unproven,
            format!(
                "It loads cleanly and adds {}. A load check sets no task.",
                text::count(report.tools.len(), "tool")
            ),
        ),
        (None, None, Depth::Full) => {
            let tried = jobs.first().map_or("It fits none of the probe's tasks.", |job| &job.reason);
            (Verdict::Unproven, format!("It loads cleanly. {tried}"))
        }
    }
}

/// The reason, when all that the package offers the model is gone or refuses with nobody there.
fn needs_ui(report: &Report, jobs: &[&UseCaseResult]) -> Option<String> {
    let needs_person = |job: &UseCaseResult| job.outcome == Outcome::NeedsUi || job.id == UseCase::AskUser;
    let attended_tools_only = !report.tools.is_empty()
        && report.tools.iter().all(|tool| !tool.modes.contains(&Mode::Print) && !tool.modes.contains(&Mode::Json));
    let works_alone = |job: &&UseCaseResult| {
        matches!(job.outcome, Outcome::Passed | Outcome::ReachedService) && !needs_person(job) && !is_accessory(job.id)
    };
    if jobs.iter().any(works_alone)
        || jobs
            .first()
            .is_some_and(|main| main.outcome == Outcome::Passed && !needs_person(main) && !attended_tools_only)
    {
        return None;
    }
    if attended_tools_only && report.tools.iter().all(|tool| tool.at_start) {
        let names = text::list(report.tools.iter().map(|tool| &tool.name), 3);
        return Some(format!(
            "With no person present the model gets nothing from it: {names} {} offered only when Pi has a UI.",
            if report.tools.len() == 1 { "is" } else { "are" }
        ));
    }
    let main =
        jobs.first().filter(|job| needs_person(job) && matches!(job.outcome, Outcome::NeedsUi | Outcome::Passed));
    let others_work = jobs.iter().any(|job| job.outcome == Outcome::Passed && !needs_person(job));
    main.or(jobs.iter().find(|job| job.outcome == Outcome::NeedsUi).filter(|_| !others_work))
        .map(|job| job.reason.clone())
}
