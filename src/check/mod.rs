//! `piprobe check`: probes each package of a set alone, and then all of them together.

mod cache;
mod checker;
mod installed_pi;
mod local;
mod plan;
mod scope;

use std::process::ExitCode;

use cache::Cache;
use checker::Checker;
use futures::{StreamExt, TryStreamExt, stream};
use piprobe_shared::stack;
use plan::Plan;

use crate::{
    gate::Gates,
    output::Unprobed,
    probe::{AHEAD_PER_WORKER, CommonArgs},
    progress::Spinners,
};

#[derive(clap::Args)]
pub struct Args {
    /// A Pi settings.json, an orbi.toml, or any source that probe takes [default: the Pi settings that apply here]
    #[arg(value_name = "FILE|SOURCE")]
    inputs: Vec<String>,
    /// Run everything again, even if nothing has changed
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    common: CommonArgs,
}

pub async fn run(Args { inputs, no_cache, common }: Args) -> anyhow::Result<ExitCode> {
    let CommonArgs { options, output, gates, settings } = common;
    let (plan, mut user, gates) = (Plan::read(&inputs)?, options.configuration()?, Gates::load(gates)?);
    let prober = settings.prober().await?;
    let pi_version = match options.pi(&prober).await? {
        Some(version) => version,
        None => installed_pi::version_or_default(&settings, &prober).await?,
    };
    let findings = plan.findings(&pi_version, &options.pi_args);
    if !plan.settings.is_empty() {
        user.add_settings(plan.settings);
    }
    let (common, cache) = (options.request(pi_version, user), Cache::open(&settings, !no_cache)?);
    let checker = Checker { prober, spinners: Spinners::default(), cache, common };

    let alone = stream::iter(plan.members).map(|planned| checker.alone(planned.entry, options.choose(planned.source)));
    let checked: Vec<_> = alone.buffered(AHEAD_PER_WORKER * settings.workers().max(1)).try_collect().await?;
    let joint = checker.together(&checked).await?;
    let (members, runs): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
    let unprobed: Vec<_> = runs.into_iter().filter_map(Result::err).collect();

    let mut stack = stack::assess(members, findings, &checker.common.pi_version.to_string(), joint.as_ref());
    // With nothing to load there was no joint run, and nothing is guessed either.
    stack.predicted = false;
    if !stack.conflicts.is_empty() {
        let known = checker.cache.published_packages();
        let candidates: Vec<_> = known.iter().filter(|report| report.pi_version == stack.pi_version).collect();
        stack::suggest_alternatives(&mut stack, &candidates);
    }
    output.stack(&stack)?;
    unprobed.iter().for_each(Unprobed::complain);
    output.conclude(&gates.rule_on_stack(&stack)?, &unprobed)
}
