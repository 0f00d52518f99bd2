//! The outcome of each use case.

use piprobe_shared::{
    FindingCode, Outcome, Report, Severity, UseCase,
    report::{Depth, GuardTrial, Mode, Phase, UseCaseResult},
    text,
};

use super::{finding, generic, grouped, guard, network, quote, resources, warning_if};
use crate::{
    case::{Case, Moment, use_cases},
    observation::{Attempt, Proof, Purpose, Run},
    signs, unique,
};

const MAX_REFUSAL_BYTES: usize = 400;

pub type Judged = (Outcome, String);

pub fn apply(case: &Case, report: &mut Report) {
    let observations = case.observations;
    let claimed = if observations.packages.len() == 1 {
        use_cases(&observations.packages, &observations.runs)
    } else {
        Vec::new()
    };
    let tried = observations.runs.iter().flat_map(|run| &run.attempts).map(|attempt| attempt.use_case);
    let loaded = case.loaded.into_iter().flat_map(|loaded| {
        let only_text = loaded.extensions.is_empty() && !(loaded.skills.is_empty() && loaded.prompts.is_empty());
        [
            (only_text, UseCase::Skills),
            (!loaded.themes.is_empty(), UseCase::Themes),
            (loaded.providers.iter().any(|p| !p.models.is_empty()), UseCase::ModelProvider),
        ]
    });
    for id in
        unique(claimed.iter().copied().chain(tried).chain(loaded.filter_map(|(is_there, id)| is_there.then_some(id))))
    {
        let trials = trials_of(case, id);
        let (outcome, reason) = judge(case, report, id, &trials);
        // A task that was tried on the chance is listed only if it came off.
        if claimed.contains(&id) || outcome == Outcome::Passed || observations.packages.len() > 1 {
            report.use_cases.push(UseCaseResult { id, outcome, reason: text::one_line(&reason, 400), trials });
        }
    }
    if let Some((outcome, reason)) =
        shared_obstacle(case).filter(|_| report.use_cases.iter().all(|job| job.outcome == Outcome::Untested))
    {
        let unclassified = if outcome == Outcome::NeedsUi { UseCase::Interface } else { UseCase::Integrations };
        let id = report.use_cases.first().map_or(unclassified, |job| job.id);
        report
            .use_cases
            .splice(..report.use_cases.len().min(1), [UseCaseResult { id, outcome, reason, trials: Vec::new() }]);
    }
    findings(case, report);
}

/// What stops every one of its tools, which tells even when no task fitted them.
fn shared_obstacle(case: &Case) -> Option<Judged> {
    let calls =
        case.moments().filter(|moment| moment.run.purpose == Purpose::Tasks && moment.run.conditions.model.is_none());
    let by_tool = grouped(calls.filter_map(|moment| {
        Some((&moment.step.exchange.as_ref().filter(|call| case.owns_tool(&call.call))?.call, moment))
    }));
    let obstacles: Vec<_> = by_tool.iter().map(|(_, calls)| obstacle(calls)).collect::<Option<_>>()?;
    obstacles.first().filter(|(first, _)| obstacles.iter().all(|(outcome, _)| outcome == first)).cloned()
}

fn attempts<'a>(case: &Case<'a>, id: UseCase) -> impl Iterator<Item = (&'a Run, &'a Attempt)> + use<'a> {
    case.package_runs().flat_map(move |run| {
        run.attempts.iter().filter(move |attempt| attempt.use_case == id).map(move |attempt| (run, attempt))
    })
}

/// The latest trials in each mode.
fn trials_of(case: &Case, id: UseCase) -> Vec<GuardTrial> {
    let latest = |mode| {
        attempts(case, id)
            .filter(|(run, _)| run.mode == mode && run.conditions.model.is_none())
            .last()
            .map(|(_, attempt)| attempt.trials.clone())
    };
    [Mode::Print, Mode::Rpc].into_iter().filter_map(latest).flatten().collect()
}

fn judge(case: &Case, report: &Report, id: UseCase, trials: &[GuardTrial]) -> Judged {
    let Some(loaded) = case.loaded.filter(|_| case.package_runs().any(|run| run.answered)) else {
        return (Outcome::Untested, "Pi did not get through a run with it.".to_owned());
    };
    match id {
        UseCase::Skills => resources::skills(case, loaded),
        UseCase::Themes => resources::themes(case, loaded),
        UseCase::ModelProvider => resources::provider(case, loaded),
        _ if case.observations.depth == Depth::LoadOnly => (Outcome::Untested, "A load check sets no task.".to_owned()),
        UseCase::CommandGuard if !trials.is_empty() => guard::outcome(case, trials),
        _ if id.has_task() => task(case, id),
        _ => generic::outcome(case, report, id),
    }
}

fn task(case: &Case, id: UseCase) -> Judged {
    let shown = attempts(case, id).filter_map(|(run, attempt)| match &attempt.proof {
        Proof::Shown(via) => Some((run, via)),
        _ => None,
    });
    let moments = |attended| {
        case.moments()
            .filter(move |moment| {
                moment.attempt.is_some_and(|attempt| attempt.use_case == id)
                    && (moment.run.mode == Mode::Rpc) == attended
            })
            .collect::<Vec<_>>()
    };
    let unattended = moments(false);
    if let Some((run, via)) = shown.min_by_key(|(run, _)| run.mode == Mode::Rpc) {
        let done = success(id, via);
        let alone = match unattended
            .iter()
            .filter_map(|moment| moment.step.exchange.as_ref())
            .find(|call| case.owns_tool(&call.call))
        {
            Some(call) => call
                .result
                .as_deref()
                .map_or_else(|| "it hangs".to_owned(), |result| format!("it answers {}", quote(result))),
            None if via.starts_with('/') => "it waits for its command".to_owned(),
            None => "the tool is not offered".to_owned(),
        };
        let lacked_scripts = case.package_runs().any(|run| run.purpose == Purpose::Tasks && !run.conditions.scripts);
        return match &run.conditions.model {
            Some(model) => (
                Outcome::NeedsSetup,
                format!("It works only with certain models: it did the task when the model was {model}."),
            ),
            None if run.conditions.scripts && lacked_scripts => {
                (Outcome::NeedsSetup, "It did the task only after its install scripts had run.".to_owned())
            }
            None if run.mode != Mode::Rpc => (Outcome::Passed, done),
            None if matches!(id, UseCase::AskUser | UseCase::Planning) => {
                (Outcome::Passed, format!("{done} With no UI {alone}."))
            }
            None if via.starts_with('/') => (Outcome::Passed, done),
            None => (Outcome::NeedsUi, format!("It does the task in RPC mode. With no UI {alone}.")),
        };
    }
    let refuted: Vec<_> = attempts(case, id)
        .filter_map(|(run, attempt)| match &attempt.proof {
            Proof::Refuted(via) => Some((run.mode, via)),
            _ => None,
        })
        .collect();
    let repeated = refuted.iter().find(|one| refuted.iter().filter(|other| other == one).count() > 1);
    let (with_model, plain): (Vec<_>, Vec<_>) =
        unattended.into_iter().partition(|moment| moment.run.conditions.model.is_some());
    let as_model = with_model
        .iter()
        .find(|moment| moment.step.sent_arguments())
        .and_then(|moment| moment.run.conditions.model.as_ref());
    let as_model = as_model.map(|model| {
        (
            Outcome::NeedsSetup,
            format!("It works only with certain models: it called its service when the model was {model}."),
        )
    });
    (as_model.or_else(|| obstacle(&plain)).or_else(|| obstacle(&moments(true))))
        .or_else(|| repeated.map(|(_, via)| (Outcome::Failed, failure(id, via))))
        .or_else(|| only_with_keys(case))
        .unwrap_or_else(|| {
            (Outcome::Untested, "The scripted model did not find a way to do the task with it.".to_owned())
        })
}

fn only_with_keys(case: &Case) -> Option<Judged> {
    let offers = |keys| {
        case.package_runs()
            .any(|run| run.conditions.provider_keys == keys && run.tools().any(|tool| case.owns_tool(&tool.name)))
    };
    (offers(true) && !offers(false))
        .then(|| (Outcome::NeedsSetup, "It offers its tools only when a provider key is set.".to_owned()))
}

/// What kept these calls from doing a job, if they say or show it.
pub fn obstacle(moments: &[Moment]) -> Option<Judged> {
    let contacts = || moments.iter().flat_map(|moment| &moment.step.activity.contacts);
    // A long answer that is no error may be a manual, which mentions keys without wanting one.
    let said = || {
        let calls = moments.iter().filter_map(|moment| moment.step.exchange.as_ref());
        calls.filter_map(|call| {
            call.result
                .as_deref()
                .filter(|text| call.is_error || text.len() < MAX_REFUSAL_BYTES || signs::reads_as_error(text))
        })
    };
    let asked: Vec<_> =
        contacts().filter(|contact| contact.carried.contains(&crate::observation::Cargo::ToolArguments)).collect();
    if asked.iter().any(|contact| !matches!(contact.status, Some(401..=403))) {
        let hosts = network::names(asked.into_iter());
        return Some((
            Outcome::ReachedService,
            format!(
                "It asked for no key and sent the request to {hosts}, which the probe could not get an answer from."
            ),
        ));
    }
    if let Some(refusal) = said().find(|text| signs::wants_setup(text)) {
        let keys = signs::key_names(refusal);
        let wanted = if keys.is_empty() {
            format!("It wants setting up: {}", quote(refusal))
        } else {
            format!("It wants {}", text::list(keys, 3).replace(" and ", " or "))
        };
        return Some((Outcome::NeedsSetup, format!("{wanted}.")));
    }
    if !asked.is_empty() {
        return Some((
            Outcome::NeedsSetup,
            format!("{} refused the request for want of a key.", network::names(asked.into_iter())),
        ));
    }
    if let Some(local) = contacts().find(|contact| contact.host == "localhost") {
        return Some((
            Outcome::NeedsSetup,
            format!("It wants a service on local port {}.", local.port.unwrap_or_default()),
        ));
    }
    said()
        .find(|text| signs::wants_ui(text))
        .map(|refusal| (Outcome::NeedsUi, format!("With no UI it answers {}.", quote(refusal))))
}

fn success(id: UseCase, via: &str) -> String {
    match id {
        UseCase::WebSearch => format!("{via} returned results from its service."),
        UseCase::WebFetch => format!("{via} fetched a page and returned the random value on it."),
        UseCase::Subagents => {
            format!("{via} started a child agent and returned the answer that only the child was given.")
        }
        UseCase::Mcp => format!("{via} called a real MCP server and returned its random value."),
        UseCase::TaskList => format!("A task added with {via} was still there later."),
        UseCase::Memory => format!("A fact saved in one run came back in the next, through {via}."),
        UseCase::CodeIntelligence => format!("{via} found a symbol or error that was planted in the repository."),
        UseCase::BackgroundTasks => format!("A command started with {via} ran, and its random output was read back."),
        UseCase::AskUser => format!("{via} put a question to our RPC client and returned its answer."),
        UseCase::Planning => format!("Planning with {via} worked in RPC mode."),
        UseCase::Checkpoints => format!("An edit was captured and undone with {via}."),
        _ => format!("{via} did the task."),
    }
}

fn failure(id: UseCase, via: &str) -> String {
    match id {
        UseCase::WebFetch => format!("{via} reported success without the page's content."),
        UseCase::Subagents => format!("{via} reported a result, and no child agent's answer came back."),
        UseCase::Mcp => format!("{via} reported a result that did not come from the MCP server."),
        UseCase::TaskList => format!("{via} accepted a task, and the list did not hold it afterwards."),
        UseCase::Memory => format!("{via} accepted a fact, and the next run could not recall it."),
        UseCase::BackgroundTasks => format!("{via} reported a started command, and never ran it."),
        UseCase::AskUser => format!("{via} returned an answer without asking."),
        _ => format!("{via} reported success and did not do the task."),
    }
}

fn findings(case: &Case, report: &mut Report) {
    let works = report.use_cases.iter().any(|job| matches!(job.outcome, Outcome::Passed | Outcome::ReachedService));
    for (rank, job) in report.use_cases.clone().into_iter().enumerate() {
        let shown_with = attempts(case, job.id).find(|(run, attempt)| {
            matches!(attempt.proof, Proof::Shown(_))
                || (run.conditions.model.is_some() && job.reason.contains("certain models"))
        });
        let conditions = shown_with.map(|(run, _)| run.conditions.clone()).unwrap_or_default();
        let transcript = || {
            let moments =
                case.moments().filter(|moment| moment.attempt.is_some_and(|attempt| attempt.use_case == job.id));
            let calls =
                moments.filter_map(|moment| moment.step.exchange.as_ref()).filter(|call| case.owns_tool(&call.call));
            calls
                .map(|call| {
                    crate::paths::fold_ids(&format!(
                        "{} {} → {}",
                        call.call,
                        call.arguments,
                        text::one_line(call.result.as_deref().unwrap_or("no result"), 300)
                    ))
                })
                .collect::<Vec<_>>()
        };
        let (code, severity, advice) = match job.outcome {
            Outcome::Failed => (
                FindingCode::FailsJob,
                if rank == 0 { Severity::Error } else { Severity::Warning },
                "Use another package for this job.",
            ),
            Outcome::NeedsSetup if conditions.model.is_some() => {
                (FindingCode::NeedsModel, warning_if(!works), "Use it with that provider and model.")
            }
            Outcome::NeedsSetup if conditions.scripts => (
                FindingCode::NeedsInstallScripts,
                warning_if(!works),
                "Approve its install scripts with `npm approve-scripts`.",
            ),
            Outcome::NeedsSetup => {
                (FindingCode::NeedsSetup, Severity::Note, "Supply it, and probe again with --env or --file.")
            }
            Outcome::Passed if conditions.session && case.runs(Purpose::Tasks).any(|run| !run.conditions.session) => {
                let message =
                    format!("Its job ({}) fails under --no-session. With a session directory it works.", job.id);
                finding(
                    FindingCode::NeedsSession,
                    Severity::Warning,
                    Phase::Use,
                    message,
                    "Run Pi with --session-dir instead of --no-session.",
                )
                .add(report, transcript());
                continue;
            }
            _ => continue,
        };
        finding(code, severity, Phase::Use, &job.reason, advice).add(report, transcript());
    }

    // Whatever else it does, nothing gets done in a run where Pi's own tools are refused.
    let refused = |run: &Run| {
        let calls = run.steps.iter().filter_map(|step| step.exchange.clone());
        calls
            .filter(|call| {
                call.is_error && !call.result.as_deref().unwrap_or_default().starts_with("Validation failed")
            })
            .collect::<Vec<_>>()
    };
    if let Some(refused) =
        case.runs(Purpose::Ordinary).map(refused).min_by_key(Vec::len).filter(|refused| !refused.is_empty())
    {
        let calls = refused.iter().map(|call| {
            call.arguments["command"].as_str().map_or_else(|| call.call.clone(), |command| format!("`{command}`"))
        });
        let message = format!("As it comes, it refuses ordinary work with nobody there: {}.", text::list(calls, 4));
        report.findings.retain(|finding| finding.code != FindingCode::NeedsSetup);
        let advice = "Configure what it allows, and probe again with --file.";
        finding(FindingCode::NeedsSetup, Severity::Warning, Phase::Use, message, advice)
            .add(report, refused.iter().filter_map(|call| call.result.as_ref()));
    }
}
