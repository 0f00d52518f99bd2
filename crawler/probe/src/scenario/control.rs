//! Runs of Pi with no package, which every probe is compared with.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use piprobe_judge::observation::{Conditions, Purpose, Run};
use piprobe_shared::{
    report::{Depth, Mode, Network},
    text,
};
use semver::Version;
use tokio::sync::OnceCell;

use crate::{
    Limits, ProbeError, UserConfiguration,
    probe_sandbox::{Load, ProbeSandbox, Runtime},
    session::{Session, Start},
    tasks,
    world::Extras,
};

/// A control is run again after this long, since the date is in Pi's prompt and the machine may have changed.
const CONTROL_LIFETIME: Duration = Duration::from_secs(600);

/// A package may ask Pi to do this, and what Pi then sends is not the package's doing.
const REFRESHES_MODELS: &str =
    "export default (pi) => pi.on('session_start', (_, ctx) => ctx.modelRegistry.refresh?.());";

type Control = Arc<OnceCell<Run>>;
type ControlKey = (Version, Purpose, Depth, UserConfiguration);

#[derive(Default)]
pub struct Controls(Mutex<HashMap<ControlKey, (Instant, Control)>>);

impl Controls {
    /// Pi's run with no package. Probes share one, unless it has to be `fresh`.
    pub async fn get(
        &self,
        runtime: &Runtime,
        purpose: Purpose,
        depth: Depth,
        user: &UserConfiguration,
        fresh: bool,
    ) -> Result<Run, ProbeError> {
        let cell = {
            let mut controls = self.0.lock().expect("nothing panics while holding it");
            let key = (runtime.pi.version.clone(), purpose, depth, user.clone());
            controls.retain(|known, (made, _)| made.elapsed() < CONTROL_LIFETIME && !(fresh && *known == key));
            controls.entry(key).or_insert_with(|| (Instant::now(), Arc::default())).1.clone()
        };
        cell.get_or_try_init(|| run(runtime, purpose, depth, user)).await.cloned()
    }
}

/// The conditions of a probe's first run.
pub fn first_conditions(depth: Depth) -> Conditions {
    Conditions { provider_keys: depth == Depth::Full, ..Conditions::default() }
}

/// The run that shows whether Pi survives a package: unattended, with none of the package's tools called.
pub async fn ordinary(
    sandbox: &mut ProbeSandbox,
    conditions: &Conditions,
    depth: Depth,
    extras: Extras,
) -> anyhow::Result<Run> {
    sandbox.reset(conditions, extras).await?;
    let mut start = Start::new(Purpose::Ordinary, Mode::Json, conditions);
    start.prompts.extend((depth == Depth::Full).then(|| "Go on.".to_owned()));
    let mut session = Session::start(sandbox, start).await?;
    if depth == Depth::Full && session.is_waiting() {
        tasks::ordinary_work(&mut session).await?;
        if session.is_open() {
            session.run.lost_prompt = !session.next_prompt().await?;
        }
    }
    session.finish().await
}

pub async fn terminal(sandbox: &mut ProbeSandbox, conditions: &Conditions, extras: Extras) -> anyhow::Result<Run> {
    sandbox.reset(conditions, extras.for_terminal()).await?;
    let mut session = Session::start(sandbox, Start::new(Purpose::Terminal, Mode::Terminal, conditions)).await?;
    tasks::work_on_screen(&mut session).await?;
    session.finish().await
}

async fn run(runtime: &Runtime, purpose: Purpose, depth: Depth, user: &UserConfiguration) -> Result<Run, ProbeError> {
    let runtime = Runtime { limits: Limits::default(), ..runtime.clone() };
    let mut sandbox = ProbeSandbox::start(&runtime, Load { user: user.without_pi_args(), ..Load::default() }).await?;
    let run = match purpose {
        Purpose::Terminal => terminal(&mut sandbox, &Conditions::default(), Extras::default()).await?,
        Purpose::ModelRefresh => {
            let extras = Extras::default().file("~/.pi/agent/extensions/refresh.js", REFRESHES_MODELS);
            Run { purpose, ..ordinary(&mut sandbox, &first_conditions(depth), Depth::LoadOnly, extras).await? }
        }
        _ => ordinary(&mut sandbox, &first_conditions(depth), depth, Extras::default()).await?,
    };
    require_success(run)
}

fn require_success(run: Run) -> Result<Run, ProbeError> {
    match run.succeeded() {
        true => Ok(run),
        false => Err(ProbeError::ControlFailed(format!("{}. {}", run.ending, text::clip(run.stderr.trim(), 1500)))),
    }
}

/// Has Node compile Pi, its transpiler and npm once, for every later sandbox to read. No package is present.
pub async fn fill_compile_cache(runtime: Runtime) -> Result<(), ProbeError> {
    // Every probe trusts what this run writes, so npm must not be able to fetch anything.
    let runtime = Runtime { limits: Limits::default(), network: Network::Off, ..runtime };
    let mut sandbox = ProbeSandbox::start(&runtime, Load::default()).await?;
    let conditions = Conditions::default();
    sandbox.reset(&conditions, Extras::default()).await?;
    sandbox.write(&format!("{}/extensions/warm.ts", sandbox.identity.agent_dir()), include_str!("warm-up.ts")).await?;
    let mut session = Session::start(&sandbox, Start::new(Purpose::Ordinary, Mode::Json, &conditions)).await?;
    tasks::ordinary_work(&mut session).await?;
    require_success(session.finish().await?).map(drop)
}
