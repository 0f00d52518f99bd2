//! Runs the stand-in by itself, for demos and benchmarks:
//!
//! ```sh
//! cargo run --release --workspace --example npm-standin -- --packages 15000
//! ```

use std::path::PathBuf;

use clap::Parser;
use piprobe_npm_standin::{Package, Settings, Standin};

/// Serves a made-up npm on three loopback ports until Ctrl-C.
#[derive(Parser)]
#[command(name = "npm-standin")]
struct Options {
    /// How many Pi packages to serve
    #[arg(long, default_value_t = 1000)]
    packages: usize,
    /// Take the first packages from this JSON Lines file (name, version, description, published, monthly_downloads, repository)
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// Also publish the package in this folder
    #[arg(long, value_name = "FOLDER")]
    publish: Vec<PathBuf>,
    /// The registry's port; downloads and replication take the next two [default: any free ports]
    #[arg(long)]
    port: Option<u16>,
    /// The largest `from` that search honours
    #[arg(long, default_value_t = 5000)]
    search_window: usize,
    /// How many times faster than npm's the rate limits refill; 1 is npm's own
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    speed: u32,
    /// No rate limits and no unsteady pages
    #[arg(long)]
    steady: bool,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let quirks = if options.steady { Settings::default() } else { Settings::quirky(options.speed) };
    let npm = Standin::start_with(Settings {
        port: options.port.unwrap_or(0),
        search_window: options.search_window,
        ..quirks
    })?;
    let planted = npm.populate(options.packages, options.data.as_deref())?;
    for folder in options.publish {
        anyhow::ensure!(folder.join("package.json").is_file(), "{} has no package.json", folder.display());
        npm.publish(Package::from_folder(folder));
    }

    let findable = planted.iter().filter(|package| package.findable).count();
    println!("# Serving {} Pi packages, {findable} of them findable without --every-change.", planted.len());
    for (variable, value) in npm.env() {
        println!("export {variable}={value}");
    }
    loop {
        std::thread::park();
    }
}
