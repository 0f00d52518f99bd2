//! Names that several packages register, and what Pi does about each.

use std::collections::BTreeMap;

use super::{
    Conflict, ConflictEffect, ConflictKind, JointRun, Member, conflict_fix,
    registration::{Owner, names},
};
use crate::text;

/// Worst first. `started` is a run of the whole set in which Pi got to its first request.
pub(super) fn conflicts(members: &[Member], started: Option<&JointRun>) -> Vec<Conflict> {
    let mut owners: BTreeMap<(ConflictKind, String), Vec<Owner>> = BTreeMap::new();
    for member in members {
        for extension in member.extensions() {
            for (kind, name, is_exclusive) in names(extension) {
                let owners = owners.entry((kind, name)).or_default();
                match owners.last_mut().filter(|last| std::ptr::eq(last.member, member)) {
                    Some(own) => own.is_exclusive |= is_exclusive,
                    None => owners.push(Owner { member, extension, is_exclusive }),
                }
            }
        }
    }
    let shared = owners.iter().filter(|(_, owners)| owners.len() > 1);
    let mut conflicts: Vec<_> =
        shared.filter_map(|((kind, name), owners)| conflict(*kind, name, owners, started)).collect();
    conflicts.sort_by_key(|conflict| conflict.effect);
    conflicts
}

fn conflict(kind: ConflictKind, name: &str, owners: &[Owner], started: Option<&JointRun>) -> Option<Conflict> {
    let is_fatal = started.is_none() && owners.iter().filter(|owner| owner.is_exclusive).count() > 1;
    let effect = match kind {
        ConflictKind::Tool | ConflictKind::Flag if is_fatal => ConflictEffect::PiExits,
        ConflictKind::Tool | ConflictKind::Flag => ConflictEffect::FirstWins,
        ConflictKind::Command => ConflictEffect::Renamed,
        ConflictKind::Shortcut => ConflictEffect::LastWins,
    };
    // Packages of one family often agree that only the first of them registers a shared command.
    let is_renamed = effect == ConflictEffect::Renamed;
    if is_renamed && started.is_some_and(|run| registrations(run, name) < 2) {
        return None;
    }
    let possible = is_renamed && started.is_none();

    let packages: Vec<String> = owners.iter().map(|owner| owner.member.name().to_owned()).collect();
    let shown = text::one_line(name, 80);
    let thing = match kind {
        ConflictKind::Flag => format!("flag --{shown}"),
        ConflictKind::Command => format!("command /{shown}"),
        ConflictKind::Tool | ConflictKind::Shortcut => format!("{kind} {shown}"),
    };
    let consequence = match effect {
        ConflictEffect::PiExits => "so Pi exits with status 1 before any model request".to_owned(),
        ConflictEffect::FirstWins => format!("and Pi silently keeps the one from {}", packages.first()?),
        ConflictEffect::LastWins => format!("and Pi keeps the one from {}", packages.last()?),
        ConflictEffect::Renamed => {
            let unless = if possible { "unless they settle it between them, " } else { "" };
            let more = if owners.len() > 2 { " and so on" } else { "" };
            format!("and {unless}Pi silently renames them /{shown}:1, /{shown}:2{more}")
        }
    };
    let each = if owners.len() == 2 { "both" } else { "all" };
    Some(Conflict {
        kind,
        name: name.to_owned(),
        effect,
        possible,
        message: format!("{} {each} register the {thing}, {consequence}.", text::list(&packages, 6)),
        advice: conflict_fix::advice(effect, owners),
        alternatives: Vec::new(),
        packages,
    })
}

/// How many extensions registered a command in a run.
fn registrations(run: &JointRun, command: &str) -> usize {
    run.extensions.iter().filter(|extension| extension.commands.iter().any(|name| name == command)).count()
}
