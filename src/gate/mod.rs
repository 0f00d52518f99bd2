//! The conditions that decide whether `probe` and `check` pass.

mod baseline;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use baseline::Baseline;
use piprobe_shared::{
    FindingCode, Report, Severity, Verdict,
    stack::{StackCode, StackReport, closest},
    text,
};
use strum::VariantArray;

#[derive(clap::Args)]
#[command(next_help_heading = "Gates")]
pub struct GateArgs {
    /// Accept this verdict from this package, as in pi-demo:needs_setup
    #[arg(long, value_name = "PACKAGE:VERDICT", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// Fail unless a package offers this tool
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    expect_tool: Vec<String>,
    /// Fail when more tokens than this are added to each request
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// Also fail on this verdict or a worse one, or on a finding with this code
    #[arg(long, value_name = "VERDICT|CODE", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Fail on behaviour that is worse than this file records, such as a new host or a lost tool
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the present behaviour in the baseline file instead of comparing with it
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
}

#[derive(Clone)]
struct Allowance {
    package: String,
    verdict: Verdict,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (package, verdict) = written.rsplit_once(':').ok_or("write it as PACKAGE:VERDICT")?;
        let verdict = keyword(verdict, verdicts())?.parse().map_err(|_| "unknown verdict")?;
        Ok(Self { package: package.to_owned(), verdict })
    }
}

impl Allowance {
    /// The package may be given by its name or by its source.
    fn covers(&self, report: &Report) -> bool {
        let package = self.package.trim_start_matches("npm:");
        let source = report.package.source.trim_start_matches("npm:");
        let real = |path: &str| Path::new(path).canonicalize().ok();
        let is_same_path = || real(package).is_some_and(|path| real(source) == Some(path));
        let is_named = package == report.package.name || package == source || is_same_path();
        is_named && self.verdict == report.verdict
    }
}

/// A verdict or a finding code. Some words, such as `needs_setup`, are both.
#[derive(Clone)]
struct FailOn(&'static str);

impl FromStr for FailOn {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let codes = FindingCode::VARIANTS.iter().map(Into::into).chain(StackCode::VARIANTS.iter().map(Into::into));
        keyword(written, verdicts().chain(codes)).map(Self)
    }
}

impl FailOn {
    fn catches(&self, verdict: Verdict) -> bool {
        // `not_applicable` is outside the order from worst to best.
        self.0.parse().is_ok_and(|limit| verdict == limit || verdict < limit && limit != Verdict::NotApplicable)
    }
}

fn verdicts() -> impl Iterator<Item = &'static str> + Clone {
    Verdict::VARIANTS.iter().filter(|verdict| **verdict != Verdict::Pending).map(Into::into)
}

fn keyword(written: &str, mut known: impl Iterator<Item = &'static str> + Clone) -> Result<&'static str, String> {
    let word = written.trim().to_lowercase().replace('-', "_");
    known.clone().find(|known| *known == word).ok_or_else(|| match closest(&word, &mut known) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("the verdicts are {}", text::list(verdicts(), usize::MAX)),
    })
}

/// One condition, as applied to a package or to the whole set.
pub struct GateResult {
    pub subject: String,
    pub gate: String,
    /// Why it is not met.
    pub failures: Vec<String>,
}

impl GateResult {
    fn new(subject: &str, gate: impl Into<String>, failures: impl IntoIterator<Item = String>) -> Self {
        Self { subject: subject.to_owned(), gate: gate.into(), failures: failures.into_iter().collect() }
    }
}

const WHOLE_SET: &str = "all packages";
/// The gate that a set's own errors fail.
pub const RUN_TOGETHER: &str = "run together";

pub struct Gates {
    args: GateArgs,
    baseline: Option<Baseline>,
}

impl Gates {
    /// Reads the baseline, so that a mistake there shows before anything is probed.
    pub fn load(args: GateArgs) -> anyhow::Result<Self> {
        let baseline = args.baseline.as_deref().map(|path| Baseline::read(path, args.update_baseline)).transpose()?;
        Ok(Self { args, baseline })
    }

    /// For packages that were probed one by one.
    pub fn rule_on_packages(self, reports: &[Report]) -> anyhow::Result<Vec<GateResult>> {
        let mut results: Vec<_> = reports.iter().flat_map(|report| self.on_package(report)).collect();
        results.extend(reports.iter().filter_map(|report| self.on_tokens(&report.package.name, report.tokens_added)));
        let tools: Vec<_> = reports.iter().flat_map(|report| &report.tools).map(|tool| tool.name.as_str()).collect();
        results.extend(self.on_tools(&tools));
        results.extend(self.on_baseline(reports, None)?);
        Ok(results)
    }

    pub fn rule_on_stack(self, stack: &StackReport) -> anyhow::Result<Vec<GateResult>> {
        let mut results: Vec<_> = stack.packages.iter().flat_map(|report| self.on_package(report)).collect();
        // `--allow PACKAGE:broken` does not cover a package that stops the whole set from running.
        let all_allowed = stack.packages.iter().all(|report| report.verdict == Verdict::Broken && self.allows(report));
        let errors = (stack.findings.iter().filter(|finding| finding.severity == Severity::Error))
            .filter(|finding| !(finding.code == StackCode::JointRunFails && all_allowed));
        results.push(GateResult::new(WHOLE_SET, RUN_TOGETHER, errors.map(|finding| finding.message.clone())));
        let findings = stack.findings.iter().map(|finding| (finding.code.into(), finding.message.as_str()));
        results.extend(self.on_findings(WHOLE_SET, findings));
        results.extend(self.on_tokens(WHOLE_SET, stack.tokens_added));
        results.extend(self.on_tools(&stack.tools.iter().map(|owned| owned.tool.name.as_str()).collect::<Vec<_>>()));
        results.extend(self.on_baseline(&stack.packages, Some(stack))?);
        Ok(results)
    }

    fn allows(&self, report: &Report) -> bool {
        self.args.allow.iter().any(|allowance| allowance.covers(report))
    }

    fn on_package(&self, report: &Report) -> Vec<GateResult> {
        let (name, verdict) = (&report.package.name, report.verdict);
        let is_allowed = self.allows(report);
        let is_caught = !verdict.passes() || self.args.fail_on.iter().any(|limit| limit.catches(verdict));
        let failure = (is_caught && !is_allowed).then(|| format!("Its verdict is {verdict}. {}", report.summary));
        let findings = (report.findings.iter().map(|finding| (finding.code.into(), finding.message.as_str())))
            .filter(|(code, _)| !(is_allowed && *code == <&str>::from(verdict)));
        [GateResult::new(name, "verdict", failure)].into_iter().chain(self.on_findings(name, findings)).collect()
    }

    fn on_findings<'a>(
        &self,
        subject: &str,
        findings: impl Iterator<Item = (&'static str, &'a str)>,
    ) -> Option<GateResult> {
        let caught = findings.filter(|(code, _)| self.args.fail_on.iter().any(|banned| banned.0 == *code));
        let failures = caught.map(|(code, message)| format!("{code}: {message}"));
        (!self.args.fail_on.is_empty()).then(|| GateResult::new(subject, "--fail-on", failures))
    }

    fn on_tokens(&self, subject: &str, tokens: i64) -> Option<GateResult> {
        let most = self.args.max_tokens?;
        let failure = (tokens > i64::from(most)).then(|| {
            let (tokens, most) = (text::thousands(tokens.unsigned_abs()), text::thousands(most.into()));
            format!("{tokens} tokens are added to each request, and the limit is {most}.")
        });
        Some(GateResult::new(subject, "--max-tokens", failure))
    }

    fn on_tools(&self, offered: &[&str]) -> Vec<GateResult> {
        let result = |name: &String| {
            let failure = (!offered.contains(&name.as_str())).then(|| match offered {
                [] => format!("The model is not offered {name}, or any tool from a package."),
                _ => format!("The model is not offered {name}. The packages offer {}.", text::list(offered, 12)),
            });
            GateResult::new(WHOLE_SET, format!("--expect-tool {name}"), failure)
        };
        self.args.expect_tool.iter().map(result).collect()
    }

    fn on_baseline(self, reports: &[Report], stack: Option<&StackReport>) -> anyhow::Result<Vec<GateResult>> {
        match (self.baseline, self.args.baseline) {
            (Some(baseline), Some(path)) if self.args.update_baseline => {
                baseline.updated(reports, stack).write(&path)?;
                eprintln!("Recorded the baseline in {}.", path.display());
                Ok(Vec::new())
            }
            (Some(baseline), _) => baseline.compare(reports, stack),
            (None, _) => Ok(Vec::new()),
        }
    }
}
