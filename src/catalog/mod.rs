//! The commands that work on a catalog's database.

mod admin;
mod backup;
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
    Crawl(Box<track::Crawl>),
    /// Run probes from the queue, on this or another machine
    Worker(Box<probing::WorkerCommand>),
    /// Load another catalog's dump
    Import(import::Import),
    /// Queue packages to be probed again
    Reprobe(admin::Reprobe),
    /// Judge stored observations again, without running anything
    Rejudge(admin::Rejudge),
    /// Take packages off the site, the feeds and the queue
    Hide(admin::Hide),
    /// Write the catalog to a file while it runs
    Backup(backup::Backup),
    /// Fill an empty catalog from a backup or a SQLite catalog
    Restore(backup::Restore),
    /// Give a PostgreSQL role the few rights that a worker needs
    GrantWorker(admin::GrantWorker),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run().await?,
            Self::Add(command) => return command.run().await,
            Self::Crawl(command) => return command.run().await,
            Self::Worker(command) => command.run().await?,
            Self::Import(command) => command.run().await?,
            Self::Reprobe(command) => command.run().await?,
            Self::Rejudge(command) => command.run().await?,
            Self::Hide(command) => command.run().await?,
            Self::Backup(command) => command.run().await?,
            Self::Restore(command) => command.run().await?,
            Self::GrantWorker(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
