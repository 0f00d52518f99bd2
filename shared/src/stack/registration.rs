//! The names that extensions register, and which of them two packages cannot share.

use super::{ConflictKind, Member};
use crate::{Report, report::Extension};

/// A member of a stack that registers some name, and the extension in which it does.
pub(super) struct Owner<'a> {
    pub member: &'a Member,
    pub extension: &'a Extension,
    pub is_exclusive: bool,
}

/// Each name that an extension registers, and whether it is exclusive: Pi exits when two packages have it so.
pub(super) fn names(extension: &Extension) -> impl Iterator<Item = (ConflictKind, String, bool)> {
    let lists = [
        (ConflictKind::Tool, &extension.tools, true),
        (ConflictKind::Tool, &extension.late_tools, false),
        (ConflictKind::Flag, &extension.flags, true),
        (ConflictKind::Command, &extension.commands, false),
        (ConflictKind::Shortcut, &extension.shortcuts, false),
    ];
    lists.into_iter().flat_map(|(kind, names, is_exclusive)| {
        let spelling =
            move |name: &String| if kind == ConflictKind::Shortcut { name.to_lowercase() } else { name.clone() };
        names.iter().map(move |name| (kind, spelling(name), is_exclusive))
    })
}

/// The package's tools, then its `--flags`, that stop Pi from starting when another package has them too.
pub fn exclusive_names(report: &Report) -> impl Iterator<Item = String> {
    let all = report.inventory.extensions.iter().flat_map(names);
    let mut exclusive = Vec::from_iter(all.filter(|(.., is_exclusive)| *is_exclusive));
    exclusive.sort_by_key(|(kind, ..)| *kind);
    exclusive.into_iter().map(|(kind, name, _)| if kind == ConflictKind::Flag { format!("--{name}") } else { name })
}
