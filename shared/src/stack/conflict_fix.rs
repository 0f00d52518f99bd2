//! What a user can do about a clash: filter an extension out, or use another package.

use std::collections::HashSet;

use super::{
    ConflictEffect, Entry, StackFinding, StackReport,
    registration::{self, Owner},
};
use crate::{Report, rank::Candidate, report::Extension, text};

const MAX_ALTERNATIVES: usize = 3;

pub(super) fn advice(effect: ConflictEffect, owners: &[Owner]) -> String {
    let first = match effect {
        ConflictEffect::PiExits => "Remove or replace one of them",
        ConflictEffect::FirstWins => "List the one that you want first",
        ConflictEffect::LastWins => "List the one that you want last",
        ConflictEffect::Renamed => "Use the numbered names",
    };
    // Prefer to turn off an extension that is one of several in its package and has few tools. Among equals, the last.
    let loss = |owner: &&Owner| (owner.member.extensions().nth(1).is_none(), tools(owner.extension).count());
    let Some(owner) = owners.iter().rev().filter(|owner| !owner.member.is_loose()).min_by_key(loss) else {
        return format!("{first}.");
    };
    let Entry { source, filter, .. } = owner.member.pinned();
    let filtered = Entry { source, filter: filter.without_extension(&owner.extension.path), place: None };
    let lost = match text::list(tools(owner.extension), 4) {
        _ if owner.member.extensions().nth(1).is_none() => {
            " (its only extension; any skills, prompts and themes stay)".to_owned()
        }
        tools if tools.is_empty() => String::new(),
        tools => format!(" (which drops {tools})"),
    };
    let advice =
        format!("{first}, or turn off that extension of {}{lost} with {}", owner.member.name(), filtered.to_setting());
    text::printable(&advice)
}

fn tools(extension: &Extension) -> impl Iterator<Item = &String> {
    extension.tools.iter().chain(&extension.late_tools)
}

/// Adds to each serious conflict the first `candidates` that pass the main use case of a package in it,
/// and clash with no other member.
pub fn suggest_alternatives(stack: &mut StackReport, candidates: &[&Report]) {
    let names = |report: &Report| -> HashSet<_> {
        let all = report.inventory.extensions.iter().flat_map(registration::names);
        all.map(|(kind, name, _)| (kind, name)).collect()
    };
    let members: Vec<_> = stack.packages.iter().map(|report| (report, names(report))).collect();
    let outsiders: Vec<_> = (candidates.iter())
        .filter(|candidate| members.iter().all(|(member, _)| member.package.name != candidate.package.name))
        .filter_map(|candidate| {
            // It can stand in for any member if it clashes with none, else only for the one that it clashes with.
            let own = names(candidate);
            let mut rivals =
                members.iter().filter(|(_, taken)| !taken.is_disjoint(&own)).map(|(rival, _)| &rival.package.name);
            let rival = rivals.next();
            rivals.next().is_none().then_some((candidate, rival))
        })
        .collect();

    for conflict in stack.conflicts.iter_mut().filter(|conflict| conflict.effect <= ConflictEffect::FirstWins) {
        let before = StackFinding::from(&*conflict);
        let mut swaps = Vec::new();
        for (candidate, rival) in &outsiders {
            let replaced = stack.packages.iter().find(|member| {
                let name = &member.package.name;
                let use_case =
                    member.use_cases.first().and_then(|use_case| Candidate::from_report(candidate, use_case.id));
                conflict.packages.contains(name)
                    && rival.is_none_or(|rival| rival == name)
                    && use_case.is_some_and(|use_case| use_case.is_pick())
            });
            let name = &candidate.package.name;
            if let Some(replaced) =
                replaced.filter(|_| swaps.len() < MAX_ALTERNATIVES && !conflict.alternatives.contains(name))
            {
                conflict.alternatives.push(name.clone());
                swaps.push(format!("{name} can replace {}", replaced.package.name));
            }
        }
        if !swaps.is_empty() {
            conflict.advice = format!("{}. {}", text::list(swaps, MAX_ALTERNATIVES), conflict.advice);
        }
        if let Some(finding) = stack.findings.iter_mut().find(|finding| **finding == before) {
            *finding = StackFinding::from(&*conflict);
        }
    }
}
