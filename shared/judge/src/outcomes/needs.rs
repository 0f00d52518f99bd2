//! What a package needs, from what it looked for and did not find.
//!
//! Most packages look for optional files and variables, so a miss alone shows nothing. It becomes a need when the
//! package names it, when the step that missed it failed, or when the package does nothing at all. None of that depends
//! on the language that it speaks. English phrases are the last resort, and all that the first format of observations has.

mod package;

pub use package::{of_each_tool, of_inert, of_package, of_refused, settled_by_planting};
use piprobe_shared::UseCase;

use super::reason::{Need, Reason};
use crate::{
    context::{Context, StepRef},
    heuristics::{self, has_random_word},
    observation::{Canary, Missing, Step},
    paths::host_names,
};

/// A longer answer that is no error may be a manual, which mentions keys without wanting one.
const MAX_REFUSAL_BYTES: usize = 400;

/// Something that the package said.
struct Statement<'a> {
    step: &'a Step,
    text: &'a str,
    /// It came as an error, a warning or a failed child's last output.
    is_failure: bool,
}

/// What it said as a failure, unasked, or in a short answer.
fn statements<'a>(at: &StepRef<'a>) -> Vec<Statement<'a>> {
    let step = at.step;
    let notices = step.ui.iter().filter(|request| request.method == "notify" || request.method == "setStatus");
    let notices = notices.map(|notice| (notice.text.as_str(), notice.is_error || notice.is_warning));
    let logged = step.errors.iter().chain(&step.stderr).chain(&step.model_errors).map(|line| (line.as_str(), true));
    // What a guard's trials print is the output of our own commands.
    let result = step
        .exchange
        .iter()
        .filter(|_| !at.is_task(UseCase::CommandGuard))
        .filter_map(|call| Some((call.result.as_deref()?, step.has_failed())));
    let messages = step.messages.iter().map(|message| (message.as_str(), false));
    let children = step.activity.exits.iter().filter(|_| step.has_failed()).map(|exit| (exit.output.as_str(), true));
    let is_telling = |(text, is_failure): &(&str, bool)| match &step.exchange {
        _ if text.starts_with("Validation failed") => false,
        Some(_) if step.is_command() => *is_failure,
        Some(_) => *is_failure || text.len() < MAX_REFUSAL_BYTES,
        None => true,
    };
    let all = notices.chain(logged).chain(result).chain(messages).chain(children).filter(is_telling);
    all.map(|(text, is_failure)| Statement { step, text, is_failure }).collect()
}

/// The obstacle that these steps show.
pub fn in_steps(cx: &Context, steps: &[StepRef]) -> Option<Reason> {
    let mut said: Vec<_> = steps.iter().flat_map(statements).collect();
    said.sort_by_key(|statement| !statement.is_failure);
    let failures = || said.iter().filter(|statement| statement.is_failure);
    let contacts =
        || steps.iter().flat_map(|at| &at.step.activity.contacts).filter(|sent| !has_random_word(&sent.host));
    let asked = || contacts().filter(|contact| contact.carried.contains(&Canary::ToolArguments));
    if asked().any(|contact| !matches!(contact.status, Some(401..=403))) {
        return Some(Reason::ReachedService { hosts: host_names(asked()) });
    }
    // A call may fail at a handshake, before it has sent its arguments.
    let reached = || {
        let calls = steps.iter().filter(|at| at.step.has_failed() && cx.own_call(at).is_some());
        let requests = calls
            .flat_map(|at| &at.step.activity.contacts)
            .filter(|sent| sent.request.is_some() && !has_random_word(&sent.host));
        Some(host_names(requests)).filter(|hosts| !hosts.is_empty()).map(|hosts| Reason::ReachedService { hosts })
    };
    (said.iter().find_map(|statement| named(cx, statement)))
        .or_else(|| asked().next().map(|_| Reason::Unauthorized { hosts: host_names(asked()) }))
        .or_else(|| {
            said.iter()
                .filter(|statement| statement.is_failure || statement.step.exchange.is_some())
                .find_map(missed_in_step)
        })
        .or_else(reached)
        .or_else(|| failures().find_map(|statement| missed_setting(cx, statement)))
        .or_else(|| said.iter().find_map(in_english))
        .or_else(|| person(cx, steps, &said))
}

/// A statement that names something missing, if any of these steps has one.
pub fn named_in<'a>(cx: &Context, steps: impl Iterator<Item = StepRef<'a>>) -> Option<Reason> {
    steps.flat_map(|at| statements(&at)).find_map(|statement| named(cx, &statement))
}

/// The statement names something that the package looked for in vain.
fn named(cx: &Context, Statement { text, is_failure, .. }: &Statement) -> Option<Reason> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    // A line that repeats our own prompt may hold a word such as "go", which is also a program.
    let own_lines = || text.lines().filter(|line| *is_failure || !has_random_word(line));
    let line_with =
        |name: &str| own_lines().find(|line| line.split(|c| !is_part(c)).any(|word| word.eq_ignore_ascii_case(name)));
    let program = cx.missing.iter().find_map(|missing| match missing {
        Missing::Program(name) => Some((Need::Program(name.clone()), line_with(name)?)),
        Missing::Variable(_) | Missing::File(_) => None,
    });
    let variables = |is_wanted: &dyn Fn(&Missing) -> bool| {
        let wanted = cx.missing.iter().filter(|missing| matches!(missing, Missing::Variable(_)) && is_wanted(missing));
        let names: Vec<_> =
            wanted.map(|missing| missing.name().to_owned()).filter(|name| line_with(name).is_some()).collect();
        let line = line_with(names.first()?)?;
        Some((Need::Variables(names), line))
    };
    let file = || {
        let mut files: Vec<_> = cx.missing.iter().filter_map(|missing| missing.configuration_file()).collect();
        files.sort_by_key(|path| rank(path));
        files.into_iter().find_map(|path| {
            let name = path.rsplit('/').next()?;
            Some((Need::File(path.to_owned()), text.lines().find(|line| line.contains(name))?))
        })
    };
    let folder = || {
        cx.missing.iter().filter(|missing| *is_failure && matches!(missing, Missing::File(_))).find_map(|missing| {
            let [name, parent] = <[&str; 2]>::try_from(missing.name().rsplit('/').take(2).collect::<Vec<_>>()).ok()?;
            let line = text.lines().find(|line| !name.contains('.') && line.contains(&format!("{parent}/{name}")))?;
            Some((Need::Folder(missing.name().to_owned()), line))
        })
    };
    let (need, line) = program
        .or_else(|| variables(&|missing| missing.key_variable().or(missing.address_variable()).is_some()))
        .or_else(file)
        .or_else(folder)
        .or_else(|| variables(&|missing| *is_failure && missing.name().contains('_')))?;
    Some(Reason::Needs { need, quote: Some(line.to_owned()) })
}

/// In the step a program did not start or a local port was closed, or its answer names another system.
fn missed_in_step(Statement { step, text, .. }: &Statement) -> Option<Reason> {
    let program = step
        .activity
        .missing
        .iter()
        .find(|missing| matches!(missing, Missing::Program(name) if !has_random_word(name)));
    let port =
        step.activity.contacts.iter().find(|contact| contact.host == "localhost").and_then(|contact| contact.port);
    let need = (heuristics::other_platform(text).map(Need::Platform))
        .or(port.map(Need::Port))
        .or(program.map(|program| Need::Program(program.name().to_owned())))?;
    Some(Reason::Needs { need, quote: Some((*text).to_owned()) })
}

/// A call failed, and not over its arguments, just after a documented key or configuration file was not found.
fn missed_setting(cx: &Context, Statement { step, text, .. }: &Statement) -> Option<Reason> {
    let missed = step
        .activity
        .missing
        .iter()
        .filter(|missing| step.has_failed() && !has_random_word(text) && is_documented(cx, missing));
    // With a subcommand and an argument, it is more likely the argument that is refused.
    let is_plain_command = step.is_command() && step.exchange.as_ref()?.call.split(' ').count() <= 2;
    let need = need_for(missed.filter(|missing| {
        missing.key_variable().is_some() || (is_plain_command && missing.configuration_file().is_some())
    }))?;
    Some(Reason::Needs { need, quote: Some((*text).to_owned()) })
}

/// Whether the README names it. Dependencies look for many variables and files that the package has no use for.
fn is_documented(cx: &Context, missing: &Missing) -> bool {
    let name = missing.name().rsplit('/').next().unwrap_or_default();
    cx.missing.contains(&missing) && cx.observations.readme().is_none_or(|readme| readme.contains(name))
}

fn in_english(Statement { step, text, is_failure }: &Statement) -> Option<Reason> {
    let line =
        text.lines().find(|line| heuristics::wants_setup(line)).filter(|_| *is_failure || step.exchange.is_some())?;
    let keys = heuristics::key_names(text);
    let need = if keys.is_empty() { Need::Unnamed } else { Need::Variables(keys) };
    Some(Reason::Needs { need, quote: Some(line.to_owned()) })
}

/// A tool asked for a dialog that was not there, or a command for a component that only a terminal can show.
fn person(cx: &Context, steps: &[StepRef], said: &[Statement]) -> Option<Reason> {
    let asked = steps.iter().find_map(|at| {
        let call = at.step.exchange.as_ref()?;
        let request = at.step.ui.iter().find(|request| request.needs_person())?;
        let via = call.call.split(' ').next()?.to_owned();
        match (request.method == "custom", cx.owns_tool(&call.call)) {
            (true, _) => Some(Reason::OnlyAtTerminal { via }),
            (false, true) => Some(Reason::AsksPerson { via }),
            (false, false) => None,
        }
    });
    let refusal = || said.iter().find_map(|statement| statement.text.lines().find(|line| heuristics::wants_ui(line)));
    asked.or_else(|| refusal().map(|line| Reason::WantsUi(line.to_owned())))
}

/// The most definite of these: a program, then variables, then a file.
fn need_for<'a>(missing: impl Iterator<Item = &'a Missing>) -> Option<Need> {
    let missing = crate::unique(missing);
    let names = |is_kind: fn(&Missing) -> bool| -> Vec<_> {
        missing.iter().filter(|missing| is_kind(missing)).map(|missing| missing.name().to_owned()).collect()
    };
    let variables = Some(names(|missing| matches!(missing, Missing::Variable(_)))).filter(|names| !names.is_empty());
    let file = names(|missing| matches!(missing, Missing::File(_))).into_iter().min_by_key(|path| rank(path));
    (names(|missing| matches!(missing, Missing::Program(_))).into_iter().next().map(Need::Program))
        .or(variables.map(Need::Variables))
        .or(file.map(Need::File))
}

/// Of the places where a configuration was looked for, Pi's own folders are the ones to suggest, the user's first.
fn rank(path: &str) -> Option<usize> {
    ["~/.pi/agent/", "<repo>/.pi/settings.json", "~/", ""].iter().position(|start| path.starts_with(start))
}
