//! The commands, and how an error reaches the user.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use piprobe_shared::text;

use crate::{EXIT_ERROR, catalog, check, evaluate, interrupt::interruptible, probe, settings, setup};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run packages under the real Pi in a sandbox, and report on each
    Probe(probe::Args),
    /// Run a set of packages together, from Pi's settings, an orbi.toml or the command line
    Check(check::Args),
    /// Probe labelled packages, and count the right, wrong and undecided verdicts
    Evaluate(evaluate::Args),
    #[command(flatten)]
    Catalog(catalog::Command),
    /// Fetch Node, Pi and the installer now, instead of on first need
    Setup(settings::ProbeSettings),
    /// Try all that a probe needs, and say how to fix what is wrong
    Doctor(settings::ProbeSettings),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    if let Some(code) = piprobe_probe::run_if_sandbox_part() {
        return code;
    }
    run(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {}", text::printable(&format!("{error:#}")));
        ExitCode::from(EXIT_ERROR)
    })
}

#[tokio::main]
async fn run(command: Command) -> anyhow::Result<ExitCode> {
    piprobe_npm::install_tls_provider();
    match command {
        Command::Probe(args) => interruptible(probe::run(args)).await,
        Command::Check(args) => interruptible(check::run(args)).await,
        Command::Evaluate(args) => interruptible(evaluate::run(args)).await,
        Command::Catalog(command) => command.run().await,
        Command::Setup(settings) => interruptible(setup::setup(settings)).await,
        Command::Doctor(settings) => interruptible(setup::doctor(settings)).await,
        Command::Completions { shell } => {
            clap_complete::aot::Generator::try_generate(&shell, &completed(), &mut std::io::stdout())?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn completed() -> clap::Command {
    let mut command = Cli::command().bin_name("piprobe");
    command.build();
    command
}
