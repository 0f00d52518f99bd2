//! Ending a short command on Ctrl-C, with nothing left behind.

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

/// What a shell reports for Ctrl-C.
const EXIT_INTERRUPTED: u8 = 130;

/// Runs a command until it ends or a signal comes. Dropping it then ends its sandboxes and removes its folders.
pub async fn interruptible(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(EXIT_INTERRUPTED.into()),
        _ = terminate.recv() => Ok(EXIT_INTERRUPTED.into()),
        result = command => result,
    }
}
