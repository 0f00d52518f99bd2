//! The commands that work on a catalog's database.

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
