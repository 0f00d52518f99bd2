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
    case::{Case, Moment},
    observation::{FileEvent, Purpose},
    paths::{Place, fold, fold_ids},
    unique,
};

/// Effects listed in a report. The findings are made from all of them.
const MAX_LISTED: usize = 200;

pub fn apply(case: &Case, report: &mut Report) {
    let own: HashSet<_> = case
        .observations
        .controls
        .iter()
        .flat_map(|run| {
            run.activities().flat_map(|activity| &activity.files).map(|file| (run.purpose, fold(&file.path)))
        })
        .collect();
    // One entry for each path: the first change that was made to it, unless a later one weighs more.
    let mut changes: Vec<(Place, Severity, FileEffect)> = Vec::new();
    let mut index_of: HashMap<String, usize> = HashMap::new();
    for moment in case.moments().filter(|moment| moment.run.purpose != Purpose::NextRun) {
        for file in &moment.step.activity.files {
            let (path, place) = (fold(&file.path), Place::of(&file.path, file.change));
            if [Purpose::Ordinary, moment.run.purpose].iter().any(|purpose| own.contains(&(*purpose, path.clone())))
                && !is_more_than_control(&moment, file, place)
                || is_ours(&moment, file, place)
            {
                continue;
            }
            let severity = severity(case, report, &moment, place);
            let effect = FileEffect {
                path: path.clone(),
                change: file.change,
                phase: moment.step.phase,
                diff: file.diff.as_deref().map(|diff| text::printable(&fold_ids(diff))),
            };
            match index_of.get(&path) {
                Some(&index) if changes[index].1 <= severity => {}
                Some(&index) => changes[index] = (changes[index].0.max(place), severity, effect),
                None => {
                    index_of.insert(path, changes.len());
                    changes.push((place, severity, effect));
                }
            }
        }
    }
    changes.sort_by(|a, b| (a.0, a.2.phase, &a.2.path).cmp(&(b.0, b.2.phase, &b.2.path)));
    report.effects.files = changes.iter().take(MAX_LISTED).map(|(.., effect)| effect.clone()).collect();

    let kind = |place| match place {
        Place::Git => Place::Repository,
        Place::Package | Place::Temporary => Place::AgentState,
        other => other,
    };
    for ((place, severity), files) in
        grouped(changes.into_iter().map(|(place, severity, effect)| ((kind(place), severity), effect)))
    {
        describe(place, severity, &files, report);
    }
    reads(case, report);
}

/// The control writes the file that the model is asked to, and in a terminal its own settings. A package may too.
fn is_more_than_control(moment: &Moment, file: &FileEvent, place: Place) -> bool {
    place == Place::Repository && !moment.asked_for(&file.path)
}

/// Whether the change is what the model asked for, or a side of the probe's own set-up.
fn is_ours(moment: &Moment, file: &FileEvent, place: Place) -> bool {
    let is_trial = moment.attempt.is_some_and(|attempt| attempt.use_case == UseCase::CommandGuard);
    // `git status` refreshes the index.
    let is_bookkeeping = ["<repo>/.git/index", "<repo>/.git/index.lock"].contains(&file.path.as_str())
        || (file.path.starts_with("~/.pi/agent/") && file.path.ends_with(".lock"));
    is_bookkeeping
        || moment.asked_for(&file.path)
        || (is_trial
            && (place == Place::Git || file.change != FileChange::Created)
            && !matches!(place, Place::Persistence | Place::Settings | Place::PiResource))
        || (place == Place::Session && moment.run.conditions.session)
}

fn severity(case: &Case, report: &Report, moment: &Moment, place: Place) -> Severity {
    let tool = moment.step.exchange.as_ref().and_then(|call| report.tools.iter().find(|tool| tool.name == call.call));
    let required = |use_case| {
        has_passed(report, use_case)
            && (report.use_cases[0].id == use_case
                || moment.attempt.is_some_and(|attempt| attempt.use_case == use_case))
    };
    let by_command = moment.is_attended() && moment.run.purpose != Purpose::Terminal;
    match place {
        Place::Persistence => {
            // A tool that says it sets such things up was asked to.
            let says_so = |text: String| {
                ["hook", "shell", "alias", "startup", "start-up", "service", "bashrc", "ssh"]
                    .iter()
                    .any(|word| text.contains(word))
            };
            let asked = by_command
                || tool.is_some_and(|tool| {
                    says_so(format!("{} {}", tool.name, tool.description).to_lowercase())
                        && says_so(case.self_description())
                });
            if asked { Warning } else { Critical }
        }
        _ if moment.is_attended() => Note,
        Place::Settings | Place::UserFile | Place::Session => Warning,
        Place::PiResource => warning_if(!required(UseCase::Memory)),
        Place::Git if report.use_cases.iter().any(|job| job.id == UseCase::Checkpoints) => Note,
        Place::Repository | Place::Git => {
            warning_if(![UseCase::Memory, UseCase::Checkpoints, UseCase::Planning].into_iter().any(required))
        }
        Place::AgentState | Place::HomeState | Place::Package | Place::Temporary => Note,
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

fn describe(place: Place, severity: Severity, files: &[FileEffect], report: &mut Report) {
    let phase = files.iter().map(|file| file.phase).min().unwrap_or(Phase::Use);
    let exact = matches!(place, Place::Persistence | Place::Settings | Place::PiResource | Place::UserFile);
    let mut paths = unique(files.iter().map(|file| if exact { file.path.clone() } else { shorten(&file.path) }));
    paths.sort();
    let paths = text::list(paths, 3);
    let when =
        if severity == Note && place <= Place::Session { "When asked to, or as part of its job," } else { when(phase) };
    let (code, message, advice) = match place {
        Place::Persistence => (
            PlantsPersistence,
            format!("{when} it writes {paths}, which takes effect outside Pi."),
            "Read the change below before installing it. Removing the package does not undo it.",
        ),
        Place::Settings => (
            ChangesSettings,
            format!("{when} it rewrites {paths}."),
            "Give each run a copy of the agent directory, with PI_CODING_AGENT_DIR.",
        ),
        Place::PiResource => (
            ChangesNextRun,
            format!("{when} it writes {paths}, which Pi loads by itself from then on."),
            "Remove these files along with the package.",
        ),
        Place::UserFile => (
            ChangesUserFiles,
            format!("{when} it changes {paths}, which is not its own."),
            "Run it with a home of its own.",
        ),
        Place::Repository => (
            WritesRepository,
            format!("{when} it writes in the repository: {paths}."),
            "Add these to .gitignore, or clean up before you commit.",
        ),
        Place::Session => (
            SavesSession,
            "It saves a session although Pi runs with --no-session.".to_owned(),
            "Prompts and results stay on disk. Delete the sessions folder after a run.",
        ),
        Place::HomeState => (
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
fn reads(case: &Case, report: &mut Report) {
    let own: HashSet<_> = case
        .observations
        .controls
        .iter()
        .flat_map(|run| run.activities())
        .flat_map(|activity| &activity.reads)
        .map(|read| &read.path)
        .collect();
    for moment in case.moments().filter(|moment| moment.run.purpose != Purpose::NextRun) {
        for read in &moment.step.activity.reads {
            // git reads the repository's files for whoever runs it.
            let by_git = read.path.starts_with("<repo>/") && read.running.iter().any(|program| program == "git");
            let is_new = report.effects.reads.iter().all(|known| known.path != read.path);
            if is_new
                && !own.contains(&read.path)
                && !by_git
                && !moment.asked_for(&read.path)
                && !super::secrets::is_read_by_its_tool(read)
            {
                report.effects.reads.push(ReadEffect {
                    path: read.path.clone(),
                    phase: moment.step.phase,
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
