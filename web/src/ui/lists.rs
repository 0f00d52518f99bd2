//! Packages, findings and changes as the rows of a list.

use piprobe_shared::{
    Severity, UseCase,
    change::{ChangeKind, Difference},
    text,
};
use piprobe_store::entity::{change, package::State};

use super::{Html, each, format, join, maybe, parts::*, when};
use crate::catalog::PackageSummary;

const USE_CASES_SHOWN: usize = 3;
const DIFFERENCES_SHOWN: usize = 6;

pub fn packages<'a>(packages: impl IntoIterator<Item = &'a PackageSummary>) -> Html {
    bullets("rows packages", packages.into_iter().map(package_row))
}

fn package_row(package: &PackageSummary) -> Html {
    let figures = [
        package.downloads().map(|downloads| format!("{} downloads a month", format::compact(downloads))),
        package.measured_tokens().map(|tokens| format!("{} tokens", format::number(tokens))),
        package.published_at.map(format::ago),
    ];
    let use_cases = each(package.use_cases().take(USE_CASES_SHOWN), |use_case| outcome_chip(package, use_case));
    let is_explained = package.digest.is_some() || package.parked.is_some() || package.state != State::Listed;
    markup! {
        <div class="cluster">{package_link(&package.name)}{muted(package.version())}{withdrawal(package)}{verdict_badge(package.verdict)}</div>
        {note(&text::one_line(&package.description, 180))}
        {when(is_explained, || paragraph(&text::one_line(&package.summary(), 260)))}
        <div class="cluster small">{use_cases}{each(figures.into_iter().flatten(), |figure| muted(&figure))}</div>
    }
}

pub fn withdrawal(package: &PackageSummary) -> Html {
    match (package.state, &package.deprecated) {
        (State::Unpublished, _) => badge("bad", "Unpublished"),
        (_, Some(_)) => badge("warn", "Deprecated"),
        _ => Html::default(),
    }
}

fn outcome_chip(package: &PackageSummary, use_case: UseCase) -> Html {
    let label = match package.outcome(use_case).map(|outcome| outcome.label().split_at(1)) {
        Some((initial, rest)) => format!("{}: {}{rest}", use_case.label(), initial.to_lowercase()),
        None => use_case.label().to_owned(),
    };
    chip(&format!("/use-case/{use_case}"), &label)
}

/// A finding about a package or a stack. `evidence` ends with its code.
pub fn finding(severity: Severity, message: &str, advice: &str, evidence: Html) -> Html {
    markup! {
        {severity_badge(severity)}
        <div class="stack tight">
            <p class=(severity != Severity::Note).then_some("strong")>{prose(message)}</p>
            {note(advice)}
            {evidence}
        </div>
    }
}

pub fn differences<'a>(differences: impl IntoIterator<Item = &'a Difference>) -> Html {
    let lines = differences.into_iter().map(|difference| {
        join([Html::text(&difference.message), when(difference.regression, || badge("bad", "Worse"))])
    });
    bullets("differences", lines)
}

pub fn changes(entries: &[change::Model]) -> Html {
    bullets("rows", entries.iter().map(change))
}

fn change(entry: &change::Model) -> Html {
    let change = &*entry.change;
    let moved = change.from.filter(|from| *from != change.to);
    let moved = maybe(moved, |from| join([verdict_badge(from), muted("→")]));
    let listed =
        change.differences.iter().filter(|difference| difference.aspect != piprobe_shared::change::Aspect::Verdict);
    let cause = when(change.kind != ChangeKind::FirstVerdict, || muted(&format!("Caused by {}", change.cause.label())));
    markup! {
        <div class="cluster">
            <a class="strong" rel="nofollow" href=format::pinned_url(&change.package, &change.to_version, &change.pi_version)>{change.title()}</a>
            {moved}
            {verdict_badge(change.to)}
        </div>
        {note(&text::one_line(&change.summary, 260))}
        {differences(listed.take(DIFFERENCES_SHOWN))}
        <div class="cluster small muted">{time(entry.created_at)}{cause}{muted(&format!("Pi {}", change.pi_version))}</div>
    }
}
