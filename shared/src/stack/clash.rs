//! Names that several packages register, and what Pi does about each.

use std::collections::BTreeMap;

use super::{Conflict, ConflictEffect, ConflictKind, Member, way_out};
use crate::{Report, report::Extension, text};

/// One package's registration of a name.
pub(super) struct Claim<'a> {
    pub member: &'a Member,
    pub extension: &'a Extension,
    while_loading: bool,
}

/// Each name that an extension registers, and whether Pi checks it for conflicts while loading.
pub(super) fn names(extension: &Extension) -> impl Iterator<Item = (ConflictKind, String, bool)> {
    let lists = [
        (ConflictKind::Tool, &extension.tools, true),
        (ConflictKind::Tool, &extension.late_tools, false),
        (ConflictKind::Flag, &extension.flags, true),
        (ConflictKind::Command, &extension.commands, false),
        (ConflictKind::Shortcut, &extension.shortcuts, false),
    ];
    lists.into_iter().flat_map(|(kind, names, while_loading)| {
        let spelling =
            move |name: &String| if kind == ConflictKind::Shortcut { name.to_lowercase() } else { name.clone() };
        names.iter().map(move |name| (kind, spelling(name), while_loading))
    })
}

/// Worst first. `started` is a run of the whole set in which Pi got to its first request.
pub(super) fn conflicts(members: &[Member], started: Option<&Report>) -> Vec<Conflict> {
    let mut claims: BTreeMap<(ConflictKind, String), Vec<Claim>> = BTreeMap::new();
    for member in members {
        for extension in member.extensions() {
            for (kind, name, while_loading) in names(extension) {
                let claims = claims.entry((kind, name)).or_default();
                match claims.last_mut().filter(|last| std::ptr::eq(last.member, member)) {
                    Some(own) => own.while_loading |= while_loading,
                    None => claims.push(Claim { member, extension, while_loading }),
                }
            }
        }
    }
    let shared = claims.iter().filter(|(_, claims)| claims.len() > 1);
    let mut conflicts: Vec<_> =
        shared.filter_map(|((kind, name), claims)| conflict(*kind, name, claims, started)).collect();
    conflicts.sort_by_key(|conflict| conflict.effect);
    conflicts
}

fn conflict(kind: ConflictKind, name: &str, claims: &[Claim], started: Option<&Report>) -> Option<Conflict> {
    let is_fatal = started.is_none() && claims.iter().filter(|claim| claim.while_loading).count() > 1;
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

    let packages: Vec<String> = claims.iter().map(|claim| claim.member.name().to_owned()).collect();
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
            format!(
                "and {unless}Pi silently renames them /{shown}:1, /{shown}:2{}",
                if claims.len() > 2 { " and so on" } else { "" }
            )
        }
    };
    let each = if claims.len() == 2 { "both" } else { "all" };
    Some(Conflict {
        kind,
        name: name.to_owned(),
        effect,
        possible,
        message: format!("{} {each} register the {thing}, {consequence}.", text::list(&packages, 6)),
        advice: way_out::advice(effect, claims),
        alternatives: Vec::new(),
        packages,
    })
}

/// How many extensions registered a command in a run.
fn registrations(run: &Report, command: &str) -> usize {
    run.inventory.extensions.iter().filter(|extension| extension.commands.iter().any(|name| name == command)).count()
}
