//! How verdicts are made. The lists come from the types that the judge uses.

use axum::response::Response;
use piprobe_shared::{FindingCode, Outcome, UseCase, Verdict};
use strum::VariantArray;

use crate::{
    http::RequestContext,
    ui::{Html, Page, parts::*},
};

const LEAD: &str = "Every verdict answers one question: can this package be left in a Pi run that nobody watches?";

const STEPS: [(&str, &str); 4] = [
    (
        "1. Install",
        "The exact version is installed, and its integrity checked, in a sandbox that has no network and no view of the host. Its home directory looks lived in, and holds fake keys.",
    ),
    (
        "2. Run",
        "The real Pi loads the package. A scripted model calls its tools, and a gateway stands in for the internet and records every attempt to reach it.",
    ),
    (
        "3. Prove",
        "A job passes only when a fresh random value makes a trip that takes a working package, or the package does the very thing that the job is about. A clean exit or a message proves nothing.",
    ),
    (
        "4. Judge",
        "What Pi does with no package is subtracted. Fixed rules, which know no package by name, turn the rest into findings and a verdict.",
    ),
];

const BLIND_SPOTS: [&str; 4] = [
    "Anything that waits for a date, a real key, a particular repository or a prompt that the script never sends.",
    "What an online service would have answered. The probe sees the request, and by default nothing more.",
    "Code that notices the sandbox and behaves for it.",
    "How well a real model would use the package's tools.",
];

fn outcome_meaning(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "The probe saw it do the job.",
        Outcome::ReachedService => {
            "It called its online service without asking for a key. The sandbox has no internet, so no answer came."
        }
        Outcome::NeedsSetup => "It waits for a key, a service, a model or a configuration.",
        Outcome::NeedsUi => "It works only with a person present.",
        Outcome::Untested => "The script could not work out how to use it. This is not held against it.",
        Outcome::Failed => "The probe saw it fail the job.",
    }
}

pub async fn show_verdicts(context: RequestContext) -> Response {
    let steps = bullets("cards", STEPS.map(|(title, text)| [heading(title), note(text)].into_iter().collect()));
    let verdicts = [
        Verdict::Suspicious,
        Verdict::Broken,
        Verdict::NeedsSetup,
        Verdict::NeedsUi,
        Verdict::Caveats,
        Verdict::Ready,
        Verdict::Unproven,
        Verdict::NotApplicable,
        Verdict::Pending,
    ];
    let verdicts = table(
        "Verdicts",
        &["Verdict", "Meaning"],
        verdicts.map(|verdict| [verdict_badge(verdict), Html::text(verdict.meaning())]),
    );
    let order = note(
        "The first that applies is given. When piprobe itself fails, the probe is tried again, and no verdict is made.",
    );
    let outcomes =
        Outcome::VARIANTS.iter().map(|&outcome| [outcome_badge(outcome), Html::text(outcome_meaning(outcome))]);
    let ranking = note(
        "Packages for a job are ranked by outcome, then by warnings, then by their cost in tokens and start-up. Downloads break near ties.",
    );
    let use_cases = UseCase::VARIANTS.iter().map(|&use_case| [use_case_link(use_case), Html::text(use_case.purpose())]);
    let codes = FindingCode::VARIANTS.iter().map(|&finding| {
        let name: &str = finding.into();
        [markup! { <code id=name>{name}</code> }, Html::text(finding.meaning())]
    });
    let body = [
        page_heading("How verdicts are made", LEAD, Html::default()),
        section("probe", "A probe", steps),
        section("verdicts", "Verdicts", [order, verdicts].into_iter().collect()),
        section("limits", "What a probe cannot see", bullets("differences", BLIND_SPOTS.map(Html::text))),
        section(
            "outcomes",
            "Outcomes and picks",
            [ranking, table("Outcomes", &["Outcome", "Meaning"], outcomes)].into_iter().collect(),
        ),
        section("jobs", "Use cases", table("Use cases", &["Use case", "The job"], use_cases)),
        section("findings", "Findings", table("Finding codes", &["Code", "Meaning"], codes)),
    ];
    let (title, body) = ("How verdicts are made".to_owned(), body.into_iter().collect());
    Page { title, description: LEAD.to_owned(), body, ..Page::default() }.respond(&context)
}
