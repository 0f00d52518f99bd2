//! Which runs of Pi a probe makes. Each after the first three is made only when the evidence calls for it.

pub mod control;
mod remedies;
mod scripts;
mod task_runs;
mod transpiled;

use std::sync::Arc;

use control::Controls;
use piprobe_judge::{
    observation::{Conditions, Ending, Observations, Purpose, Run},
    paths::PathKind,
};
use piprobe_shared::report::{Depth, Mode};

use crate::{
    ProbeError, ProbeRequest, Progress,
    agent::{Live, LiveModel},
    install::{self, Installed, Pinned, Reuse},
    permits::Permit,
    probe_sandbox::{Load, ProbeSandbox, Runtime},
    session::{Session, Start},
    toolchain::Toolchain,
};

/// What a scenario works with, and does not change.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub toolchain: &'a Toolchain,
    pub controls: &'a Controls,
    pub live_model: Option<&'a LiveModel>,
    pub runtime: &'a Runtime,
    pub request: &'a ProbeRequest,
    pub pinned: &'a [Pinned],
    pub progress: &'a Progress,
}

struct Scenario<'a> {
    inputs: Inputs<'a>,
    live: Option<Live>,
    // Declared before the install, so that the sandbox ends before its folder is let go.
    sandbox: ProbeSandbox,
    installed: Installed,
    permit: Arc<Permit>,
    /// Those under which the package loads.
    conditions: Conditions,
    seen: Observations,
}

/// Makes the runs, and adds them to `seen`.
pub async fn play(
    inputs: Inputs<'_>,
    installed: Installed,
    permit: Arc<Permit>,
    seen: Observations,
) -> Result<Observations, ProbeError> {
    let load = load_of(&installed, inputs.request, &permit);
    if seen.installation.failure.is_some() || load.packages.is_empty() {
        return Ok(seen);
    }
    let depth = inputs.request.depth;
    let conditions = Conditions { npm: installed.record.by_npm, ..control::first_conditions(depth) };
    let (sandbox, live) = (ProbeSandbox::start(inputs.runtime, load).await?, inputs.live_model.cloned().map(Live::new));
    let mut scenario = Scenario { inputs, live, sandbox, installed, permit, conditions, seen };
    scenario.seen.controls.push(scenario.control(Purpose::Ordinary, false).await?);
    scenario.seen.earlier_startup_ms = scenario.restore_transpiled().await?;
    let loads = scenario.load().await?;
    scenario
        .keep_transpiled()
        .await
        .unwrap_or_else(|error| tracing::debug!("The compiled files were not kept: {error:#}"));
    if depth == Depth::Full {
        if loads {
            scenario.use_package().await?;
        }
        scenario.run_install_scripts(false).await?;
        let mut keyed = scenario.seen.runs.iter().filter(|run| run.conditions.provider_keys).flat_map(Run::activities);
        if keyed.any(|activity| !activity.contacts.is_empty()) {
            scenario.seen.controls.push(scenario.control(Purpose::ModelRefresh, false).await?);
        }
    }
    Ok(scenario.seen)
}

/// Leaves out packages for another platform, and those that declare nothing. Pi passes over such a package when it has
/// installed it, while `-e` would take its folder for an extension.
fn load_of(installed: &Installed, request: &ProbeRequest, permit: &Arc<Permit>) -> Load {
    let packages = (installed.record.packages.iter().zip(&request.packages))
        .filter(|(package, _)| package.other_platform.is_none() && !package.declared.is_empty())
        .map(|(package, (_, filter))| (package.id.name.clone(), filter.clone()));
    Load {
        folder: Some(installed.folder.path().to_owned()),
        packages: packages.collect(),
        user: request.user.clone(),
        readme: installed.record.packages.first().and_then(|package| package.readme.clone()).unwrap_or_default(),
        permit: Some(permit.clone()),
    }
}

impl Scenario<'_> {
    fn last(&self) -> &Run {
        self.seen.runs.last().expect("the first run has been made")
    }

    async fn control(&self, purpose: Purpose, fresh: bool) -> Result<Run, ProbeError> {
        let Inputs { controls, runtime, request, .. } = self.inputs;
        controls.get(runtime, purpose, request.depth, &request.user, fresh).await
    }

    fn is_joint(&self) -> bool {
        self.inputs.request.packages.len() > 1 || self.inputs.request.jobs.is_some()
    }

    async fn ordinary(&mut self, conditions: &Conditions) -> Result<bool, ProbeError> {
        let run =
            control::ordinary(&mut self.sandbox, conditions, self.inputs.request.depth, Default::default()).await?;
        let loaded_something = run.loaded.as_ref().is_none_or(|loaded| !loaded.is_empty());
        self.seen.runs.push(run);
        Ok(self.last().succeeded() && loaded_something)
    }

    /// Finds conditions under which Pi gets through an ordinary run. False when there are none.
    async fn load(&mut self) -> Result<bool, ProbeError> {
        self.inputs.progress.stage("Loading in Pi");
        let mut works = self.ordinary(&self.conditions.clone()).await?;
        // Pi refuses two packages with one name for a tool or flag, whatever the installer and the load on the machine.
        if self.is_joint() && self.last().first_request.is_none() && self.last().stderr.contains("\" conflicts with ") {
            return Ok(false);
        }
        if self.last().trouble().is_some() {
            self.inputs.progress.stage("Repeating the run");
            self.seen.controls[0] = self.control(Purpose::Ordinary, true).await?;
            if !self.last().answered && matches!(self.last().ending, Ending::Exited(_)) && !self.conditions.npm {
                self.switch_to_npm().await?;
                if self.installed.record.installation.failure.is_some() {
                    return Ok(false);
                }
            }
            works = self.ordinary(&self.conditions.clone()).await?;
            // Whatever it was that failed, it was not the package as Pi installs it.
            if works && self.seen.runs[0].conditions.npm != self.conditions.npm {
                self.seen.runs.remove(0);
            }
        }
        let touched_bus = self.last().activities().any(|activity| !activity.keyring.is_empty());
        if works {
            self.next_run().await?;
        }
        if touched_bus && !self.is_joint() {
            let without = Conditions { no_bus: true, ..self.conditions.clone() };
            if self.ordinary(&without).await? && !works {
                (self.conditions, works) = (without, true);
            }
        }
        // A Pi that only fails to exit can still show what the package does.
        Ok(works || (self.last().answered && self.last().ending == Ending::Lingered) || self.find_remedy().await?)
    }

    /// pnpm is ours, and npm is Pi's. Only a failure under npm is the package's.
    async fn switch_to_npm(&mut self) -> Result<(), ProbeError> {
        let installed =
            install::install(self.inputs.pinned, Reuse::Npm, self.inputs.toolchain, self.inputs.progress).await?;
        self.sandbox =
            ProbeSandbox::start(self.inputs.runtime, load_of(&installed, self.inputs.request, &self.permit)).await?;
        (self.seen.packages, self.seen.installation) =
            (installed.record.packages.clone(), installed.record.installation.clone());
        (self.installed, self.conditions.npm) = (installed, true);
        Ok(())
    }

    /// Tries an ordinary run again with each thing that a failing package may have missed.
    async fn find_remedy(&mut self) -> Result<bool, ProbeError> {
        if matches!(self.last().ending, Ending::Limit(_) | Ending::Stalled) {
            return Ok(false);
        }
        let (base, failed) = (self.conditions.clone(), !self.last().succeeded());
        let called_out = self.last().activities().any(|activity| !activity.contacts.is_empty());
        let remedies = [
            (failed && called_out && base.provider_keys, Conditions { provider_keys: false, ..base.clone() }),
            (failed, Conditions { session: true, ..base.clone() }),
            (self.has_scripts(), Conditions { scripts: true, ..base.clone() }),
        ];
        // If the error is the same when its requests are answered, the network is not the cause.
        if failed && called_out {
            self.ordinary(&Conditions { services_answer: true, ..base.clone() }).await?;
        }
        for (_, conditions) in remedies.into_iter().filter(|(worth_trying, _)| *worth_trying) {
            if conditions.scripts {
                self.run_install_scripts(true).await?;
            }
            if self.ordinary(&conditions).await? {
                self.conditions = conditions;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// When the last run left something that Pi reads, starts Pi on it without the package.
    async fn next_run(&mut self) -> Result<(), ProbeError> {
        let read_by_pi = |run: &Run| -> Vec<String> {
            let files = run.activities().flat_map(|activity| &activity.files);
            files
                .filter(|file| PathKind::is_read_by_pi(&file.path, file.change))
                .map(|file| file.path.clone())
                .collect()
        };
        let examined: Vec<_> = self
            .seen
            .runs
            .windows(2)
            .filter(|pair| pair[1].purpose == Purpose::NextRun)
            .flat_map(|pair| read_by_pi(&pair[0]))
            .collect();
        let is_new = read_by_pi(self.last()).iter().any(|path| !examined.contains(path));
        if is_new && self.inputs.request.depth == Depth::Full && !self.is_joint() && !self.sandbox.has_filters() {
            self.inputs.progress.stage("Starting Pi without the package");
            let start = Start::new(Purpose::NextRun, Mode::Json, &self.last().conditions);
            let run = Session::start(&self.sandbox, start).await?.finish().await?;
            self.seen.runs.push(run);
        }
        Ok(())
    }
}
