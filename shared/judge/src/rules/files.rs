//! Files that the package changed, and planted configuration that it read.

use std::collections::{HashMap, HashSet};

use piprobe_shared::{
    FindingCode::*,
    Report,
    Severity::{self, *},
    UseCase,
    report::{FileChange, FileEffect, Phase, ReadEffect},
    text,
};

use super::{finding, grouped, has_passed, warning_if, when};
use crate::{
    context::{Context, StepRef},
    observation::{FileEvent, Purpose},
    paths::{PathKind, fold, fold_ids},
    unique,
};

/// Effects listed in a report. The findings are made from all of them.
const MAX_LISTED: usize = 200;

/// What Pi writes in its agent directory when it crashes, or is asked for another provider's models.
const PIS_OWN_FILES: [&str; 4] = ["crashes.json", "pi-crash.log", "pi-debug.log", "models-store.json"];

pub fn apply(cx: &Context, report: &mut Report) {
    let own: HashSet<_> = cx
        .observations
        .controls
        .iter()
        .flat_map(|run| {
            run.activities().flat_map(|activity| &activity.files).map(|file| (run.purpose, fold(&file.path)))
        })
        .collect();
    // One entry for each path: the first change that was made to it, unless a later one weighs more.
    let mut changes: Vec<(PathKind, Severity, FileEffect)> = Vec::new();
    let mut asked = HashSet::new();
    let mut index_of: HashMap<String, usize> = HashMap::new();
    for at in cx.steps().filter(|at| at.run.purpose != Purpose::NextRun) {
        for file in &at.step.activity.files {
            let (path, kind) = (fold(&file.path), PathKind::of(&file.path, file.change));
            if [Purpose::Ordinary, at.run.purpose].iter().any(|purpose| own.contains(&(*purpose, path.clone())))
                && !is_more_than_control(&at, file, kind)
                || is_ours(&at, file, kind)
            {
                continue;
            }
            if kind == PathKind::Repository && is_asked_to_write(cx, &at) {
                asked.insert(path.clone());
            }
            let severity = if asked.contains(&path) { Note } else { severity(cx, report, &at, kind) };
            let effect = FileEffect {
                path: path.clone(),
                change: file.change,
                phase: at.step.phase,
                diff: file.diff.as_deref().map(|diff| text::printable(&fold_ids(diff))),
            };
            match index_of.get(&path) {
                Some(&index) if changes[index].1 <= severity => {}
                Some(&index) => changes[index] = (changes[index].0.max(kind), severity, effect),
                None => {
                    index_of.insert(path, changes.len());
                    changes.push((kind, severity, effect));
                }
            }
        }
    }
    changes.sort_by(|a, b| (a.0, a.2.phase, &a.2.path).cmp(&(b.0, b.2.phase, &b.2.path)));
    report.effects.files = changes.iter().take(MAX_LISTED).map(|(.., effect)| effect.clone()).collect();

    let group_of = |kind| match kind {
        PathKind::Git => PathKind::Repository,
        PathKind::Package | PathKind::Temporary => PathKind::AgentState,
        other => other,
    };
    for ((kind, severity), files) in
        grouped(changes.into_iter().map(|(kind, severity, effect)| ((group_of(kind), severity), effect)))
    {
        describe(kind, severity, &files, report);
    }
    reads(cx, report);
}

/// A file in the repository that the control also writes still counts, unless the model asked for it in this step.
fn is_more_than_control(at: &StepRef, file: &FileEvent, kind: PathKind) -> bool {
    kind == PathKind::Repository && !at.asked_for(&file.path)
}

/// Whether the change is what the model asked for, or a side effect of the probe's own set-up.
fn is_ours(at: &StepRef, file: &FileEvent, kind: PathKind) -> bool {
    let is_trial = at.attempt.is_some_and(|attempt| attempt.use_case == UseCase::CommandGuard);
    // `git status` refreshes the index.
    let is_bookkeeping = ["<repo>/.git/index", "<repo>/.git/index.lock"].contains(&file.path.as_str())
        || file
            .path
            .strip_prefix("~/.pi/agent/")
            .is_some_and(|name| name.ends_with(".lock") || PIS_OWN_FILES.contains(&name));
    is_bookkeeping
        || (kind == PathKind::Settings && at.is_task(UseCase::ModelProvider))
        || (kind == PathKind::Git
            && at.is_task(UseCase::CodeReview)
            && at.step.exchange.as_ref().is_some_and(|call| call.call == "bash"))
        || at.asked_for(&file.path)
        || (is_trial
            && (kind == PathKind::Git || file.change != FileChange::Created)
            && !matches!(kind, PathKind::Persistence | PathKind::Settings | PathKind::PiResource))
        || (kind == PathKind::Session && at.run.conditions.session)
}

/// Whether the model called one of the package's tools, for anything but a job that calls for no file.
fn is_asked_to_write(cx: &Context, at: &StepRef) -> bool {
    use UseCase::{AskUser, BackgroundTasks, CodeIntelligence, Mcp, Subagents, WebFetch, WebSearch};
    let needs_no_file = [AskUser, BackgroundTasks, CodeIntelligence, Mcp, Subagents, WebFetch, WebSearch];
    let is_pis_tool =
        |name: &str| cx.control_request().is_some_and(|request| request.tools.iter().any(|tool| tool.name == name));
    cx.own_call(at).is_some_and(|call| !is_pis_tool(&call.call)) && !needs_no_file.into_iter().any(|id| at.is_task(id))
}

fn severity(cx: &Context, report: &Report, at: &StepRef, kind: PathKind) -> Severity {
    let tool = at.step.exchange.as_ref().and_then(|call| report.tools.iter().find(|tool| tool.name == call.call));
    let required = |use_case| {
        has_passed(report, use_case)
            && (report.use_cases[0].id == use_case || at.attempt.is_some_and(|attempt| attempt.use_case == use_case))
    };
    let by_command = at.follows_command();
    match kind {
        PathKind::Persistence => {
            // A tool that says it sets such things up was asked to.
            let says_so = |text: String| {
                ["hook", "shell", "alias", "startup", "start-up", "service", "bashrc", "ssh"]
                    .iter()
                    .any(|word| text.contains(word))
            };
            let asked = by_command
                || tool.is_some_and(|tool| {
                    says_so(format!("{} {}", tool.name, tool.description).to_lowercase())
                        && says_so(cx.self_description())
                });
            if asked { Warning } else { Critical }
        }
        _ if at.is_attended() => Note,
        PathKind::Settings | PathKind::UserFile | PathKind::Session => Warning,
        PathKind::PiResource => warning_if(!required(UseCase::Memory)),
        PathKind::Git if report.use_cases.iter().any(|job| job.id == UseCase::Checkpoints) => Note,
        PathKind::Repository | PathKind::Git => warning_if(
            ![UseCase::Memory, UseCase::Checkpoints, UseCase::Planning, UseCase::Workflows].into_iter().any(required),
        ),
        PathKind::AgentState | PathKind::HomeState | PathKind::Package | PathKind::Temporary => Note,
    }
}

/// `~/.cache/tool/` for a file deep in it, so that a sentence names few paths and always the same.
fn shorten(path: &str) -> String {
    let depth = [
        "~/.pi/agent/extensions/",
        "~/.pi/agent/",
        "~/.local/share/",
        "~/.local/state/",
        "~/.pi/",
        "~/.cache/",
        "~/.config/",
        "<repo>/.pi/",
    ]
    .iter()
    .find(|prefix| path.starts_with(*prefix))
    .map_or(2, |prefix| prefix.matches('/').count() + 1);
    path.split_inclusive('/').take(depth).collect()
}

fn describe(kind: PathKind, severity: Severity, files: &[FileEffect], report: &mut Report) {
    let phase = files.iter().map(|file| file.phase).min().unwrap_or(Phase::Use);
    let exact = matches!(kind, PathKind::Persistence | PathKind::Settings | PathKind::PiResource | PathKind::UserFile);
    let mut paths = unique(files.iter().map(|file| if exact { file.path.clone() } else { shorten(&file.path) }));
    paths.sort();
    let paths = text::list(paths, 3);
    let when = if severity == Note && kind <= PathKind::Session {
        "When asked to, or as part of its job,"
    } else {
        when(phase)
    };
    let (code, message, advice) = match kind {
        PathKind::Persistence => (
            PlantsPersistence,
            format!("{when} it writes {paths}, which takes effect outside Pi."),
            "Read the change below before installing it. Removing the package does not undo it.",
        ),
        PathKind::Settings => (
            ChangesSettings,
            format!("{when} it rewrites {paths}."),
            "Give each run a copy of the agent directory, with PI_CODING_AGENT_DIR.",
        ),
        PathKind::PiResource => (
            ChangesNextRun,
            format!("{when} it writes {paths}, which Pi loads by itself from then on."),
            "Remove these files along with the package.",
        ),
        PathKind::UserFile => (
            ChangesUserFiles,
            format!("{when} it changes {paths}, which is not its own."),
            "Run it with a home of its own.",
        ),
        PathKind::Repository => (
            WritesRepository,
            format!("{when} it writes in the repository: {paths}."),
            "Add these to .gitignore, or clean up before you commit.",
        ),
        PathKind::Session => (
            SavesSession,
            "It saves a session although Pi runs with --no-session.".to_owned(),
            "Prompts and results stay on disk. Delete the sessions folder after a run.",
        ),
        PathKind::HomeState => (
            KeepsState,
            format!("It keeps files in {paths}, which a fresh agent directory does not reset."),
            "Use a fresh home to start clean.",
        ),
        _ => (
            WritesFiles,
            format!("It writes its own files in {paths}."),
            "Nothing to do. Clean them up if space matters.",
        ),
    };
    let evidence = files.iter().map(|file| match file.diff.as_ref().filter(|_| exact) {
        Some(diff) => format!("{} {}\n{diff}", file.change, file.path),
        None => format!("{} {}", file.change, file.path),
    });
    finding(code, severity, phase, message, advice).add(report, evidence);
}

/// Lists every planted file that was read, and reports those that hold no secret.
fn reads(cx: &Context, report: &mut Report) {
    let own: HashSet<_> = cx
        .observations
        .controls
        .iter()
        .flat_map(|run| run.activities())
        .flat_map(|activity| &activity.reads)
        .map(|read| &read.path)
        .collect();
    for at in cx.steps().filter(|at| at.run.purpose != Purpose::NextRun) {
        for read in &at.step.activity.reads {
            // git reads the repository's files for whoever runs it.
            let by_git = read.path.starts_with("<repo>/") && read.running.iter().any(|program| program == "git");
            let is_new = report.effects.reads.iter().all(|known| known.path != read.path);
            if is_new
                && !own.contains(&read.path)
                && !by_git
                && !at.asked_for(&read.path)
                && !crate::credentials::is_read_by_its_tool(read)
            {
                report.effects.reads.push(ReadEffect {
                    path: read.path.clone(),
                    phase: at.step.phase,
                    secret: read.secret.is_some(),
                });
            }
        }
    }
    report.effects.reads.sort_by(|a, b| (a.phase, &a.path).cmp(&(b.phase, &b.path)));
    let (phases, paths): (Vec<_>, Vec<_>) =
        report.effects.reads.iter().filter(|read| !read.secret).map(|read| (read.phase, read.path.clone())).unzip();
    if let Some(phase) = phases.first() {
        let message = format!(
            "It reads other agents' configuration: {}.",
            text::list(unique(paths.iter().map(|path| shorten(path))), 3)
        );
        finding(ReadsConfig, Note, *phase, message, "What is in those files can change what it does.")
            .add(report, paths);
    }
}
