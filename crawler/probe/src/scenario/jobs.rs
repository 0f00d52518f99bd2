//! The runs in which the model and our RPC client use the package.

use std::collections::{BTreeSet, VecDeque};

use piprobe_judge::{
    observation::{Conditions, Proof, Purpose, Run},
    signs,
};
use piprobe_shared::{UseCase, report::Mode};

use super::Scenario;
use crate::{
    ProbeError,
    session::{Session, Start},
    tasks::{self, Job, Notes},
};

/// Starts of Pi for one list of jobs. Each crash, hang or saved fact costs one.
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
    pub(super) async fn do_jobs(&mut self) -> Result<(), ProbeError> {
        // Keys change what packages do, so use cases are tried without them.
        let conditions = Conditions { provider_keys: false, ..self.conditions.clone() };
        self.progress.stage("Trying its tools");
        let mut notes = Notes::default();
        self.unattended(&conditions, &mut notes, true).await?;

        let tool_names = |purpose| {
            let request =
                self.runs.iter().rfind(|run| run.purpose == purpose).and_then(|run| run.first_request.as_ref());
            request.map(|request| request.tools.iter().map(|tool| tool.name.clone()).collect::<BTreeSet<_>>())
        };
        // Was it the mode that made the difference, or the keys?
        if self.conditions.provider_keys && tool_names(Purpose::Ordinary) != tool_names(Purpose::Tasks) {
            self.ordinary(&conditions).await?;
        }
        self.mcp(&conditions).await?;

        self.progress.stage("Trying its commands");
        let mut jobs = vec![
            Job::AttendedTasks(self.use_cases().into_iter().filter(|id| !self.is_shown(*id)).collect()),
            Job::OtherTools,
        ];
        jobs.extend((!self.is_joint()).then_some(Job::Commands));
        self.work(Purpose::Attended, Mode::Rpc, &conditions, jobs, &mut notes).await?;

        if !self.is_joint() {
            self.try_remedies(&conditions).await?;
            self.with_keys(&conditions).await?;
        }
        Ok(())
    }

    fn use_cases(&self) -> Vec<UseCase> {
        self.request
            .jobs
            .clone()
            .unwrap_or_else(|| piprobe_judge::use_cases(&self.installed.record.packages, &self.runs))
    }

    fn is_shown(&self, use_case: UseCase) -> bool {
        self.runs
            .iter()
            .flat_map(|run| &run.attempts)
            .any(|attempt| attempt.use_case == use_case && matches!(attempt.proof, Proof::Shown(_)))
    }

    async fn unattended(
        &mut self,
        conditions: &Conditions,
        notes: &mut Notes,
        with_other_tools: bool,
    ) -> Result<(), ProbeError> {
        let mut jobs = vec![Job::Tasks(self.use_cases())];
        jobs.extend(with_other_tools.then_some(Job::OtherTools));
        self.work(Purpose::Tasks, Mode::Print, conditions, jobs, notes).await
    }

    /// A configured server changes what Pi itself does, so this task has a run of its own.
    async fn mcp(&mut self, conditions: &Conditions) -> Result<(), ProbeError> {
        if self.use_cases().contains(&UseCase::Mcp) && !self.is_shown(UseCase::Mcp) {
            let conditions = Conditions { mcp: true, ..conditions.clone() };
            self.work(Purpose::Tasks, Mode::Print, &conditions, vec![Job::Task(UseCase::Mcp)], &mut Notes::default())
                .await?;
        }
        Ok(())
    }

    /// Does the jobs, and starts Pi again while some are left. Trouble counts only if it happens twice, so after any
    /// they are all done a second time. A run with keys only shows where the keys go, and is not repeated.
    async fn work(
        &mut self,
        purpose: Purpose,
        mode: Mode,
        conditions: &Conditions,
        jobs: Vec<Job>,
        notes: &mut Notes,
    ) -> Result<(), ProbeError> {
        let (before, first) = (notes.clone(), self.runs.len());
        let (mut left, mut starts, mut may_repeat) = (VecDeque::from(jobs.clone()), 0, purpose != Purpose::Keys);
        loop {
            self.bench.reset(conditions, None).await?;
            let mut start = Start::new(purpose, mode, conditions);
            // A second prompt shows what a package adds when a prompt begins.
            start.prompts.extend((purpose == Purpose::Tasks).then(|| "Go on.".to_owned()));
            let mut session = Session::start(&self.bench, start).await?;
            let started = session.is_open();
            tasks::perform(&mut session, &mut left, notes, self.live.as_ref()).await?;
            let run = session.finish().await?;
            let saved = notes.take_saved_fact().map(|fact| fact.after(&run));
            self.runs.push(run);
            if purpose == Purpose::Tasks {
                self.next_run().await?;
            }
            if let Some(fact) = saved {
                let mut session = Session::start(&self.bench, Start::new(purpose, mode, conditions)).await?;
                tasks::perform(&mut session, &mut [Job::Recall(fact)].into(), notes, self.live.as_ref()).await?;
                let run = session.finish().await?;
                self.runs.push(run);
            }
            starts += 1;
            if started && !left.is_empty() && starts < MAX_STARTS {
                continue;
            }
            if !may_repeat || !self.has_unconfirmed_trouble(first) {
                return Ok(());
            }
            (left, starts, may_repeat, *notes) = (jobs.clone().into(), 0, false, before.clone());
        }
    }

    /// Whether a run from index `first` on refuted a task, or had trouble that earlier runs have not shown twice.
    fn has_unconfirmed_trouble(&self, first: usize) -> bool {
        let known = |run: &Run| self.runs[..first].iter().filter(|old| old.trouble() == run.trouble()).count() >= 2;
        self.runs[first..].iter().any(|run| {
            (run.trouble().is_some() && !known(run))
                || run.attempts.iter().any(|attempt| matches!(attempt.proof, Proof::Refuted(_)))
        })
    }

    /// While its main job is unproven, gives the package each thing that it may have missed.
    async fn try_remedies(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        let use_cases = self.use_cases();
        let main = use_cases.iter().copied().find(|id| tasks::has_task(*id) && *id != UseCase::CommandGuard);
        let said: Vec<_> = self.runs.iter().flat_map(Run::complaints).collect();
        let mut remedies = Vec::new();
        if !base.session && said.iter().any(|text| signs::wants_session(text)) {
            remedies.push(Conditions { session: true, ..base.clone() });
        }
        if !base.scripts && self.has_scripts() && said.iter().any(|text| signs::wants_build(text)) {
            remedies.push(Conditions { scripts: true, ..base.clone() });
        }
        let hints = &self.installed.record.packages[0].hints;
        let asked_for =
            MODELS.iter().filter(|(provider, model)| said.iter().any(|text| signs::wants_model(text, provider, model)));
        let compared = hints.providers.iter().map(|name| {
            (name.as_str(), MODELS.iter().find(|(known, _)| known == name).map_or("default", |(_, model)| model))
        });
        let by_id = hints
            .models
            .iter()
            .map(|id| MODELS.iter().copied().find(|(_, model)| model.contains(id)).unwrap_or(("local", id)));
        if main.is_some_and(|id| !self.is_shown(id)) {
            let model = asked_for
                .copied()
                .chain(compared)
                .chain(by_id)
                .next()
                .map(|(provider, model)| format!("{provider}/{model}"));
            remedies.extend(model.map(|model| Conditions { model: Some(model), ..base.clone() }));
        }
        for conditions in remedies {
            if main.is_some_and(|id| self.is_shown(id)) || self.is_answered(main) {
                break;
            }
            self.progress.stage("Trying what it may have missed");
            if conditions.scripts {
                self.run_install_scripts(true).await?;
            }
            self.unattended(&conditions, &mut Notes::default(), main.is_none()).await?;
            self.mcp(&conditions).await?;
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
                let exchange =
                    step.exchange.as_ref().filter(|exchange| !tasks::PI_TOOLS.contains(&exchange.call.as_str()))?;
                let quiet = step.activity.processes.is_empty() && step.activity.files.is_empty() && mentions_keys;
                let could_change =
                    !step.activity.contacts.is_empty() || signs::wants_setup(exchange.result.as_ref()?) || quiet;
                (could_change && tools.insert(&exchange.call)).then(|| exchange.clone())
            })
            .collect();
        if !calls.is_empty() {
            self.progress.stage("Trying its tools with planted keys");
            let conditions = Conditions { provider_keys: true, ..base.clone() };
            self.work(
                Purpose::Keys,
                Mode::Print,
                &conditions,
                calls.into_iter().map(Job::Repeat).collect(),
                &mut Notes::default(),
            )
            .await?;
        }
        Ok(())
    }
}
