//! The command line: arguments, progress and printing.

mod catalog;
mod settings;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use piprobe_shared::text;

/// For bad usage and for our own failures, never for a verdict.
const EXIT_ERROR: u8 = 2;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Catalog(catalog::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    piprobe_probe::install_tls_provider();
    let result = match Cli::parse().command {
        Command::Catalog(command) => command.run().await,
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", text::printable(&format!("{error:#}")));
        ExitCode::from(EXIT_ERROR)
    })
}
