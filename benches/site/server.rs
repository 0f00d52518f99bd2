//! `piprobe serve` as a child process.

use std::{
    net::{SocketAddr, TcpListener},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use piprobe_npm_standin::Standin;
use piprobe_store::{Store, entity::pi_version};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

pub const DATABASE: &str = "bench.db";
const PATIENCE: Duration = Duration::from_secs(1800);

pub struct Server {
    pub address: SocketAddr,
    pub started: Instant,
    child: Child,
    client: reqwest::Client,
    /// Whatever has to last as long as the server.
    _idle: Option<(Standin, DropGuard)>,
}

/// piprobe, with its catalog in `folder`.
pub fn piprobe(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
    command.env("PIPROBE_DATA_DIR", folder);
    command.env("PIPROBE_DATABASE_URL", format!("sqlite:{}", folder.join(DATABASE).display()));
    command.env("PIPROBE_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.envs(["PIPROBE_DOWNLOADS_URL", "PIPROBE_REPLICATION_URL", "PIPROBE_ADVISORIES"].map(|name| (name, "off")));
    command
}

impl Server {
    /// Serves the catalog in `folder`, with no worker. This process holds the crawler's lease, so nothing changes.
    pub async fn start(folder: &Path) -> anyhow::Result<Self> {
        let store = Store::open_file(&folder.join(DATABASE)).await?;
        let known = <pi_version::Entity as sea_orm::EntityTrait>::find().all(store.db()).await?;
        let mut versions: Vec<semver::Version> =
            known.iter().map(|row| row.version.parse()).collect::<Result<_, _>>()?;
        versions.sort_by(|a, b| b.cmp(a));
        let versions: Vec<_> = versions.iter().map(ToString::to_string).collect();

        let (npm, stop, held) = (Standin::start(), CancellationToken::new(), CancellationToken::new());
        let (until, holding) = (stop.clone(), held.clone());
        tokio::spawn(async move {
            let hold = || async {
                holding.cancel();
                std::future::pending().await
            };
            piprobe_crawler::leader::run(&store, "crawl", &until, hold).await;
        });
        held.cancelled().await;
        let mut server = Self::spawn(folder, Some(&npm), &["--workers=0"], &versions.join(",")).await?;
        server._idle = Some((npm, stop.drop_guard()));
        Ok(server)
    }

    pub async fn start_discovering(folder: &Path, npm: &Standin, pi: &str) -> anyhow::Result<Self> {
        Self::spawn(folder, Some(npm), &["--discover"], pi).await
    }

    /// Tracks the starter list, and nothing else.
    pub async fn start_on_npm(folder: &Path, pi_versions: &str) -> anyhow::Result<Self> {
        Self::spawn(folder, None, &[], pi_versions).await
    }

    async fn spawn(folder: &Path, npm: Option<&Standin>, options: &[&str], pi_versions: &str) -> anyhow::Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = piprobe(folder);
        command.arg("serve").args(options).envs(npm.into_iter().flat_map(Standin::env)).stderr(Stdio::null());
        command.env("PIPROBE_LISTEN", address.to_string());
        command.env("PIPROBE_STARTER", if npm.is_some() { "off" } else { "on" });
        command.envs((!pi_versions.is_empty()).then_some(("PIPROBE_PI_VERSIONS", pi_versions)));
        let client = reqwest::Client::builder().no_proxy().no_gzip().build()?;
        let mut server = Self { address, started: Instant::now(), child: command.spawn()?, client, _idle: None };
        while tokio::net::TcpStream::connect(address).await.is_err() {
            ensure!(server.child.try_wait()?.is_none(), "{command:?} stopped");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(server)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<reqwest::Response> {
        Ok(self.client.get(format!("http://{}{path}", self.address)).send().await?.error_for_status()?)
    }

    pub async fn text(&self, path: &str) -> anyhow::Result<String> {
        Ok(self.get(path).await?.text().await?)
    }

    pub async fn json(&self, path: &str) -> anyhow::Result<Value> {
        Ok(self.get(path).await?.json().await?)
    }

    pub async fn wait_for(&self, path: &str, is_there: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        loop {
            let answer = self.json(path).await?;
            if is_there(&answer) {
                return Ok(answer);
            }
            ensure!(self.started.elapsed() < PATIENCE, "gave up on {path}: {answer}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Resident memory, mapped files included.
    pub fn memory(&self) -> anyhow::Result<String> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let megabytes = |field: &str| {
            let kibibytes = status
                .lines()
                .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok());
            kibibytes.map(|kibibytes| kibibytes * 1024 / 1_000_000).context("the server has stopped")
        };
        Ok(format!("{} MB resident, at most {} MB", megabytes("VmRSS:")?, megabytes("VmHWM:")?))
    }

    /// Of all its threads. Linux counts in hundredths of a second.
    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let ticks: Result<u64, _> = stat.split(' ').skip(13).take(2).map(str::parse::<u64>).sum();
        Ok(Duration::from_millis(10 * ticks?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
        let _ = self.child.wait();
    }
}
