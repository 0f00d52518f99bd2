//! A prediction, as the stack page shows it.

use piprobe_shared::{
    stack::{Source, StackCode, StackReport, export},
    text,
};

use crate::{
    http::RequestContext,
    query::stack::{self, Prediction},
    ui::{Html, each, format, join, lists, maybe, parts::*, when},
};

const FINDINGS_SHOWN: usize = 100;

pub fn answer(context: &RequestContext, prediction: &Prediction, pi: Option<&str>) -> Html {
    let report = &prediction.report;
    let figures = [
        ("Pi starts", if report.starts { "Yes" } else { "No" }.to_owned()),
        ("Tools added", format::or_unknown(report.starts.then_some(report.tools.len()), format::number)),
        ("Tokens per request", format::or_unknown(report.starts.then_some(report.tokens_added), format::number)),
        ("Start-up", format::or_unknown(report.startup_ms, format::millis)),
    ];
    let caution = format!(
        "Predicted from each package's own report on Pi {}. To run them together for real, use piprobe check.",
        report.pi_version
    );
    let verdict = markup! {
        <div id="verdict" class=format!("verdict {}", tone(report.verdict))>
            {cluster([verdict_badge(report.verdict), badge("plain", "Predicted")])}
            <p class="lead">{prose(&report.summary)}</p>
            {note(&caution)}
        </div>
    };
    let tools = report.tools.iter().map(|offered| {
        let tokens = Html::text(&format::number(offered.tool.tokens));
        [tool_link(&offered.tool.name), maybe(offered.package.as_deref(), package_link), tokens]
    });
    let sections = [
        verdict,
        facts("figures", figures.map(|(name, figure)| (name, Html::text(&figure)))),
        section("findings", "Findings", findings(report)),
        section("members", "Packages, in load order", members(prediction, pi)),
        section("tools", "What the model is offered", table("Tools", &["Tool", "From", "#Tokens"], tools)),
        section("export", "Share and export", when(!prediction.listed.is_empty(), || exports(context, prediction, pi))),
    ];
    join(sections)
}

fn findings(report: &StackReport) -> Html {
    let (unpinned, rest): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|finding| finding.code == StackCode::Unpinned);
    let findings = rest.iter().take(FINDINGS_SHOWN).map(|finding| {
        let evidence = cluster([code(finding.code.into()), each(&finding.evidence, |line| muted(line))]);
        // The advice for a clash ends in a settings entry, which reads better as code.
        let advice = finding.advice.split_once(" with {").map(|(words, entry)| format!("{words} with `{{{entry}`"));
        lists::finding(finding.severity, &finding.message, advice.as_ref().unwrap_or(&finding.advice), evidence)
    });
    let unpinned = unpinned.first().map(|first| {
        let names = text::list(unpinned.iter().flat_map(|finding| &finding.packages), 8);
        let message = format!("Not pinned, so a later install may load something else: {names}.");
        let advice = "The exports below pin every version that is known.";
        lists::finding(first.severity, &message, advice, cluster([code(first.code.into())]))
    });
    let more =
        when(rest.len() > FINDINGS_SHOWN, || note(&format!("The API gives {} more.", rest.len() - FINDINGS_SHOWN)));
    join([bullets("rows findings", findings.chain(unpinned)), more])
}

fn members(prediction: &Prediction, pi: Option<&str>) -> Html {
    let listed = &prediction.listed;
    // Each link repeats the whole stack, so a long one is edited as a file.
    let is_short = listed.len() <= 40;
    let rows = prediction.report.members.iter().zip(listed).map(|(member, entry)| {
        let name = match &entry.source {
            Source::Npm(spec) => {
                let (name, version) = (spec.name.as_str(), member.version.as_deref().unwrap_or_default());
                pinned_link(name, name, version, pi.unwrap_or_default())
            }
            _ => code(&member.source),
        };
        let summary = if prediction.unknown.contains(&member.name) {
            cluster([muted("Not in this catalog."), ask_form(&member.name, "Fetch and probe it")])
        } else {
            wide([note(&text::one_line(&member.summary, 260))])
        };
        let remove = when(is_short, || {
            let without = stack::link("/stack", listed.iter().filter(|other| *other != entry), pi);
            markup! { <a href=without aria-label=format!("Remove {}", member.name)>"Remove"</a> }
        });
        let verdict = member.verdict.map_or_else(|| badge("bad", "Not found"), verdict_badge);
        [cluster([name, muted(member.version.as_deref().unwrap_or_default())]), verdict, summary, remove]
    });
    table("Packages", &["Package", "Alone", "Why", "Edit"], rows)
}

fn exports(context: &RequestContext, prediction: &Prediction, pi: Option<&str>) -> Html {
    let file = |name: &str, text: String| {
        let save =
            button_link(&stack::link(&format!("/stack/{name}"), &prediction.pinned, pi), &format!("Download {name}"));
        markup! { <div class="stack">{snippet(name, &text)}{cluster([save])}</div> }
    };
    markup! {
        {snippet("the link to this stack", &format!("{}{}", context.origin, stack::link("/stack", &prediction.listed, pi)))}
        <div class="halves">
            {file("settings.json", export::settings_json(&prediction.pinned))}
            {file("orbi.toml", export::orbi_toml(&prediction.pinned))}
        </div>
    }
}
