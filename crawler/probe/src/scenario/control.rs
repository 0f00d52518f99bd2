//! Runs of Pi with no package, which every probe is compared with.

use piprobe_judge::observation::{Conditions, Purpose, Run};
use piprobe_shared::{
    report::{Depth, Mode, Network},
    text,
};

use crate::{
    Limits, ProbeError, UserConfiguration,
    bench::{Bench, Load, Rig},
    session::{Session, Start},
    tasks,
};

/// The conditions of a probe's first run.
pub fn first_conditions(depth: Depth) -> Conditions {
    Conditions { provider_keys: depth == Depth::Full, ..Conditions::default() }
}

/// The run that shows whether Pi survives a package: unattended, with none of the package's tools called.
pub async fn ordinary(bench: &mut Bench, conditions: &Conditions, depth: Depth) -> anyhow::Result<Run> {
    bench.reset(conditions, None).await?;
    let mut session = Session::start(bench, Start::new(Purpose::Ordinary, Mode::Json, conditions)).await?;
    if depth == Depth::Full {
        tasks::ordinary_work(&mut session).await?;
    }
    session.finish().await
}

pub async fn terminal(bench: &mut Bench, conditions: &Conditions, theme: Option<&str>) -> anyhow::Result<Run> {
    bench.reset(conditions, theme).await?;
    // Without these Pi fills the screen with its attempts to download them.
    for helper in ["fd", "rg"] {
        bench.write(&format!("{}/bin/{helper}", bench.identity.agent_dir()), "").await?;
    }
    Session::start(bench, Start::new(Purpose::Terminal, Mode::Terminal, conditions)).await?.finish().await
}

pub async fn run(rig: &Rig, purpose: Purpose, depth: Depth, user: &UserConfiguration) -> Result<Run, ProbeError> {
    let rig = Rig { limits: Limits::default(), ..rig.clone() };
    let mut bench = Bench::start(&rig, Load { user: user.without_pi_args(), ..Load::default() }).await?;
    let run = match purpose {
        Purpose::Terminal => terminal(&mut bench, &Conditions::default(), None).await?,
        _ => ordinary(&mut bench, &first_conditions(depth), depth).await?,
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
pub async fn fill_compile_cache(rig: Rig) -> Result<(), ProbeError> {
    // Every probe trusts what this run writes, so npm must not be able to fetch anything.
    let rig = Rig { limits: Limits::default(), network: Network::Off, ..rig };
    let mut bench = Bench::start(&rig, Load::default()).await?;
    let conditions = Conditions::default();
    bench.reset(&conditions, None).await?;
    bench.write(&format!("{}/extensions/warm.ts", bench.identity.agent_dir()), include_str!("warm-up.ts")).await?;
    let mut session = Session::start(&bench, Start::new(Purpose::Ordinary, Mode::Json, &conditions)).await?;
    tasks::ordinary_work(&mut session).await?;
    require_success(session.finish().await?).map(drop)
}
