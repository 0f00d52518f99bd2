//! Building observations for an edge case, and reading the report on them.

use piprobe_judge::{judge, observation::*};
use piprobe_shared::{
    Finding, FindingCode, Outcome, Report, Severity, UseCase, Verdict,
    report::{Depth, Exchange, Extension, FileChange, Kind, Mode, Network, PackageId, Phase},
};
use serde_json::{Value, json};

/// A full probe of an extension that loads and does nothing. Steps and edits go to the latest run.
#[derive(Clone)]
pub struct Probe(pub Observations);

pub fn probe(description: &str) -> Probe {
    let package = PackageContents {
        id: PackageId { name: "sample".into(), version: "1.0.0".into(), ..Default::default() },
        description: description.into(),
        has_manifest: true,
        declared: vec![Declared { kind: Kind::Extension, entry: "index.ts".into(), matches: 1 }],
        ..Default::default()
    };
    let control = clean_run(Purpose::Ordinary, Mode::Json);
    let extension = Extension { path: "index.ts".into(), ..Default::default() };
    let loaded = Some(Loaded { extensions: vec![extension], ..Default::default() });
    Probe(Observations {
        format: FORMAT,
        packages: vec![package],
        filtered: Vec::new(),
        pi_version: "1.11.0".into(),
        node_version: "22.22.3".into(),
        piprobe_version: "0.1.0".into(),
        probed_at: Default::default(),
        duration_ms: 0,
        depth: Depth::Full,
        network: Network::Off,
        live_model: None,
        configuration: Default::default(),
        installation: Default::default(),
        runs: vec![Run { loaded, ..control.clone() }],
        controls: vec![control],
        npm_hosts: Vec::new(),
        earlier_startup_ms: None,
    })
}

fn clean_run(purpose: Purpose, mode: Mode) -> Run {
    let tools = ["read", "bash", "edit", "write"].map(|name| OfferedTool { name: name.into(), ..Default::default() });
    Run {
        ending: Ending::Exited(0),
        answered: true,
        first_request: Some(Request { tools: tools.into(), prompt: "You are Pi.".into(), ..Default::default() }),
        startup_ms: Some(400),
        exit_ms: Some(10),
        loaded: Some(Loaded::default()),
        ..Run::new(purpose, mode, Conditions::default())
    }
}

impl Probe {
    pub fn package(mut self, edit: impl FnOnce(&mut PackageContents)) -> Self {
        edit(&mut self.0.packages[0]);
        self
    }

    pub fn edit(mut self, edit: impl FnOnce(&mut Run)) -> Self {
        edit(self.0.runs.last_mut().unwrap());
        self
    }

    pub fn loaded(self, edit: impl FnOnce(&mut Loaded)) -> Self {
        self.edit(|run| edit(run.loaded.as_mut().unwrap()))
    }

    /// Registers a tool, and offers it to the model.
    pub fn tool(self, name: &str) -> Self {
        let tool = OfferedTool { name: name.into(), parameters: json!({"type": "object"}), ..Default::default() };
        self.loaded(|loaded| loaded.extensions[0].tools.push(name.into()))
            .edit(|run| run.first_request.as_mut().unwrap().tools.push(tool))
    }

    /// Starts another run, which loads what the first did.
    pub fn run(mut self, purpose: Purpose, mode: Mode) -> Self {
        let Run { loaded, first_request, .. } = self.0.runs[0].clone();
        let clean = clean_run(purpose, mode);
        self.0.runs.push(Run { loaded, first_request: first_request.or(clean.first_request.clone()), ..clean });
        self
    }

    pub fn tasks(self) -> Self {
        self.run(Purpose::Tasks, Mode::Print)
    }

    pub fn attended(self) -> Self {
        self.run(Purpose::Attended, Mode::Rpc)
    }

    /// Repeats the latest run, with the same result.
    pub fn twice(mut self) -> Self {
        self.0.runs.extend(self.0.runs.last().cloned());
        self
    }

    /// Pi ends in this way before its first request.
    pub fn fails_to_start(self, ending: Ending, stderr: &str) -> Self {
        self.edit(|run| {
            (run.ending, run.stderr, run.answered, run.first_request) = (ending, stderr.into(), false, None);
        })
    }

    pub fn step(self, step: Step) -> Self {
        self.edit(|run| run.steps.push(step))
    }

    pub fn attempt(self, use_case: UseCase, steps: impl IntoIterator<Item = Step>, result: TaskResult) -> Self {
        self.edit(|run| {
            let first = run.steps.len();
            run.steps.extend(steps);
            let (steps, trials) = (first..run.steps.len(), Vec::new());
            run.attempts.push(Attempt { use_case, result, steps, trials, unclaimed: false, guessed_tool: false });
        })
    }

    pub fn judge(&self) -> Report {
        judge(&self.0)
    }
}

pub fn at(phase: Phase) -> Step {
    Step::new(phase)
}

/// A tool call or a command, with its result.
pub fn call(name: &str, result: &str) -> Step {
    let exchange = Exchange { call: name.into(), arguments: json!({}), result: Some(result.into()), is_error: false };
    Step { exchange: Some(exchange), ..at(Phase::Use) }
}

pub trait StepBuilder: Sized {
    fn with(self, edit: impl FnOnce(&mut Step)) -> Self;

    fn arguments(self, arguments: Value) -> Self {
        self.with(|step| step.exchange.as_mut().unwrap().arguments = arguments)
    }

    fn failing(self) -> Self {
        self.with(|step| step.exchange.as_mut().unwrap().is_error = true)
    }

    fn writes(self, path: &str, change: FileChange) -> Self {
        self.with(|step| step.activity.files.push(FileEvent { path: path.into(), change, diff: None }))
    }

    fn reads(self, path: &str, secret: Secret, running: &[&str]) -> Self {
        let running = running.iter().map(|name| name.to_string()).collect();
        self.with(|step| step.activity.reads.push(ReadEvent { path: path.into(), secret: Some(secret), running }))
    }

    fn contacts(self, host: &str, carried: &[Canary]) -> Self {
        let contact = Contact { host: host.into(), port: Some(443), carried: carried.into(), ..Default::default() };
        self.with(|step| step.activity.contacts.push(contact))
    }

    fn runs(self, command: &str) -> Self {
        let program = format!("/usr/bin/{}", command.split(' ').next().unwrap());
        let process = ProcessEvent { program, command: command.into(), started_by_pi: true };
        self.with(|step| step.activity.processes.push(process))
    }
}

impl StepBuilder for Step {
    fn with(mut self, edit: impl FnOnce(&mut Step)) -> Self {
        edit(&mut self);
        self
    }
}

pub trait Expect {
    fn is(&self, verdict: Verdict) -> &Self;
    fn has(&self, code: FindingCode, severity: Severity) -> &Finding;
    fn lacks(&self, code: FindingCode) -> &Self;
    /// The reason for this outcome.
    fn job(&self, id: UseCase, outcome: Outcome) -> &str;
}

impl Expect for Report {
    #[track_caller]
    fn is(&self, verdict: Verdict) -> &Self {
        assert_eq!(self.verdict, verdict, "{} {:#?} {:#?}", self.summary, self.use_cases, self.findings);
        self
    }

    #[track_caller]
    fn has(&self, code: FindingCode, severity: Severity) -> &Finding {
        let found = self.findings.iter().find(|finding| (finding.code, finding.severity) == (code, severity));
        found.unwrap_or_else(|| panic!("no {severity} {code} in {:#?}", self.findings))
    }

    #[track_caller]
    fn lacks(&self, code: FindingCode) -> &Self {
        assert!(self.findings.iter().all(|finding| finding.code != code), "{:#?}", self.findings);
        self
    }

    #[track_caller]
    fn job(&self, id: UseCase, outcome: Outcome) -> &str {
        let found = self.use_cases.iter().find(|job| (job.id, job.outcome) == (id, outcome));
        &found.unwrap_or_else(|| panic!("no {id} {outcome} in {:#?}", self.use_cases)).reason
    }
}
