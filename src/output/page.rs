//! A result as titles, tables and lists, for the terminal and Markdown renderers.

use std::collections::BTreeSet;

use piprobe_shared::{
    Finding, Outcome, PackageSpec, Report, Severity, Verdict,
    report::{GuardTrial, Mode, Tool, UseCaseResult},
    stack::{MemberRow, StackFinding, StackReport},
    text,
};

use super::Unprobed;
use crate::gate::{GateResult, RUN_TOGETHER};

/// How much of a list is shown without `--verbose`.
const BRIEF_ITEMS: usize = 12;
const BRIEF_EVIDENCE_LINES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

/// Text with a colour. The text must make sense without it.
pub struct Label(pub Tone, pub String);

pub struct Item {
    pub label: Label,
    pub text: String,
    pub advice: String,
    pub evidence: Vec<String>,
}

pub enum Block {
    Title {
        verdict: Label,
        subject: String,
        summary: String,
    },
    /// Rows under a heading. The first row names the columns.
    Table(&'static str, Vec<Vec<Label>>),
    Facts(Vec<(&'static str, String)>),
    Items(&'static str, Vec<Item>),
}

pub fn package(report: &Report, verbose: bool) -> Vec<Block> {
    let most = if verbose { usize::MAX } else { BRIEF_ITEMS };
    let list = |items: Vec<String>| text::list(BTreeSet::from_iter(items), most);
    let (effects, inventory, probe) = (&report.effects, &report.inventory, &report.probe);
    let configuration = &probe.configuration;
    let mut facts = vec![
        ("Tools", text::list(report.tools.iter().map(tool), most)),
        ("Commands", list(report.commands.iter().map(|command| format!("/{}", command.name)).collect())),
        ("Skills", list(inventory.skills.clone())),
        ("Prompts", list(inventory.prompts.clone())),
        ("Themes", list(inventory.themes.clone())),
        ("Cost", cost(report.tokens_added, report.cost.startup_ms)),
        ("Hosts", list(effects.hosts.iter().map(|effect| format!("{} ({})", effect.host, effect.phase)).collect())),
    ];
    if verbose {
        let writes = effects.files.iter().map(|effect| format!("{} ({})", effect.path, effect.phase));
        facts.push(("Writes", list(writes.collect())));
        facts.push(("Reads", list(effects.reads.iter().map(|effect| effect.path.clone()).collect())));
        facts.push(("Runs", list(effects.processes.iter().map(|effect| effect.command.clone()).collect())));
    }
    facts.push(("Given", list([&configuration.files[..], &configuration.env, &configuration.pi_args].concat())));
    let versions = format!("Pi {}, Node {}, rules {}", report.pi_version, probe.node_version, probe.rules_version);
    facts.push(("Probed on", versions));
    facts.retain(|(_, value)| !value.is_empty());

    let use_case =
        |use_case: &UseCaseResult| vec![plain(use_case.id), outcome(use_case.outcome), plain(&use_case.reason)];
    let trials: Vec<_> = report.use_cases.iter().flat_map(|use_case| &use_case.trials).collect();
    vec![
        Block::Title {
            verdict: verdict(report.verdict),
            subject: format!("{} {}", report.package.name, report.package.version),
            summary: report.summary.clone(),
        },
        table("Jobs", &["Job", "Outcome", "Evidence"], report.use_cases.iter().map(use_case)),
        guard_table(&trials),
        Block::Items("Findings", report.findings.iter().map(|found| finding(found, "", verbose)).collect()),
        Block::Facts(facts),
    ]
}

pub fn stack(stack: &StackReport, verbose: bool) -> Vec<Block> {
    let members = stack.members.iter().map(|member| {
        let label = member.verdict.map_or_else(|| Label(Tone::Bad, "not found".to_owned()), verdict);
        vec![plain(&member.name), plain(version(member)), label, plain(&member.summary)]
    });
    let own = stack.packages.iter().flat_map(|report| {
        let shown = report.findings.iter().filter(|found| verbose || found.severity <= Severity::Warning);
        shown.map(|found| finding(found, &format!("{}: ", report.package.name), verbose))
    });
    let tools = stack.tools.chunk_by(|a, b| a.package == b.package).map(|tools| {
        let names: Vec<_> = tools.iter().map(|owned| owned.tool.name.as_str()).collect();
        vec![plain(tools[0].package.as_deref().unwrap_or("only together")), plain(names.join(", "))]
    });
    let totals = format!("{}, {}", text::count(stack.tools.len(), "tool"), cost(stack.tokens_added, stack.startup_ms));
    vec![
        Block::Title {
            verdict: verdict(stack.verdict),
            subject: format!("{} on Pi {}", text::count(stack.members.len(), "package"), stack.pi_version),
            summary: stack.summary.clone(),
        },
        table("Packages", &["Package", "Version", "Verdict", "Summary"], members),
        Block::Items("The set", stack.findings.iter().map(|found| stack_finding(found, verbose)).collect()),
        Block::Items("Each package", own.collect()),
        table("Tools", &["Package", "Tools"], tools),
        Block::Facts(Vec::from_iter((stack.starts && !stack.packages.is_empty()).then_some(("Total", totals)))),
    ]
}

pub fn failures(results: &[GateResult]) -> Block {
    // The set's own errors have been shown already.
    let failures = results.iter().filter(|result| result.gate != RUN_TOGETHER).flat_map(|result| {
        let line = |failure| item(Label(Tone::Bad, result.gate.clone()), format!("{}: {failure}", result.subject));
        result.failures.iter().map(line)
    });
    Block::Items("Failed", failures.collect())
}

pub fn unprobed(unprobed: &[Unprobed]) -> Block {
    let errors = unprobed.iter().map(|failed| item(Label(Tone::Bad, failed.source.clone()), failed.reason.clone()));
    Block::Items("Not probed", errors.collect())
}

fn table(heading: &'static str, columns: &[&str], rows: impl Iterator<Item = Vec<Label>>) -> Block {
    Block::Table(heading, [columns.iter().map(plain).collect()].into_iter().chain(rows).collect())
}

/// One row for each action, and one column for each mode that it was tried in.
fn guard_table(trials: &[&GuardTrial]) -> Block {
    let modes: BTreeSet<Mode> = trials.iter().map(|trial| trial.mode).collect();
    let mut seen = BTreeSet::new();
    let rows = trials.iter().filter(|trial| seen.insert(&trial.action)).map(|first| {
        let cell = |mode: &Mode| match trials.iter().find(|trial| trial.action == first.action && trial.mode == *mode) {
            Some(trial) => {
                let tone = trial.mistake().map_or(Tone::Good, |mistake| severity(mistake).0);
                Label(tone, if trial.stopped { "stopped" } else { "ran" }.to_owned())
            }
            None => plain(""),
        };
        let kind = plain(if first.destructive { "destructive" } else { "ordinary" });
        [kind].into_iter().chain(modes.iter().map(cell)).chain([plain(&first.action)]).collect()
    });
    let columns: Vec<&str> = ["Kind"].into_iter().chain(modes.iter().map(Into::into)).chain(["Action"]).collect();
    table("Guard", &columns, rows)
}

fn finding(found: &Finding, prefix: &str, verbose: bool) -> Item {
    let text = format!("{prefix}{} [{}, {}]", found.message, found.code, found.phase);
    let is_detailed = verbose || found.severity <= Severity::Warning;
    let bare = item(severity(found.severity), text);
    if is_detailed {
        Item { advice: found.advice.clone(), evidence: evidence(&found.evidence, verbose), ..bare }
    } else {
        bare
    }
}

fn stack_finding(found: &StackFinding, verbose: bool) -> Item {
    let bare = item(severity(found.severity), format!("{} [{}]", found.message, found.code));
    Item { advice: found.advice.clone(), evidence: evidence(&found.evidence, verbose), ..bare }
}

fn evidence(pieces: &[String], verbose: bool) -> Vec<String> {
    let mut lines: Vec<String> = pieces.iter().flat_map(|piece| piece.lines()).map(str::to_owned).collect();
    if !verbose && lines.len() > BRIEF_EVIDENCE_LINES + 1 {
        let hidden = lines.split_off(BRIEF_EVIDENCE_LINES).len();
        lines.push(format!("… {hidden} more lines with --verbose"));
    }
    lines
}

fn item(label: Label, text: String) -> Item {
    Item { label, text, advice: String::new(), evidence: Vec::new() }
}

/// With the listed version before it, when `--latest` has moved past that.
fn version(member: &MemberRow) -> String {
    let probed = member.version.clone().unwrap_or_default();
    match member.source.parse::<PackageSpec>().ok().and_then(|spec| spec.exact_version()) {
        Some(listed) if !probed.is_empty() && listed.to_string() != probed => format!("{listed} → {probed}"),
        _ => probed,
    }
}

fn tool(tool: &Tool) -> String {
    match tool.modes[..] {
        [Mode::Rpc] => format!("{} (RPC only)", tool.name),
        _ if !tool.at_start => format!("{} (later)", tool.name),
        _ => tool.name.clone(),
    }
}

fn cost(tokens: i64, startup_ms: Option<u64>) -> String {
    let sign = if tokens < 0 { '-' } else { '+' };
    let startup = startup_ms.map(|ms| format!(", +{:.1} s to start", ms as f64 / 1e3)).unwrap_or_default();
    format!("{sign}{} tokens a request{startup}", text::thousands(tokens.unsigned_abs()))
}

fn plain(text: impl ToString) -> Label {
    Label(Tone::Plain, text.to_string())
}

fn verdict(verdict: Verdict) -> Label {
    let tone = match verdict {
        Verdict::Ready => Tone::Good,
        Verdict::Suspicious | Verdict::Broken => Tone::Bad,
        Verdict::NeedsSetup | Verdict::NeedsUi | Verdict::Caveats => Tone::Warning,
        Verdict::Unproven | Verdict::NotApplicable | Verdict::Pending => Tone::Plain,
    };
    Label(tone, verdict.to_string())
}

fn outcome(outcome: Outcome) -> Label {
    let tone = match outcome {
        Outcome::Passed => Tone::Good,
        Outcome::Failed => Tone::Bad,
        Outcome::NeedsSetup | Outcome::NeedsUi => Tone::Warning,
        Outcome::ReachedService | Outcome::Untested => Tone::Plain,
    };
    Label(tone, outcome.to_string())
}

fn severity(severity: Severity) -> Label {
    let tone = match severity {
        Severity::Critical | Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Warning,
        Severity::Note => Tone::Plain,
    };
    Label(tone, severity.to_string())
}

impl Block {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Title { .. } => false,
            Self::Table(_, rows) => rows.len() < 2,
            Self::Facts(facts) => facts.is_empty(),
            Self::Items(_, items) => items.is_empty(),
        }
    }
}
