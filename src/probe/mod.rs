//! `piprobe probe`: probes sources here and now, with no database.

use std::{io::Write, process::ExitCode};

use futures::{StreamExt, stream};
use piprobe_probe::{ProbeRequest, Source, UserConfiguration};
use piprobe_shared::{report::Depth, text};
use semver::Version;

use crate::{
    EXIT_ERROR,
    progress::Spinners,
    settings::{ProbeSettings, parse_version},
};

/// Sources in hand for each worker. Installing mostly waits on the registry, so the next ones install meanwhile.
const AHEAD_PER_WORKER: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// A package name, npm:NAME@VERSION, git:URL, a folder, a .ts or .js file, or a tarball
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<Source>,
    /// The Pi version to run [default: the newest]
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pi: Option<Version>,
    /// Start Pi once and set no task
    #[arg(long)]
    load_only: bool,
    /// Print one report per line
    #[arg(long)]
    json: bool,
    /// Put a file in the sandbox, under ~/ or <repo>/
    #[arg(long = "file", value_name = "SRC:DEST")]
    files: Vec<String>,
    /// Set a variable in the sandbox
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Give Pi one more argument
    #[arg(long = "pi-arg", value_name = "ARG", allow_hyphen_values = true)]
    pi_args: Vec<String>,
    #[command(flatten)]
    settings: ProbeSettings,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let user = UserConfiguration::new(&args.files, &args.env, &args.pi_args)?;
    let (prober, spinners) = (args.settings.prober().await?, Spinners::default());
    let pi_version = match args.pi {
        Some(version) => version,
        None => args.settings.headline_pi(&prober).await?,
    };
    let depth = if args.load_only { Depth::LoadOnly } else { Depth::Full };
    let probes = stream::iter(args.sources).map(|source| {
        let progress = spinners.add(&source.to_string());
        let request = ProbeRequest { depth, user: user.clone(), ..ProbeRequest::new(source, pi_version.clone()) };
        let prober = &prober;
        async move { prober.probe(&request, &progress).await }
    });
    let mut probes = probes.buffered(AHEAD_PER_WORKER * args.settings.workers().max(1));
    let mut code = 0;
    while let Some(result) = probes.next().await {
        match result {
            Ok(observations) => {
                let report = piprobe_judge::judge(&observations);
                code = code.max(u8::from(!report.verdict.passes()));
                let line = if args.json {
                    serde_json::to_string(&report)?
                } else {
                    format!("{}: {} {}", report.package.name, report.verdict, report.summary)
                };
                spinners.suspend(|| writeln!(std::io::stdout(), "{line}"))?;
            }
            Err(error) => {
                code = EXIT_ERROR;
                spinners.suspend(|| eprintln!("error: {}", text::printable(&error.to_string())));
            }
        }
    }
    Ok(code.into())
}
