//! The commands that work on a catalog's database.

mod admin;

mod database;
mod import;
mod notify;
mod probing;
mod process;
mod serve;
mod track;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the catalog: site, API, crawler, probe workers and subscriptions
    Serve(Box<serve::Serve>),
    /// Track packages by name
    Add(Box<track::Add>),
    /// Make one crawl pass, and queue the probes that it calls for
    Crawl(Box<track::Tracking>),
    /// Run probes from the queue, on this or another machine
    Worker(Box<probing::WorkerCommand>),
    /// Load another catalog's dump
    Import(import::Import),
    #[command(flatten)]
    Admin(admin::Command),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run().await?,
            Self::Add(command) => return command.run().await,
            Self::Crawl(tracking) => return tracking.crawl().await,
            Self::Worker(command) => command.run().await?,
            Self::Import(command) => command.run().await?,
            Self::Admin(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
