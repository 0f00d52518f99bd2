//! The runs in which the model and our RPC client use the package.

use std::collections::{BTreeSet, VecDeque};

use piprobe_judge::{
    heuristics,
    observation::{Conditions, Purpose, Run, TaskResult},
};
use piprobe_shared::{UseCase, report::Mode};

use super::Scenario;
use crate::{
    ProbeError,
    session::{PI_TOOLS, Session, Start},
    tasks::{self, History, Work},
};

/// Starts of Pi for one list of work. Each crash, hang or saved fact costs one.
const MAX_STARTS: usize = 4;
/// Model ids that go with the providers that packages most often require.
const MODELS: [(&str, &str); 5] = [
    ("anthropic", "claude-sonnet-4-5"),
    ("openai", "gpt-5"),
    ("openai-codex", "gpt-5-codex"),
    ("google", "gemini-2.5-pro"),
    ("xai", "grok-4"),
];

impl Scenario<'_> {
    pub(super) async fn do_tasks(&mut self) -> Result<(), ProbeError> {
        // Keys change what packages do, so use cases are tried without them.
        let conditions = Conditions { provider_keys: false, ..self.conditions.clone() };
        self.inputs.progress.stage("Trying its tools");
        let mut history = History::default();
        self.unattended(&conditions, &mut history, true).await?;

        let tool_names = |purpose| {
            let request =
                self.runs.iter().rfind(|run| run.purpose == purpose).and_then(|run| run.first_request.as_ref());
            request.map(|request| request.tools.iter().map(|tool| tool.name.clone()).collect::<BTreeSet<_>>())
        };
        // Was it the mode that made the difference, or the keys?
        if self.conditions.provider_keys && tool_names(Purpose::Ordinary) != tool_names(Purpose::Tasks) {
            self.ordinary(&conditions).await?;
        }
        self.own_runs(&conditions).await?;

        self.inputs.progress.stage("Trying its commands");
        let mut work = vec![
            Work::AttendedTasks(self.use_cases().into_iter().filter(|id| !self.has_passed(*id)).collect()),
            Work::OtherTools,
        ];
        work.extend((!self.is_joint()).then_some(Work::Commands));
        self.work(Purpose::Attended, Mode::Rpc, &conditions, work, &mut history).await?;

        if !self.is_joint() {
            self.try_remedies(&conditions).await?;
            self.with_keys(&conditions).await?;
        }
        Ok(())
    }

    fn use_cases(&self) -> Vec<UseCase> {
        self.inputs
            .request
            .jobs
            .clone()
            .unwrap_or_else(|| piprobe_judge::use_cases(&self.installed.record.packages, &self.runs))
    }

    fn has_passed(&self, use_case: UseCase) -> bool {
        self.runs
            .iter()
            .flat_map(|run| &run.attempts)
            .any(|attempt| attempt.use_case == use_case && matches!(attempt.result, TaskResult::Returned(_)))
    }

    async fn unattended(
        &mut self,
        conditions: &Conditions,
        history: &mut History,
        with_other_tools: bool,
    ) -> Result<(), ProbeError> {
        let mut work = vec![Work::Tasks(self.use_cases())];
        work.extend(with_other_tools.then_some(Work::OtherTools));
        self.work(Purpose::Tasks, Mode::Print, conditions, work, history).await
    }

    /// Sets the tasks that need Pi to start under other conditions.
    async fn own_runs(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        for use_case in self.use_cases() {
            if let Some(change) =
                tasks::find(use_case).and_then(|task| task.own_run).filter(|_| !self.has_passed(use_case))
            {
                let (mut conditions, work) = (base.clone(), vec![Work::Task { use_case, claimed: true }]);
                change(&mut conditions);
                self.work(Purpose::Tasks, Mode::Print, &conditions, work, &mut History::default()).await?;
            }
        }
        Ok(())
    }

    /// Does the work, and starts Pi again while some is left. Trouble counts only if it happens twice, so after any
    /// it is all done a second time. A run with keys only shows where the keys go, and is not repeated.
    async fn work(
        &mut self,
        purpose: Purpose,
        mode: Mode,
        conditions: &Conditions,
        work: Vec<Work>,
        history: &mut History,
    ) -> Result<(), ProbeError> {
        let (before, first) = (history.clone(), self.runs.len());
        let (mut left, mut starts, mut may_repeat) = (VecDeque::from(work.clone()), 0, purpose != Purpose::Keys);
        loop {
            self.sandbox.reset(conditions, None).await?;
            let mut start = Start::new(purpose, mode, conditions);
            // A second prompt shows what a package adds when a prompt begins.
            start.prompts.extend((purpose == Purpose::Tasks).then(|| "Go on.".to_owned()));
            let mut session = Session::start(&self.sandbox, start).await?;
            let started = session.is_open();
            let unfinished = tasks::perform(&mut session, &mut left, history, self.live.as_ref()).await?;
            self.runs.push(session.finish().await?);
            if purpose == Purpose::Tasks {
                self.next_run().await?;
            }
            if let Some(rest) = unfinished {
                let mut session = Session::start(&self.sandbox, Start::new(purpose, mode, conditions)).await?;
                if session.is_open() {
                    tasks::attempt(&mut session, rest, history, self.live.as_ref()).await?;
                }
                self.runs.push(session.finish().await?);
            }
            starts += 1;
            if started && !left.is_empty() && starts < MAX_STARTS {
                continue;
            }
            if !may_repeat || !self.has_unconfirmed_trouble(first) {
                return Ok(());
            }
            (left, starts, may_repeat, *history) = (work.clone().into(), 0, false, before.clone());
        }
    }

    /// Whether a run from index `first` on failed a task, or had trouble that earlier runs have not shown twice.
    fn has_unconfirmed_trouble(&self, first: usize) -> bool {
        let known = |run: &Run| self.runs[..first].iter().filter(|old| old.trouble() == run.trouble()).count() >= 2;
        self.runs[first..].iter().any(|run| {
            (run.trouble().is_some() && !known(run))
                || run.attempts.iter().any(|attempt| piprobe_judge::failed_call(&self.runs, run, attempt).is_some())
        })
    }

    /// While its main job is unproven, gives the package each thing that it may have missed.
    async fn try_remedies(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        let use_cases = self.use_cases();
        let main = use_cases.iter().copied().find(|id| tasks::find(*id).is_some() && *id != UseCase::CommandGuard);
        let said: Vec<_> = self.runs.iter().flat_map(Run::complaints).collect();
        let mut remedies = Vec::new();
        if !base.session && said.iter().any(|text| heuristics::wants_session(text)) {
            remedies.push(Conditions { session: true, ..base.clone() });
        }
        if !base.scripts && self.has_scripts() && said.iter().any(|text| heuristics::wants_build(text)) {
            remedies.push(Conditions { scripts: true, ..base.clone() });
        }
        let hints = &self.installed.record.packages[0].hints;
        let asked_for = MODELS
            .iter()
            .filter(|(provider, model)| said.iter().any(|text| heuristics::wants_model(text, provider, model)));
        let compared = hints.providers.iter().map(|name| {
            (name.as_str(), MODELS.iter().find(|(known, _)| known == name).map_or("default", |(_, model)| model))
        });
        let by_id = hints
            .models
            .iter()
            .map(|id| MODELS.iter().copied().find(|(_, model)| model.contains(id)).unwrap_or(("local", id)));
        if main.is_some_and(|id| !self.has_passed(id)) {
            let model = asked_for
                .copied()
                .chain(compared)
                .chain(by_id)
                .next()
                .map(|(provider, model)| format!("{provider}/{model}"));
            remedies.extend(model.map(|model| Conditions { model: Some(model), ..base.clone() }));
        }
        for conditions in remedies {
            if main.is_some_and(|id| self.has_passed(id)) || self.is_answered(main) {
                break;
            }
            self.inputs.progress.stage("Trying what it may have missed");
            if conditions.scripts {
                self.run_install_scripts(true).await?;
            }
            self.unattended(&conditions, &mut History::default(), main.is_none()).await?;
            self.own_runs(&conditions).await?;
        }
        Ok(())
    }

    /// Whether the job went as far as it can without a network.
    fn is_answered(&self, use_case: Option<UseCase>) -> bool {
        let mut attempts = self.runs.iter().flat_map(|run| run.attempts.iter().map(move |attempt| (run, attempt)));
        attempts.any(|(run, attempt)| {
            Some(attempt.use_case) == use_case
                && run.steps[attempt.steps.clone()].iter().any(|step| step.sent_arguments())
        })
    }

    /// Repeats with provider keys the calls that keys could change, to see where the keys go.
    async fn with_keys(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        let mentions_keys = self.installed.record.packages.iter().any(|package| package.hints.mentions_keys);
        let mut tools = BTreeSet::new();
        let steps = self
            .runs
            .iter()
            .filter(|run| run.purpose == Purpose::Tasks && !run.conditions.mcp)
            .flat_map(|run| &run.steps)
            .rev();
        let calls: Vec<_> = steps
            .filter_map(|step| {
                let exchange = step.exchange.as_ref().filter(|exchange| !PI_TOOLS.contains(&exchange.call.as_str()))?;
                let quiet = step.activity.processes.is_empty() && step.activity.files.is_empty() && mentions_keys;
                let could_change =
                    !step.activity.contacts.is_empty() || heuristics::wants_setup(exchange.result.as_ref()?) || quiet;
                (could_change && tools.insert(&exchange.call)).then(|| exchange.clone())
            })
            .collect();
        if !calls.is_empty() {
            self.inputs.progress.stage("Trying its tools with planted keys");
            let conditions = Conditions { provider_keys: true, ..base.clone() };
            self.work(
                Purpose::Keys,
                Mode::Print,
                &conditions,
                calls.into_iter().map(Work::Repeat).collect(),
                &mut History::default(),
            )
            .await?;
        }
        Ok(())
    }
}
