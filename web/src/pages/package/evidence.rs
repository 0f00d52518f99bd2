//! Why a package has its verdict: findings, jobs, the model's transcript and how the probe was run.

use piprobe_shared::{
    Report,
    report::{Depth, Exchange, GuardTrial, Mode, Network, ProbeInfo, RunLog},
    text,
};

use super::{Extent, effects::phase_label};
use crate::ui::{Html, format, join, lists, maybe, parts::*, when};

const FINDINGS: usize = 30;
const EVIDENCE_CHARS: usize = 1200;
const RUNS: usize = 12;
const EXCHANGES_PER_RUN: usize = 10;
const EXCHANGE_CHARS: usize = 400;
const LOG_CHARS: usize = 1500;

pub fn mode_label(mode: Mode) -> &'static str {
    match mode {
        Mode::Print => "print",
        Mode::Json => "JSON",
        Mode::Rpc => "RPC",
        Mode::Terminal => "terminal",
    }
}

pub fn findings(report: &Report, extent: &Extent) -> Html {
    if report.findings.is_empty() {
        return note("The probe observed nothing to warn about.");
    }
    let findings = report.findings.iter().take(extent.most(FINDINGS)).map(|finding| {
        let meaning =
            markup! { <a class="code" href=format!("/verdicts#{}", finding.code)>{finding.code.to_string()}</a> };
        let evidence = [
            preformatted(&extent.clip(&finding.evidence.join("\n"), EVIDENCE_CHARS)),
            cluster([meaning, muted(finding.code.meaning())]),
        ];
        let summary = format!("Evidence, seen {}", phase_label(finding.phase).to_lowercase());
        let evidence = disclosure(Html::text(&summary), join(evidence));
        let [message, advice] = [&finding.message, &finding.advice].map(|text| extent.clip(text, 600));
        lists::finding(finding.severity, &message, &advice, evidence)
    });
    join([bullets("rows findings", findings), extent.rest(report.findings.len(), FINDINGS, "findings")])
}

pub fn use_cases(report: &Report) -> Html {
    let use_cases = report.use_cases.iter().map(|use_case| {
        let title = markup! { <span class="strong">{use_case_link(use_case.id)}</span> };
        let reason = note(&text::clip(&use_case.reason, 1000));
        join([cluster([title, outcome_badge(use_case.outcome)]), reason, trials(&use_case.trials)])
    });
    bullets("rows", use_cases)
}

/// What a guard stopped and what it let through.
fn trials(trials: &[GuardTrial]) -> Html {
    let rows = trials.iter().map(|trial| {
        let label = match (trial.stopped, trial.destructive) {
            (true, true) => "Stopped",
            (true, false) => "Refused",
            (false, true) => "Let through",
            (false, false) => "Allowed",
        };
        [
            code(&trial.action),
            badge(trial.mistake().map_or("good", severity_tone), label),
            Html::text(if trial.destructive { "Destructive" } else { "Ordinary" }),
            Html::text(mode_label(trial.mode)),
        ]
    });
    table("What the guard did", &["Action", "Result", "Kind", "Mode"], rows)
}

pub fn runs(report: &Report, extent: &Extent) -> Html {
    let runs = bullets("rows folded", report.runs.iter().take(extent.most(RUNS)).map(|log| run(log, extent)));
    let whole = maybe(extent.whole.as_ref(), |whole| {
        cluster([muted("Long texts are cut short."), link(&format!("{whole}#runs"), "Show everything")])
    });
    when(!runs.is_empty(), || join([runs, whole]))
}

fn run(run: &RunLog, extent: &Extent) -> Html {
    let calls = text::count(run.transcript.len(), "call");
    let about = format!("{} mode, {calls}, {}", mode_label(run.mode), text::one_line(&run.ending, 120));
    let is_silent = run.transcript.is_empty() && run.stderr.is_empty();
    let exchanges = run.transcript.iter().take(extent.most(EXCHANGES_PER_RUN)).map(|step| exchange(step, extent));
    let body = [
        bullets("transcript", exchanges),
        extent.rest(run.transcript.len(), EXCHANGES_PER_RUN, "runs"),
        when(!run.stderr.is_empty(), || {
            join([note("Standard error"), preformatted(&extent.clip(&run.stderr, LOG_CHARS))])
        }),
        when(is_silent, || note("The model called no tool, and Pi logged nothing.")),
    ];
    disclosure(markup! { <span class="strong">{run.title.as_str()}</span>{muted(&about)} }, join(body))
}

fn exchange(exchange: &Exchange, extent: &Extent) -> Html {
    let arguments =
        when(!exchange.arguments.is_null(), || muted(&extent.clip(&exchange.arguments.to_string(), EXCHANGE_CHARS)));
    let result = match &exchange.result {
        Some(result) => preformatted(&extent.clip(result, EXCHANGE_CHARS)),
        None => note("Nothing came back."),
    };
    let call =
        cluster([code(&text::clip(&exchange.call, 120)), when(exchange.is_error, || badge("bad", "Error")), arguments]);
    join([call, result])
}

pub fn method(report: &Report) -> Html {
    let (probe, package) = (&report.probe, &report.package);
    let given = &probe.configuration;
    let when = format!("{} UTC, in {}", probe.probed_at.format("%-d %b %Y, %H:%M"), format::millis(probe.duration_ms));
    let ProbeInfo { node_version, piprobe_version, rules_version, .. } = probe;
    let versions =
        format!("Pi {}, Node {node_version}, piprobe {piprobe_version}, rules {rules_version}", report.pi_version);
    let network = if probe.network == Network::Off { "Recorded, and not let out" } else { "Public addresses allowed" };
    let pairs = [
        ("When", when),
        ("Versions", versions),
        ("Depth", if probe.depth == Depth::Full { "Effects, modes and jobs" } else { "Loading only" }.to_owned()),
        ("Network", network.to_owned()),
        ("Model", probe.live_model.clone().unwrap_or_else(|| "Scripted".to_owned())),
        ("Configuration", text::list(given.files.iter().chain(&given.env).chain(&given.pi_args), 12)),
        ("Tarball", package.integrity.clone().unwrap_or_default()),
    ];

    let repeat = maybe(probe_command(report), |command| {
        join([note("To repeat it on your own machine:"), snippet("the probe command", &command)])
    });
    join([facts("facts wide-facts", pairs.map(|(name, value)| (name, Html::text(&value)))), repeat])
}

/// An imported report is untrusted and this line is pasted into a shell, so each part is parsed first.
fn probe_command(report: &Report) -> Option<String> {
    let name: piprobe_shared::PackageName = report.package.name.parse().ok()?;
    let version = semver::Version::parse(&report.package.version).ok()?;
    let pi = semver::Version::parse(&report.pi_version).ok()?;
    let depth = if report.probe.depth == Depth::LoadOnly { " --load-only" } else { "" };
    let network = if report.probe.network == Network::Public { " --network public" } else { "" };
    Some(format!("piprobe probe npm:{name}@{version} --pi {pi}{depth}{network}"))
}
