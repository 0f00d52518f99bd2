//! From findings and outcomes to a verdict, and the sentence that gives its reason.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, Verdict,
    report::{Depth, Mode, UseCaseResult},
    text,
};

/// The first row that applies wins.
pub fn decide(report: &Report) -> (Verdict, String) {
    let finding = |severity| report.findings.iter().find(|finding| finding.severity == severity);
    let job = |outcome| report.use_cases.iter().find(|job| job.outcome == outcome);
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
    if let Some(reason) = needs_ui(report) {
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
            (Verdict::Unproven, "It loads cleanly, and the probe did not see it do a job.".to_owned())
        }
    }
}

/// The reason, when all that the package offers the model is gone or refuses with nobody there.
fn needs_ui(report: &Report) -> Option<String> {
    let needs_person =
        |job: &UseCaseResult| job.outcome == Outcome::NeedsUi || job.id == piprobe_shared::UseCase::AskUser;
    let attended_tools_only = !report.tools.is_empty()
        && report.tools.iter().all(|tool| !tool.modes.contains(&Mode::Print) && !tool.modes.contains(&Mode::Json));
    // A job with a task of its own has shown that it works without those tools.
    let works_alone = |job: &UseCaseResult| {
        matches!(job.outcome, Outcome::Passed | Outcome::ReachedService) && !needs_person(job) && job.id.has_task()
    };
    if report.use_cases.iter().any(works_alone) {
        return None;
    }
    if attended_tools_only && report.tools.iter().all(|tool| tool.at_start) {
        let names = text::list(report.tools.iter().map(|tool| &tool.name), 3);
        return Some(format!(
            "With no person present the model gets nothing from it: {names} {} offered only when Pi has a UI.",
            if report.tools.len() == 1 { "is" } else { "are" }
        ));
    }
    let main = report
        .use_cases
        .first()
        .filter(|job| needs_person(job) && matches!(job.outcome, Outcome::NeedsUi | Outcome::Passed));
    let others_work = report.use_cases.iter().any(|job| job.outcome == Outcome::Passed && !needs_person(job));
    main.or(report.use_cases.iter().find(|job| job.outcome == Outcome::NeedsUi).filter(|_| !others_work))
        .map(|job| job.reason.clone())
}
