//! What a long-running command needs from its process: a log, and a way to be stopped.

use std::io::IsTerminal;

use anyhow::Context;
use futures::{StreamExt, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// The exit status of a process that was interrupted.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// error, warn, info or debug, or a filter such as piprobe_crawler=debug
    #[arg(long, env = "PIPROBE_LOG", default_value = "info", value_name = "LEVEL")]
    log: String,
    /// json writes one object per line
    #[arg(long, env = "PIPROBE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Logging {
    /// Logs to standard error. A bare level applies to piprobe only, since libraries log addresses and queries.
    pub fn start(&self) -> anyhow::Result<()> {
        let filter = match self.log.parse::<tracing::Level>() {
            Ok(level) => format!("off,piprobe={level}"),
            Err(_) if self.log.contains('=') || self.log == "off" => self.log.clone(),
            Err(_) => anyhow::bail!("PIPROBE_LOG must be error, warn, info, debug or a filter such as piprobe=debug"),
        };
        let filter = EnvFilter::try_new(filter).context("PIPROBE_LOG is not a valid filter")?;
        let log =
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => log.with_target(false).with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
        Ok(())
    }
}

/// Cancelled by the first Ctrl-C or SIGTERM. A second one ends the process at once.
pub fn stop_signal() -> anyhow::Result<CancellationToken> {
    let listen = |kind| signal(kind).map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)));
    let mut signals = stream::select(listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let stopper = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        tracing::info!("Stopping");
        stopper.cancel();
        signals.next().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(stop)
}
