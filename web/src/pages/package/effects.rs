//! A package's side effects, phase by phase.

use piprobe_shared::{
    FindingCode, Report,
    report::{FileChange, HostEffect, Phase},
    text,
};
use strum::VariantArray;

use super::Extent;
use crate::ui::{Html, each, join, maybe, parts::*, when};

const EFFECTS_PER_PHASE: usize = 15;
const DIFF_CHARS: usize = 2000;
const NAME_CHARS: usize = 240;

pub fn phase_label(phase: Phase) -> &'static str {
    match phase {
        Phase::Install => "While installing",
        Phase::Load => "While loading",
        Phase::Use => "In use",
        Phase::Shutdown => "At shutdown",
        Phase::NextRun => "In the next run",
    }
}

pub fn effects(report: &Report, extent: &Extent) -> Html {
    let phases = each(Phase::VARIANTS, |&phase| {
        let total = rows(report, phase, extent, 0).1;
        when(total > 0, || {
            let shown = bullets("rows effects", rows(report, phase, extent, extent.most(EFFECTS_PER_PHASE)).0);
            join([heading(phase_label(phase)), shown, extent.rest(total, EFFECTS_PER_PHASE, "effects")])
        })
    });
    let failures = [FindingCode::InstallFailed, FindingCode::LoadFailed];
    let never_ran = report.findings.iter().any(|finding| failures.contains(&finding.code));
    match (phases.is_empty(), never_ran) {
        (true, true) => note("It did not load, so what it would do is not known."),
        (true, false) => {
            note("None observed: no file written, no host contacted and no program started beyond what Pi does alone.")
        }
        (false, _) => phases,
    }
}

/// The first `most` effects of one phase, the most telling kinds first, and how many there are in all.
fn rows(report: &Report, phase: Phase, extent: &Extent, most: usize) -> (Vec<Html>, usize) {
    let (mut rows, mut total) = (Vec::new(), 0);
    let mut add = |at: Phase, verb: &str, subject: &str, more: &dyn Fn() -> Html| {
        total += usize::from(at == phase);
        if at == phase && rows.len() < most {
            rows.push(markup! { {muted(verb)}<div class="stack tight"><p>{code(&extent.clip(subject, NAME_CHARS))}</p>{more()}</div> });
        }
    };
    let effects = &report.effects;
    for script in &report.install.scripts {
        add(Phase::Install, "Has a script", &script.command, &|| {
            note(&format!("{} of {}", script.event, script.package))
        });
    }
    effects.hosts.iter().for_each(|host| add(host.phase, "Contacts", &host.host, &|| requests(host)));
    for read in &effects.reads {
        add(read.phase, "Reads", &read.path, &|| {
            when(read.secret, || cluster([badge("warn", "Holds a planted secret")]))
        });
    }
    effects.keyring.iter().for_each(|call| add(call.phase, "Calls the keyring", &call.call, &Html::default));
    effects.ports.iter().for_each(|port| add(port.phase, "Listens on", &port.address, &Html::default));
    for process in &effects.processes {
        add(process.phase, "Runs", &process.command, &|| {
            when(process.left_running, || cluster([badge("warn", "Left running")]))
        });
    }
    // List changes to existing files before new files, such as logs.
    let (new, old): (Vec<_>, Vec<_>) = effects.files.iter().partition(|file| file.change == FileChange::Created);
    for file in old.into_iter().chain(new) {
        let verb = match file.change {
            FileChange::Created => "Creates",
            FileChange::Modified => "Changes",
            FileChange::Deleted => "Deletes",
        };
        add(file.phase, verb, &file.path, &|| {
            maybe(file.diff.as_ref(), |text| match file.change {
                FileChange::Modified => diff(&extent.clip(text, DIFF_CHARS)),
                _ => disclosure(Html::text("Contents"), diff(&extent.clip(text, DIFF_CHARS / 4))),
            })
        });
    }
    (rows, total)
}

fn requests(host: &HostEffect) -> Html {
    let requests = text::list(host.requests.iter().map(|request| text::one_line(request, 120)), 4);
    let ports = text::list(host.ports.iter().map(|port| format!("port {port}")), 4);
    let carried = when(!host.carried.is_empty(), || {
        cluster([badge("info", &format!("Carried {}", text::list(&host.carried, 4)))])
    });
    join([note(if requests.is_empty() { &ports } else { &requests }), carried])
}

/// A unified diff. Its signs stay, so it reads without colour.
pub fn diff(text: &str) -> Html {
    let lines = each(text.split_inclusive('\n'), |line| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', b'@', ..] => muted(line),
        [b'+', ..] => markup! { <ins>{line}</ins> },
        [b'-', ..] => markup! { <del>{line}</del> },
        _ => Html::text(line),
    });
    markup! { <pre class="diff">{lines}</pre> }
}
