//! Times the site through `piprobe serve`, with the load generator on the same cores.
//!
//! ```sh
//! cargo bench --workspace --bench site -- --data FILE 15000 150000
//! ```
//!
//! Catalogs are kept in the build folder between runs, since making the larger one takes minutes.

mod catalog;
mod commands;
mod load;
mod relevance;
mod server;
mod starter;
mod workloads;

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};
use piprobe_npm_standin::Standin;
use tempfile::NamedTempFile;

use crate::{
    catalog::Material,
    load::{Load, Request},
    server::Server,
    starter::Starter,
};

/// Enough to keep two cores busy.
const CONNECTIONS: usize = 8;

#[derive(Parser)]
struct Options {
    /// How many packages each catalog has
    #[arg(default_value = "15000")]
    sizes: Vec<usize>,
    /// JSON Lines with each package's name, version, description and monthly_downloads
    #[arg(long)]
    data: PathBuf,
    /// Which parts to run; by default all
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// How long each load lasts
    #[arg(long, default_value_t = 4)]
    seconds: u64,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Exact names, and the top three for job-like queries
    Relevance,
    /// A start with no index
    Reindex,
    /// Start-up, search, pages and memory
    Load,
    /// Every other page and endpoint, one request at a time, and the commands on the first catalog
    Features,
    /// Pages while the same process crawls and probes
    Busy,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    piprobe_npm::install_tls_provider();
    let options = Options::parse();
    let runs = |part| options.only.is_empty() || options.only.contains(&part);
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("site-bench");
    let Starter { lines, observations } = Starter::obtain(&root.join("starter")).await?;
    let material = Material::read(&options.data, lines)?;
    let duration = Duration::from_secs(options.seconds);
    if runs(Part::Relevance) {
        relevance::measure(&material).await?;
    }
    for &size in options.sizes.iter().filter(|_| [Part::Reindex, Part::Load, Part::Features].into_iter().any(runs)) {
        println!("\n{size} packages");
        let folder = root.join(size.to_string());
        material.prepare(&folder, size).await?;
        if runs(Part::Reindex) {
            drop(std::fs::remove_dir_all(folder.join("index")));
            start("with no index", &folder).await?;
        }
        let server = start("with its index", &folder).await?;
        if runs(Part::Load) {
            under_load(&server, &material, size, duration).await?;
        }
        if runs(Part::Features) {
            let dump = features(&server, &material).await?;
            if size == options.sizes[0] {
                commands::measure(dump.path(), &observations).await?;
            }
        }
    }
    if runs(Part::Busy) {
        while_busy(&options, &material).await?;
    }
    Ok(())
}

async fn start(how: &str, folder: &Path) -> anyhow::Result<Server> {
    let server = Server::start(folder).await?;
    server.text("/").await?;
    let first_page = server.started.elapsed();
    server.text("/api/v1/packages?q=search").await?;
    let first_search = server.started.elapsed();
    server.wait_for("/api/v1/status", |status| status["index_backlog"] == 0).await?;
    let indexed = server.started.elapsed();
    println!(
        "  start {how}: first page {first_page:.2?}, first search {first_search:.2?}, READMEs {indexed:.1?}; {}",
        server.memory()?
    );
    Ok(server)
}

async fn under_load(server: &Server, material: &Material, size: usize, duration: Duration) -> anyhow::Result<()> {
    for (label, requests) in workloads::heavy(material, size) {
        // A README's first visitor waits for the sanitiser, so that visit is timed apart.
        if label.starts_with("package") {
            let first = Load { connections: 1, gzip: false, duration: None }.run(server, &requests).await?;
            println!("  {label}, each once: {first}");
        }
        for (connections, gzip) in [(CONNECTIONS, false), (CONNECTIONS, true), (1, false)] {
            let duration = Some(if connections == 1 { duration / 2 } else { duration });
            let figures = Load { connections, gzip, duration }.run(server, &requests).await?;
            println!("  {label}, {connections} at once{}: {figures}", if gzip { ", gzip" } else { "" });
        }
    }
    println!("  after load: {}", server.memory()?);
    Ok(())
}

/// Returns the dump.
async fn features(server: &Server, material: &Material) -> anyhow::Result<NamedTempFile> {
    for (label, request) in workloads::features(material) {
        let figures = Load { connections: 1, gzip: true, duration: None }.run(server, &vec![request; 9]).await?;
        println!("  {label}: {:.2?}, {:.1} kB compressed", figures.percentile(50), figures.largest_bytes as f64 / 1e3);
    }
    let (started, mut file) = (Instant::now(), NamedTempFile::new()?);
    let mut dump = server.get("/api/v1/dump.ndjson").await?;
    while let Some(chunk) = dump.chunk().await? {
        file.write_all(&chunk)?;
    }
    let bytes = file.as_file().metadata()?.len();
    println!("  dump: {:.1?} for {} MB; {}", started.elapsed(), bytes / 1_000_000, server.memory()?);
    Ok(file)
}

async fn while_busy(options: &Options, material: &Material) -> anyhow::Result<()> {
    let (npm, folder, size) = (Standin::start(), tempfile::tempdir()?, options.sizes[0]);
    npm.populate(size, Some(&options.data))?;
    let server = Server::start_discovering(folder.path(), &npm, &material.pi_versions[0]).await?;
    server.wait_for("/api/v1/status", |status| status["probed"].as_u64() > Some(0)).await?;
    let listed = server.json("/api/v1/packages?limit=100").await?;
    let names = listed["items"].as_array().into_iter().flatten().filter_map(|item| item["name"].as_str());
    let packages = names.map(|name| Request::get(format!("/package/{name}")));
    let requests: Vec<_> =
        packages.cycle().zip(workloads::searches(material, "/packages")).flat_map(<[_; 2]>::from).collect();
    println!("\nWhile discovering {size} packages and probing them");
    for _ in 0..4 {
        let duration = Some(Duration::from_secs(options.seconds));
        let figures = Load { connections: 1, gzip: true, duration }.run(&server, &requests).await?;
        let status = server.json("/api/v1/status").await?;
        println!(
            "  pages: {figures}; by then {} listed, {} probed and {} to read",
            status["packages"], status["probed"], status["crawl"]["queued"]
        );
    }
    Ok(())
}
