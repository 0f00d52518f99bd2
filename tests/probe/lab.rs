//! Publishing fixtures to the npm stand-in, probing them, and reading the reports.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use piprobe_npm_standin::{Package, Standin};
use piprobe_shared::{Finding, FindingCode, Outcome, Report, Severity, UseCase, Verdict, report::UseCaseResult};

pub const PI: &str = "1.11.0";

/// Shared by all tests, and filled on first need from the registry that npm is configured with.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// piprobe with npm's own registry.
pub fn piprobe() -> Command {
    configured(Command::new(env!("CARGO_BIN_EXE_piprobe")))
}

pub fn configured(mut command: Command) -> Command {
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("PIPROBE_")) {
        command.env_remove(name);
    }
    command.env("PIPROBE_CACHE_DIR", cache()).env("PIPROBE_PI_VERSIONS", PI);
    command
}

pub fn fixture_source(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/packages/{name}.js")))
        .unwrap()
}

/// The rest of the fixture's line that starts with `// LABEL: `.
pub fn fixture_header(name: &str, label: &str) -> Option<String> {
    fixture_source(name).lines().find_map(|line| Some(line.strip_prefix(&format!("// {label}: "))?.to_owned()))
}

/// A package made of one fixture file. The first line is its description, and a `Manifest` header adds to `package.json`.
pub fn fixture(name: &str) -> Package {
    let source = fixture_source(name);
    let description = source.lines().next().unwrap().trim_start_matches("// ").to_owned();
    let fields: serde_json::Map<_, _> =
        fixture_header(name, "Manifest").map(|json| serde_json::from_str(&json).unwrap()).unwrap_or_default();
    let package = Package::new(name, "1.0.0").set("description", description);
    let package = fields.into_iter().fold(package, |package, (field, value)| package.set(&field, value));
    package.file("index.ts", source).file("kit.js", fixture_source("kit"))
}

pub struct Lab {
    pub npm: Standin,
}

impl Lab {
    pub fn new() -> Self {
        Self { npm: Standin::start() }
    }

    pub fn with(fixtures: &[&str]) -> Self {
        let lab = Self::new();
        fixtures.iter().for_each(|name| lab.npm.publish(fixture(name)));
        lab
    }

    pub fn command(&self) -> Command {
        let mut command = piprobe();
        command.envs(self.npm.env()).arg("probe");
        command
    }

    pub fn run<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Ran {
        Ran(self.command().args(arguments).output().unwrap())
    }

    pub fn probe<const N: usize>(&self, sources: [&str; N], flags: &[&str]) -> [Report; N] {
        self.run(["--json"].iter().chain(flags).chain(&sources)).reports()
    }
}

/// The full probe of each fixture.
pub fn probe<const N: usize>(fixtures: [&str; N]) -> [Report; N] {
    Lab::with(&fixtures).probe(fixtures, &[])
}

pub struct Ran(pub Output);

impl Ran {
    pub fn code(&self) -> i32 {
        self.0.status.code().unwrap()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8(self.0.stdout.clone()).unwrap()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8(self.0.stderr.clone()).unwrap()
    }

    pub fn all_reports(&self) -> Vec<Report> {
        self.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn reports<const N: usize>(&self) -> [Report; N] {
        self.all_reports().try_into().unwrap_or_else(|_| panic!("expected {N} reports: {}", self.stderr()))
    }

    /// Asserts exit 2, no report, and a message with these words in it.
    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        assert!(self.stderr().contains(words), "no \"{words}\" in: {}", self.stderr());
        assert_eq!((self.code(), self.stdout()), (2, String::new()));
    }
}

/// Assertions that show the whole story when they fail.
pub trait Expect {
    fn story(&self) -> String;
    fn is(&self, verdict: Verdict) -> &Self;
    fn has(&self, code: FindingCode, severity: Severity) -> &Finding;
    fn lacks(&self, code: FindingCode) -> &Self;
    fn job(&self, id: UseCase, outcome: Outcome) -> &UseCaseResult;
    fn tool_names(&self) -> Vec<&str>;
    fn result_of(&self, call: &str) -> &str;
}

impl Expect for Report {
    fn story(&self) -> String {
        let findings =
            self.findings.iter().map(|f| format!("{} {}: {} {:?}", f.severity, f.code, f.message, f.evidence));
        let jobs = self.use_cases.iter().map(|job| format!("{} {}: {}", job.id, job.outcome, job.reason));
        let runs = self.runs.iter().map(|run| {
            let calls = run
                .transcript
                .iter()
                .map(|call| format!("\n    {} {} -> {:.200}", call.call, call.arguments, format!("{:?}", call.result)));
            format!("{} ({}): {} {:.600}{}", run.title, run.mode, run.ending, run.stderr, calls.collect::<String>())
        });
        format!(
            "{} is {}\n  {}",
            self.package.name,
            self.verdict,
            findings.chain(jobs).chain(runs).collect::<Vec<_>>().join("\n  ")
        )
    }

    #[track_caller]
    fn is(&self, verdict: Verdict) -> &Self {
        assert!(self.verdict == verdict, "expected {verdict}: {}", self.story());
        self
    }

    #[track_caller]
    fn has(&self, code: FindingCode, severity: Severity) -> &Finding {
        match self.findings.iter().find(|finding| (finding.code, finding.severity) == (code, severity)) {
            Some(finding) => finding,
            None => panic!("expected {severity} {code}: {}", self.story()),
        }
    }

    #[track_caller]
    fn lacks(&self, code: FindingCode) -> &Self {
        assert!(self.findings.iter().all(|finding| finding.code != code), "unexpected {code}: {}", self.story());
        self
    }

    #[track_caller]
    fn job(&self, id: UseCase, outcome: Outcome) -> &UseCaseResult {
        match self.use_cases.iter().find(|job| (job.id, job.outcome) == (id, outcome)) {
            Some(job) => job,
            None => panic!("expected {id} {outcome}: {}", self.story()),
        }
    }

    fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().filter(|tool| tool.at_start).map(|tool| tool.name.as_str()).collect()
    }

    #[track_caller]
    fn result_of(&self, call: &str) -> &str {
        match self
            .runs
            .iter()
            .flat_map(|run| &run.transcript)
            .find(|exchange| exchange.call == call)
            .and_then(|exchange| exchange.result.as_deref())
        {
            Some(result) => result,
            None => panic!("no result of {call}: {}", self.story()),
        }
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no \"{part}\" in: {}", text.as_ref());
}

/// Whether a process on this machine has this among its arguments.
pub fn is_running(argument: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| line.split(|byte| *byte == 0).any(|word| word == argument.as_bytes()))
}

pub fn write_files(folder: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    }
}
