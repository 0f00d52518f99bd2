//! Times probes of the twelve reference packages beside the way in which people test a package by hand.
//!
//! `cargo bench --bench probe`. Both sides get the same cores, two packages at a time, and one registry on loopback.

mod baseline;
mod mirror;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use piprobe_shared::Report;

const TWELVE: [&str; 12] = [
    "pi-web-access@0.48.0",
    "pi-subagents@0.88.1",
    "@tintinweb/pi-subagents@0.19.0",
    "pi-mcp-adapter@2.36.0",
    "@juicesharp/rpiv-todo@2.11.0",
    "@juicesharp/rpiv-ask-user-question@2.11.0",
    "cc-safety-net@2.4.5",
    "@gotgenes/pi-permission-system@20.7.3",
    "pi-lens@3.8.73",
    "context-mode@1.0.169",
    "@99percentpeople/pi-todo@1.2.8",
    "@99percentpeople/pi-background-tasks@2.1.1",
];
const PI: &str = "1.11.0";
const OLDER_PI: &str = "1.5.0";
const WORKERS: usize = 2;

fn piprobe(cache: &Path, registry: &str, arguments: &[&str]) -> (Duration, Vec<Report>) {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
    command
        .env("PIPROBE_CACHE_DIR", cache)
        .env("PIPROBE_REGISTRY_URL", registry)
        .env("PIPROBE_PI_VERSIONS", format!("{PI},{OLDER_PI}"));
    let output = command.args(arguments).output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{}", String::from_utf8_lossy(&output.stderr));
    (
        started.elapsed(),
        String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
    )
}

fn main() {
    let (work, mirror) = (tempfile::tempdir().unwrap(), mirror::start());
    // The baseline's sandbox runs as another user.
    fs::set_permissions(&work, fs::Permissions::from_mode(0o755)).unwrap();
    let cache = work.path().join("cache");
    let probe = |unseen: bool, workers: usize, flags: &[&str]| {
        for folder in ["store", "installs"].iter().filter(|_| unseen) {
            let _ = fs::remove_dir_all(cache.join("packages").join(folder));
        }
        piprobe(&cache, &mirror, &[&["probe", "--json", "--workers", &workers.to_string()], flags, &TWELVE].concat())
    };
    eprintln!("Fetching the toolchain, and filling the registry on loopback");
    piprobe(&cache, &mirror, &["setup"]);
    probe(true, WORKERS, &["--load-only"]);
    baseline::run(work.path(), &cache, &mirror);

    let baseline = baseline::run(work.path(), &cache, &mirror);
    let row =
        |work: &str, time: Duration, ratio: String| println!("{work:<44} {:>6.1} s   {ratio}", time.as_secs_f64());
    row("Baseline: npm install and one Pi run", baseline, String::new());
    let (load, _) = probe(true, WORKERS, &["--load-only"]);
    row("Load check", load, format!("{:.2}x the baseline's speed", baseline.div_duration_f64(load)));
    let (again, _) = probe(false, WORKERS, &["--load-only", "--pi", OLDER_PI]);
    row(
        "Load check on one more Pi version",
        again,
        format!("{:.2}x the first one's time", again.div_duration_f64(load)),
    );
    let (alone, _) = probe(true, 1, &["--load-only"]);
    row("Load check with one worker", alone, format!("two workers are {:.2}x as fast", alone.div_duration_f64(load)));
    let (installed, reports) = probe(false, 1, &["--load-only"]);
    let in_pi = Duration::from_millis(reports.iter().flat_map(|report| &report.runs).map(|run| run.duration_ms).sum());
    let outside = installed.saturating_sub(in_pi);
    row(
        "Of that, once installed, outside Pi's runs",
        outside,
        format!("{:.1}% of the time in them", 100.0 * outside.div_duration_f64(in_pi)),
    );
    let (full, reports) = probe(true, WORKERS, &[]);
    row("Full probe", full, format!("{:.2}x the baseline's time", full.div_duration_f64(baseline)));
    for report in reports {
        println!(
            "  {:<40} runs of {:?} ms",
            report.package.name,
            report.runs.iter().map(|run| run.duration_ms).collect::<Vec<_>>()
        );
    }
}
