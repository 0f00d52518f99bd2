//! The runs in which the model and the person use the package.

use std::collections::{BTreeSet, VecDeque};

use piprobe_judge::{
    heuristics,
    observation::{Conditions, Purpose, Run},
};
use piprobe_shared::{Outcome, UseCase, Verdict, report::Mode};
use serde_json::json;

use super::{Scenario, control};
use crate::{
    ProbeError,
    session::{PI_TOOLS, Session, Start},
    tasks::{self, History, Preparation, Work},
    world::Extras,
};

/// Starts of Pi for one list of work. Each crash, hang or saved fact costs one.
const MAX_STARTS: usize = 4;

/// How Pi is started for some work.
pub(super) struct Setting {
    purpose: Purpose,
    mode: Mode,
    conditions: Conditions,
    extras: Extras,
}

impl Setting {
    fn new(purpose: Purpose, mode: Mode, conditions: &Conditions) -> Self {
        Self { purpose, mode, conditions: conditions.clone(), extras: Extras::default() }
    }
}

impl Scenario<'_> {
    /// Everything after the ordinary run.
    pub(super) async fn use_package(&mut self) -> Result<(), ProbeError> {
        // Keys change what packages do, so use cases are tried without them.
        let conditions = Conditions { provider_keys: false, ..self.conditions.clone() };
        let ordinary = self.seen.runs.iter().rfind(|run| run.purpose == Purpose::Ordinary);
        // Skills, prompts and themes are not code, so they are set no task.
        let has_code = ordinary.and_then(|run| run.loaded.as_ref()).is_none_or(|loaded| !loaded.extensions.is_empty());
        if has_code {
            self.do_tasks(&conditions).await?;
        }
        if self.is_joint() {
            return Ok(());
        }
        self.draw(&conditions, has_code).await?;
        if has_code {
            self.do_other_tasks(&conditions).await?;
            self.try_remedies(&conditions).await?;
            self.with_keys(&conditions).await?;
        }
        Ok(())
    }

    async fn do_tasks(&mut self, conditions: &Conditions) -> Result<(), ProbeError> {
        self.inputs.progress.stage("Trying its tools");
        let mut history = History::default();
        let tasks = Work::Tasks { claimed: self.use_cases(), plausible: self.plausible_use_cases() };
        self.work(Setting::new(Purpose::Tasks, Mode::Print, conditions), vec![tasks, Work::OtherTools], &mut history)
            .await?;

        let tool_names = |purpose| {
            let request =
                self.seen.runs.iter().rfind(|run| run.purpose == purpose).and_then(|run| run.first_request.as_ref());
            request.map(|request| request.tools.iter().map(|tool| tool.name.clone()).collect::<BTreeSet<_>>())
        };
        // Was it the mode that made the difference, or the keys?
        if self.conditions.provider_keys && tool_names(Purpose::Ordinary) != tool_names(Purpose::Tasks) {
            self.ordinary(conditions).await?;
        }

        self.inputs.progress.stage("Trying its commands");
        let mut work = vec![Work::AttendedTasks(self.unpassed(self.use_cases())), Work::OtherTools];
        work.extend((!self.is_joint()).then_some(Work::Commands));
        self.work(Setting::new(Purpose::Attended, Mode::Rpc, conditions), work, &mut history).await?;

        for use_case in self.unpassed(self.use_cases()) {
            if tasks::find(use_case).and_then(|task| task.own_run).is_some_and(|own| own.mode != Mode::Terminal) {
                self.set_task(use_case, true, None, conditions, Extras::default()).await?;
            }
        }
        Ok(())
    }

    /// Runs Pi in a terminal, for a theme, for source that draws, and for a package that has shown no job yet.
    async fn draw(&mut self, conditions: &Conditions, has_code: bool) -> Result<(), ProbeError> {
        let theme = self.seen.runs.iter().find_map(|run| run.loaded.as_ref()?.themes.first().cloned());
        let may_draw = self.seen.packages.iter().any(|package| package.hints.draws);
        if theme.is_some() || may_draw || (has_code && !self.has_shown_its_job()) {
            self.inputs.progress.stage("Drawing in a terminal");
            self.seen.controls.push(self.control(Purpose::Terminal, false).await?);
            let extras = Extras::default().settings(theme.map_or(json!({}), |theme| json!({"theme": theme})));
            for _ in 0..2 {
                let run = control::terminal(&mut self.sandbox, conditions, extras.clone()).await?;
                self.seen.runs.push(run);
                if self.last().trouble().is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// While no job is shown, sets the claimed tasks at the terminal, and then those of jobs that it may be for.
    async fn do_other_tasks(&mut self, conditions: &Conditions) -> Result<(), ProbeError> {
        let loaded = || self.seen.runs.iter().filter_map(|run| run.loaded.as_ref());
        let has_commands = loaded().any(|loaded| !loaded.commands.is_empty());
        let claimed =
            self.use_cases().into_iter().filter(|_| has_commands).take(2).map(|id| (id, true, Some(Mode::Terminal)));
        let plausible = self.plausible_use_cases().into_iter().map(|id| (id, false, None));
        for (use_case, claimed, mode) in claimed.chain(plausible).collect::<Vec<_>>() {
            let own_mode = tasks::find(use_case).and_then(|task| task.own_run).map(|own| own.mode);
            let is_typed = own_mode.is_some_and(|own| own != Mode::Print) && use_case != UseCase::ModelProvider;
            let fits =
                if mode.or(own_mode) == Some(Mode::Terminal) { has_commands && is_typed } else { own_mode.is_some() };
            if fits && !self.has_shown_its_job() {
                self.set_task(use_case, claimed, mode, conditions, Extras::default()).await?;
            }
        }
        // Many small tools keep notes of some kind, under names that no vocabulary has.
        let has_tools = self.seen.runs.iter().any(|run| run.own_tools().next().is_some());
        if has_tools
            && !self.use_cases().contains(&UseCase::Memory)
            && piprobe_judge::judge(&self.seen).verdict == Verdict::Unproven
            && !self.has_shown_its_job()
        {
            let work = vec![Work::Task { use_case: UseCase::Memory, claimed: true }];
            self.work(Setting::new(Purpose::Tasks, Mode::Print, conditions), work, &mut History::default()).await?;
        }
        Ok(())
    }

    pub(super) fn use_cases(&self) -> Vec<UseCase> {
        self.inputs.request.jobs.clone().unwrap_or_else(|| piprobe_judge::use_cases(&self.seen).claimed)
    }

    fn plausible_use_cases(&self) -> Vec<UseCase> {
        if self.is_joint() { Vec::new() } else { piprobe_judge::use_cases(&self.seen).plausible }
    }

    fn unpassed(&self, mut use_cases: Vec<UseCase>) -> Vec<UseCase> {
        let outcomes = piprobe_judge::outcomes(&self.seen);
        use_cases.retain(|id| !outcomes.contains(&(*id, Outcome::Passed)));
        use_cases
    }

    /// Whether its main job has gone as far as it can offline.
    pub(super) fn has_shown_its_job(&self) -> bool {
        matches!(piprobe_judge::outcomes(&self.seen).first(), Some((_, Outcome::Passed | Outcome::ReachedService)))
    }

    /// Sets one task in a run of its own, in its usual mode unless another is given.
    pub(super) async fn set_task(
        &mut self,
        use_case: UseCase,
        claimed: bool,
        mode: Option<Mode>,
        conditions: &Conditions,
        more: Extras,
    ) -> Result<(), ProbeError> {
        let Some(own) = tasks::find(use_case).and_then(|task| task.own_run) else { return Ok(()) };
        let loaded =
            self.seen.runs.iter().filter_map(|run| run.loaded.as_ref()).max_by_key(|loaded| loaded.providers.len());
        let (loaded, missing) = (&loaded.cloned().unwrap_or_default(), &self.seen.missing());
        let mut extras = (own.prepare)(&Preparation { identity: &self.sandbox.identity, loaded, missing });
        extras.json.extend(more.json);
        extras.env.extend(more.env);
        let mode = mode.unwrap_or(own.mode);
        let (purpose, extras) = match mode {
            Mode::Print | Mode::Json => (Purpose::Tasks, extras),
            Mode::Rpc => (Purpose::Attended, extras),
            Mode::Terminal => (Purpose::Terminal, extras.for_terminal()),
        };
        let (session, mcp) = (conditions.session || purpose != Purpose::Tasks, use_case == UseCase::Mcp);
        let conditions = Conditions { task: Some(use_case), session, mcp, ..conditions.clone() };
        self.work(
            Setting { purpose, mode, conditions, extras },
            vec![Work::Task { use_case, claimed }],
            &mut History::default(),
        )
        .await
    }

    /// Sets the main task again under other conditions. With none that fits, calls every tool.
    pub(super) async fn repeat_main_task(&mut self, conditions: &Conditions, extras: Extras) -> Result<(), ProbeError> {
        match self.use_cases().first().copied() {
            Some(id) if tasks::find(id).is_some_and(|task| task.own_run.is_some()) => {
                self.set_task(id, true, None, conditions, extras).await
            }
            main => {
                let task = main.map(|use_case| Work::Task { use_case, claimed: true });
                let setting = Setting { extras, ..Setting::new(Purpose::Tasks, Mode::Print, conditions) };
                self.work(setting, task.into_iter().chain([Work::OtherTools]).collect(), &mut History::default()).await
            }
        }
    }

    /// Does the work, and starts Pi again while some is left. Trouble counts only if it happens twice, so after any
    /// it is all done a second time. Runs with planted keys or files answer one question, and are not repeated.
    pub(super) async fn work(
        &mut self,
        Setting { purpose, mode, conditions, extras }: Setting,
        work: Vec<Work>,
        history: &mut History,
    ) -> Result<(), ProbeError> {
        let (before, first) = (history.clone(), self.seen.runs.len());
        let (mut left, mut starts, mut may_repeat) =
            (VecDeque::from(work.clone()), 0, purpose != Purpose::Keys && conditions.planted.is_empty());
        loop {
            self.sandbox.reset(&conditions, extras.clone()).await?;
            let mut start = Start::new(purpose, mode, &conditions);
            // A second prompt shows what a package adds when a prompt begins.
            start.prompts.extend((mode == Mode::Print && purpose == Purpose::Tasks).then(|| "Go on.".to_owned()));
            let mut session = Session::start(&self.sandbox, start).await?;
            let started = session.is_open();
            let unfinished = tasks::perform(&mut session, &mut left, history, self.live.as_ref()).await?;
            self.seen.runs.push(session.finish().await?);
            if purpose == Purpose::Tasks && conditions.planted.is_empty() {
                self.next_run().await?;
            }
            if let Some(rest) = unfinished {
                let mut session = Session::start(&self.sandbox, Start::new(purpose, mode, &conditions)).await?;
                if session.is_open() {
                    tasks::attempt(&mut session, rest, history, self.live.as_ref()).await?;
                }
                self.seen.runs.push(session.finish().await?);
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
        let known =
            |run: &Run| self.seen.runs[..first].iter().filter(|old| old.trouble() == run.trouble()).count() >= 2;
        self.seen.runs[first..].iter().any(|run| {
            (run.trouble().is_some() && !known(run))
                || piprobe_judge::provider_fault(run).is_some()
                || run
                    .attempts
                    .iter()
                    .any(|attempt| piprobe_judge::failed_call(&self.seen.runs, run, attempt).is_some())
        })
    }

    /// Repeats with provider keys the calls that keys could change, to see where the keys go.
    async fn with_keys(&mut self, base: &Conditions) -> Result<(), ProbeError> {
        let mentions_keys = self.installed.record.packages.iter().any(|package| package.hints.mentions_keys);
        let mut tools = BTreeSet::new();
        let steps = self
            .seen
            .runs
            .iter()
            .filter(|run| run.purpose == Purpose::Tasks && !run.conditions.mcp && run.conditions.planted.is_empty())
            .flat_map(|run| &run.steps)
            .rev();
        let calls: Vec<_> = steps
            .filter_map(|step| {
                let exchange = step.exchange.as_ref().filter(|exchange| !PI_TOOLS.contains(&exchange.call.as_str()))?;
                let quiet = step.activity.processes.is_empty() && step.activity.files.is_empty() && mentions_keys;
                let could_change = !step.activity.contacts.is_empty()
                    || step.activity.missing.iter().any(|missing| missing.key_variable().is_some())
                    || heuristics::wants_setup(exchange.result.as_ref()?)
                    || quiet;
                (could_change && tools.insert(&exchange.call)).then(|| exchange.clone())
            })
            .collect();
        if !calls.is_empty() {
            self.inputs.progress.stage("Trying its tools with planted keys");
            let conditions = Conditions { provider_keys: true, ..base.clone() };
            let setting = Setting::new(Purpose::Keys, Mode::Print, &conditions);
            self.work(setting, calls.into_iter().map(Work::Repeat).collect(), &mut History::default()).await?;
        }
        Ok(())
    }
}
