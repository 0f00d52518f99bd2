//! `piprobe probe`: probes sources here and now, with no database.

mod options;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use futures::{StreamExt, stream};
use options::RunOptions;
use piprobe_judge::Observations;
use piprobe_probe::{ProbeRequest, Source};

use crate::{
    gate::{GateArgs, Gates},
    output::{Output, Unprobed},
    progress::Spinners,
    settings::ProbeSettings,
};

/// Sources in hand for each worker. Installing mostly waits on the registry, so the next ones install meanwhile.
pub const AHEAD_PER_WORKER: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// A package name, npm:NAME@VERSION, git:URL, a folder, a .ts or .js file, or a tarball
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<Source>,
    /// Also save what each probe saw, before it was judged, as NAME.json in this folder
    #[arg(long, value_name = "FOLDER")]
    save_observations: Option<PathBuf>,
    #[command(flatten)]
    common: CommonArgs,
}

// What `probe` and `check` both take. clap would show a doc comment here as their help.
#[derive(clap::Args)]
pub struct CommonArgs {
    #[command(flatten)]
    pub options: RunOptions,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub gates: GateArgs,
    #[command(flatten)]
    pub settings: ProbeSettings,
}

pub async fn run(Args { sources, save_observations, common }: Args) -> anyhow::Result<ExitCode> {
    let CommonArgs { options, output, gates, settings } = common;
    let (user, gates) = (options.configuration()?, Gates::load(gates)?);
    let (prober, spinners) = (settings.prober().await?, Spinners::default());
    let pi_version = match options.pi(&prober).await? {
        Some(version) => version,
        None => settings.headline_pi(&prober).await?,
    };
    let common = options.request(pi_version, user);
    let probes = stream::iter(sources).map(async |source| {
        let label = source.to_string();
        let request = ProbeRequest { packages: vec![(options.choose(source), None)], ..common.clone() };
        let observed = prober.probe(&request, &spinners.add(&label)).await;
        observed.map_err(|error| Unprobed { source: label, reason: error.to_string() })
    });
    let mut probes = std::pin::pin!(probes.buffered(AHEAD_PER_WORKER * settings.workers().max(1)));
    let (mut reports, mut unprobed) = (Vec::new(), Vec::<Unprobed>::new());
    while let Some(result) = probes.next().await {
        match result {
            Ok(observations) => {
                if let Some(folder) = &save_observations {
                    save(&observations, folder)?;
                }
                let report = piprobe_judge::judge(&observations);
                spinners.suspend(|| output.package(&report))?;
                reports.push(report);
            }
            Err(failed) => {
                // A fault of the machine is the same for every source, and is said once.
                if unprobed.iter().all(|earlier| earlier.reason != failed.reason) {
                    spinners.suspend(|| failed.complain());
                }
                unprobed.push(failed);
            }
        }
    }
    output.conclude(&gates.rule_on_packages(&reports)?, &unprobed)
}

/// A package's name as that of a file.
pub fn file_stem(name: &str) -> String {
    name.trim_start_matches('@').replace('/', "__")
}

pub fn save(observations: &Observations, folder: &Path) -> anyhow::Result<()> {
    let (file, json) =
        (folder.join(file_stem(&observations.packages[0].id.name) + ".json"), serde_json::to_vec(observations)?);
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&file, json))
        .with_context(|| format!("cannot write {}", file.display()))
}
