//! What changed between two reports, and the entries of the change log.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Outcome, Report, Severity, UseCase, Verdict, keyword_enum, text};

/// A change in tokens counts as a jump when it is at least this many, and this share of the old figure.
const JUMP_TOKENS: i64 = 500;
const JUMP_PERCENT: i64 = 25;
/// Differences that a message spells out.
const MAX_DETAILS: usize = 8;

keyword_enum! {
    /// What a difference is about.
    pub enum Aspect { Verdict, Outcome, Tool, Command, Host, InstallScript, SecretRead, Warning, Tokens, Pick }
}

/// One way in which two reports differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub aspect: Aspect,
    /// The use case, tool, command, host, script, path or finding code. Empty for the verdict and tokens.
    pub subject: String,
    /// Null when the subject is new.
    pub before: Option<String>,
    /// Null when the subject is gone.
    pub after: Option<String>,
    /// Whether someone who relied on the old behaviour is worse off.
    pub regression: bool,
    /// One plain sentence.
    pub message: String,
}

keyword_enum! {
    pub enum ChangeKind {
        FirstVerdict,
        VerdictChanged,
        OutcomeChanged,
        /// The verdict and the outcomes are the same, and something else is not.
        BehaviourChanged,
        /// The package became the first pick for a use case.
        PickChanged,
        Deprecated,
        Unpublished,
    }
}

keyword_enum! {
    pub enum Cause {
        PackageRelease,
        PiRelease,
        /// The same version resolved to another dependency tree.
        Dependency,
        /// piprobe's own rules or probe changed.
        Rules,
    }
}

impl Cause {
    /// Completes "caused by".
    pub fn label(self) -> &'static str {
        match self {
            Self::PackageRelease => "a package release",
            Self::PiRelease => "a Pi release",
            Self::Dependency => "a dependency",
            Self::Rules => "piprobe's own rules",
        }
    }
}

/// An entry of the change log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub package: String,
    pub kind: ChangeKind,
    pub cause: Cause,
    pub regression: bool,
    /// Null for a first verdict.
    pub from: Option<Verdict>,
    pub to: Verdict,
    pub from_version: Option<String>,
    pub to_version: String,
    pub from_pi_version: Option<String>,
    pub pi_version: String,
    pub summary: String,
    pub differences: Vec<Difference>,
}

impl Change {
    /// The one entry for a step from `before` to `after`, or none when they behave alike.
    pub fn between(before: Option<&Report>, after: &Report, cause: Cause) -> Option<Self> {
        let differences = before.map(|before| diff(before, after)).unwrap_or_default();
        let kind = match (before, differences.first().map(|first| first.aspect)) {
            (None, _) => ChangeKind::FirstVerdict,
            (_, None) => return None,
            (_, Some(Aspect::Verdict)) => ChangeKind::VerdictChanged,
            (_, Some(Aspect::Outcome)) => ChangeKind::OutcomeChanged,
            (_, Some(_)) => ChangeKind::BehaviourChanged,
        };
        // A package that works again contacts its hosts and adds its tokens again, which is not a regression.
        let recovered = before.is_some_and(|before| !before.verdict.passes() && after.verdict > before.verdict);
        Some(Self {
            package: after.package.name.clone(),
            kind,
            cause,
            regression: !recovered && differences.iter().any(|difference| difference.regression),
            from: before.map(|before| before.verdict),
            to: after.verdict,
            from_version: before.map(|before| before.package.version.clone()),
            to_version: after.package.version.clone(),
            from_pi_version: before.map(|before| before.pi_version.clone()),
            pi_version: after.pi_version.clone(),
            summary: after.summary.clone(),
            differences,
        })
    }

    /// One printable line, such as "pi-demo 1.1.0 went from Ready to Broken".
    pub fn title(&self) -> String {
        let what = match self.kind {
            ChangeKind::FirstVerdict => format!("has its first verdict: {}", self.to.label()),
            ChangeKind::VerdictChanged => {
                format!("went from {} to {}", self.from.unwrap_or(Verdict::Pending).label(), self.to.label())
            }
            ChangeKind::OutcomeChanged if self.regression => "does worse at a job".to_owned(),
            ChangeKind::OutcomeChanged => "has a new outcome for a job".to_owned(),
            ChangeKind::BehaviourChanged => "behaves differently".to_owned(),
            ChangeKind::PickChanged => {
                let jobs = self.differences.iter().filter_map(|pick| pick.subject.parse().ok());
                format!("is the new pick for {}", text::list(jobs.map(UseCase::label), 3))
            }
            ChangeKind::Deprecated => "was deprecated".to_owned(),
            ChangeKind::Unpublished => "was unpublished".to_owned(),
        };
        let on_pi = if self.cause == Cause::PiRelease { format!(" on Pi {}", self.pi_version) } else { String::new() };
        text::one_line(&format!("{} {} {what}{on_pi}", self.package, self.to_version), 400)
    }

    /// Printable sentences to follow the title: the reason, the differences that matter most, and the cause.
    pub fn details(&self) -> Vec<String> {
        let mut differences: Vec<_> = self.differences.iter().filter(|d| d.aspect != Aspect::Verdict).collect();
        differences.sort_by_key(|difference| !difference.regression);
        let mut lines = vec![self.summary.clone()];
        lines.extend(differences.iter().take(MAX_DETAILS).map(|difference| difference.message.clone()));
        if differences.len() > MAX_DETAILS {
            lines.push(format!("And {} more.", differences.len() - MAX_DETAILS));
        }
        let step = |from: &Option<String>, to: &str| {
            from.as_ref().filter(|from| *from != to).map(|from| format!("{from} to {to}"))
        };
        let cause = self.cause.label();
        lines.push(match (step(&self.from_version, &self.to_version), step(&self.from_pi_version, &self.pi_version)) {
            (Some(release), Some(pi)) => {
                format!("Caused by {cause} ({release}), or by Pi's ({pi}): both came between two probes.")
            }
            (Some(step), None) | (None, Some(step)) => format!("Caused by {cause} ({step})."),
            (None, None) => format!("Caused by {cause}."),
        });
        lines.iter().map(|line| text::one_line(line, 400)).filter(|line| !line.is_empty()).collect()
    }

    /// The package's page on the site at `base`.
    pub fn link(&self, base: &str) -> String {
        format!("{}/package/{}", base.trim_end_matches('/'), self.package)
    }
}

/// How `after` behaves differently from `before`, in the order of [`Aspect`]. Times and logs do not count.
pub fn diff(before: &Report, after: &Report) -> Vec<Difference> {
    let mut found = Vec::from_iter(verdict_difference(before.verdict, after.verdict));
    found.extend(outcome_differences(before, after));
    for list in LISTS {
        let (old, new) = ((list.items)(before), (list.items)(after));
        found.extend(new.difference(&old).map(|item| list.difference(item, true)));
        found.extend(old.difference(&new).map(|item| list.difference(item, false)));
    }
    found.extend(token_jump(before.tokens_added, after.tokens_added));
    found
}

fn verdict_difference(before: Verdict, after: Verdict) -> Option<Difference> {
    // `not_applicable` sorts last, yet a package that turns into it has stopped doing its job here.
    let regression = match (before, after) {
        (_, Verdict::NotApplicable) => before.passes(),
        (Verdict::NotApplicable, _) => !after.passes(),
        _ => after < before,
    };
    (before != after).then(|| Difference {
        aspect: Aspect::Verdict,
        subject: String::new(),
        before: Some(before.to_string()),
        after: Some(after.to_string()),
        regression,
        message: format!("The verdict went from {} to {}.", before.label(), after.label()),
    })
}

fn outcome_differences(before: &Report, after: &Report) -> Vec<Difference> {
    let mut outcomes = BTreeMap::<UseCase, [Option<Outcome>; 2]>::new();
    for (side, report) in [before, after].into_iter().enumerate() {
        for result in &report.use_cases {
            outcomes.entry(result.id).or_default()[side] = Some(result.outcome);
        }
    }
    let differences = outcomes.into_iter().filter_map(|(id, [before, after])| {
        // A job that is not claimed and one that was not tested count as the same.
        let (old, new) = (before.unwrap_or(Outcome::Untested), after.unwrap_or(Outcome::Untested));
        (old != new).then(|| Difference {
            aspect: Aspect::Outcome,
            subject: id.to_string(),
            before: before.map(|outcome| outcome.to_string()),
            after: after.map(|outcome| outcome.to_string()),
            regression: new > old,
            message: format!("{} went from \"{}\" to \"{}\".", id.label(), old.label(), new.label()),
        })
    });
    differences.collect()
}

fn token_jump(before: i64, after: i64) -> Option<Difference> {
    let step = after.saturating_sub(before).saturating_abs();
    (step >= JUMP_TOKENS && step.saturating_mul(100) >= before.saturating_mul(JUMP_PERCENT)).then(|| Difference {
        aspect: Aspect::Tokens,
        subject: String::new(),
        before: Some(before.to_string()),
        after: Some(after.to_string()),
        regression: after > before,
        message: format!("Tokens added to each request went from {} to {}.", text::number(before), text::number(after)),
    })
}

/// A set of names in a report whose members can come and go.
struct List {
    aspect: Aspect,
    items: fn(&Report) -> BTreeSet<String>,
    /// Whether gaining a member is the regression, as opposed to losing one.
    gain_is_worse: bool,
    gained: &'static str,
    lost: &'static str,
}

const LISTS: [List; 6] = [
    List {
        aspect: Aspect::Tool,
        items: |report| report.tools.iter().map(|tool| tool.name.clone()).collect(),
        gain_is_worse: false,
        gained: "It adds the tool",
        lost: "It no longer offers the tool",
    },
    List {
        aspect: Aspect::Command,
        items: |report| report.commands.iter().map(|command| command.name.clone()).collect(),
        gain_is_worse: false,
        gained: "It adds the command",
        lost: "It no longer offers the command",
    },
    List {
        aspect: Aspect::Host,
        items: |report| report.effects.hosts.iter().map(|effect| effect.host.clone()).collect(),
        gain_is_worse: true,
        gained: "It now contacts",
        lost: "It no longer contacts",
    },
    List {
        aspect: Aspect::InstallScript,
        items: |report| report.install.scripts.iter().map(|s| format!("{} ({})", s.package, s.event)).collect(),
        gain_is_worse: true,
        gained: "There is a new install script in",
        lost: "There is no longer an install script in",
    },
    List {
        aspect: Aspect::SecretRead,
        items: |report| report.effects.reads.iter().filter(|read| read.secret).map(|read| read.path.clone()).collect(),
        gain_is_worse: true,
        gained: "It now reads the secret in",
        lost: "It no longer reads the secret in",
    },
    List {
        aspect: Aspect::Warning,
        items: |report| {
            let serious = report.findings.iter().filter(|finding| finding.severity <= Severity::Warning);
            serious.map(|finding| finding.code.to_string()).collect()
        },
        gain_is_worse: true,
        gained: "It has the new finding",
        lost: "It no longer has the finding",
    },
];

impl List {
    fn difference(&self, item: &str, gained: bool) -> Difference {
        Difference {
            aspect: self.aspect,
            subject: item.to_owned(),
            before: (!gained).then(|| item.to_owned()),
            after: gained.then(|| item.to_owned()),
            regression: gained == self.gain_is_worse,
            message: format!("{} {}.", if gained { self.gained } else { self.lost }, text::one_line(item, 120)),
        }
    }
}
