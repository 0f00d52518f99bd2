//! Install scripts, run in the sandbox as a phase of their own.

use piprobe_judge::observation::{Conditions, Ending, Purpose, Run, Step};
use piprobe_shared::{
    report::{Mode, Phase},
    text,
};

use super::Scenario;
use crate::{
    sandbox::protocol::Exit,
    session::activity::{Recorder, command_line},
    toolchain::Node,
};

impl Scenario<'_> {
    pub(super) fn has_scripts(&self) -> bool {
        !self.installed.record.installation.tree.scripts.is_empty()
    }

    /// Runs them once. What they build stays for the runs whose conditions ask for it.
    ///
    /// Compiling an addon takes minutes, so Node's headers are supplied only when the result `is_needed`.
    pub(super) async fn run_install_scripts(&mut self, is_needed: bool) -> anyhow::Result<()> {
        if !self.has_scripts()
            || self.is_joint()
            || self.seen.runs.iter().any(|run| run.purpose == Purpose::InstallScripts)
        {
            return Ok(());
        }
        self.inputs.progress.stage("Running install scripts");
        let conditions = Conditions { provider_keys: true, scripts: false, ..self.conditions.clone() };
        self.sandbox.reset(&conditions, Default::default()).await?;
        let sandbox = &self.sandbox;
        // A shell stands first, so that npm is among the recorded programs and its read of `.npmrc` is its own.
        let argv = [
            "/bin/sh",
            "-c",
            "npm rebuild --foreground-scripts --no-bin-links --no-update-notifier --logs-max=0; exit $?",
        ];
        let mut program = sandbox.program(argv.map(String::from).into(), &conditions);
        program.cwd = sandbox.identity.install_root().into();
        program.env.extend(is_needed.then(|| ("npm_config_nodedir".into(), Node::INSIDE.into())));
        program.env.insert("npm_config_fetch_retries".into(), "0".into());
        sandbox.start_recording().await?;
        let started = std::time::Instant::now();
        let output = sandbox.supervisor.run(program, sandbox.limits.start * if is_needed { 5 } else { 1 }).await?;
        sandbox.gateway.drain().await?;

        let mut run = Run::new(Purpose::InstallScripts, Mode::Print, conditions);
        run.ending = match (sandbox.supervisor.status().limit, output.exit) {
            (Some(limit), _) => Ending::Limit(limit),
            (_, Some(Exit::Code(code))) => Ending::Exited(code),
            (_, Some(Exit::Signal(signal))) => Ending::Signalled(signal),
            (None, None) => Ending::Stalled,
        };
        run.duration_ms = started.elapsed().as_millis() as u64;
        run.stderr = sandbox.masks.apply(&text::clip(&output.log(), 8000));
        run.left_running = output.survivors.iter().take(20).map(|argv| command_line(argv, sandbox)).collect();
        let mut activity = Recorder::default().collect(sandbox).await?;
        activity.processes.retain(|process| !process.command.contains("npm rebuild"));
        for process in &mut activity.processes {
            process.started_by_pi = process.command.starts_with("sh -c ");
        }
        run.steps.push(Step { activity, ..Step::new(Phase::Install) });
        self.seen.runs.push(run);
        Ok(())
    }
}
