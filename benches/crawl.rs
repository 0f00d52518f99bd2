//! Times `piprobe crawl --discover` against the stand-in with every quirk on, and checks what it found.
//!
//! ```sh
//! cargo bench --workspace --bench crawl -- 15000 150000 [--data FILE]
//! ```
//!
//! The stand-in runs in this process, on the same cores. The CPU time and memory are the crawler's own.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Parser;
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use piprobe_npm_standin::{Planted, Settings, Standin};
use piprobe_store::{Store, entity::package};
use sea_orm::EntityTrait;

/// npm's rate limits refill this many times faster, so that 429s still come and do not decide the time.
const SPEED: u32 = 10_000;

#[derive(Parser)]
struct Options {
    /// How many Pi packages each run has
    #[arg(default_value = "15000")]
    sizes: Vec<usize>,
    /// A JSON Lines file of packages to begin with
    #[arg(long)]
    data: Option<PathBuf>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    for size in options.sizes {
        let npm = Standin::start_with(Settings::quirky(SPEED))?;
        let planted = npm.populate(size, options.data.as_deref())?;
        let folder = tempfile::tempdir()?;
        println!("\n{size} packages, first crawl");
        crawl(&npm, folder.path())?;
        check(&planted, folder.path()).await?;
        println!("{size} packages, unchanged");
        crawl(&npm, folder.path())?;
    }
    Ok(())
}

fn crawl(npm: &Standin, folder: &Path) -> anyhow::Result<()> {
    let cpu_secs = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        anyhow::Ok((usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1000.0)
    };
    let (started, cpu_before) = (Instant::now(), cpu_secs()?);
    let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
    command.args(["crawl", "--discover", "--starter=off"]).envs(npm.env()).env("PIPROBE_DATA_DIR", folder);
    command.env("PIPROBE_DATABASE_URL", database_url(folder)).env("PIPROBE_PI_VERSIONS", "1.11.0");
    let mut child = command.spawn()?;

    // A child's own resource usage would start from this process's peak, which holds the whole stand-in.
    let mut peak_kb = 0;
    while child.try_wait()?.is_none() {
        peak_kb = peak_memory_kb(child.id()).unwrap_or(peak_kb);
        std::thread::sleep(Duration::from_millis(10));
    }
    ensure!(child.wait()?.success(), "the crawl failed");
    let (wall, cpu) = (started.elapsed().as_secs_f64(), cpu_secs()? - cpu_before);
    let requests = npm.take_requests();
    let refused = requests.iter().filter(|request| request.status == 429).count();
    println!(
        "=> {wall:.1} s, {cpu:.1} s of CPU, {} MB, {} requests ({refused} met a 429)",
        peak_kb / 1000,
        requests.len()
    );
    Ok(())
}

fn database_url(folder: &Path) -> String {
    format!("sqlite:{}", folder.join("catalog.db").display())
}

fn peak_memory_kb(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}

async fn check(planted: &[Planted], folder: &Path) -> anyhow::Result<()> {
    let rows = package::Entity::find().all(Store::open(&database_url(folder)).await?.db()).await?;
    let found: HashMap<_, _> = rows.into_iter().map(|row| (row.name, row.monthly_downloads)).collect();
    let findable: Vec<_> = planted.iter().filter(|package| package.findable).collect();
    for package in &findable {
        let downloads = found.get(&package.name).with_context(|| format!("{} was missed", package.name))?;
        ensure!(downloads.map(i64::unsigned_abs) == package.monthly_downloads, "{} has wrong downloads", package.name);
    }
    println!("=> found all {} that the name filter or search can reach, with the right downloads", findable.len());
    Ok(())
}
