//! Times probes of the twelve reference packages beside the way in which people test a package by hand.
//!
//! `cargo bench --bench probe`. Both sides get the same cores, two packages at a time, and one registry on loopback.

mod baseline;
mod cpu;
mod mirror;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};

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
const THIS_THREAD: Pid = Pid::from_raw(0);

fn piprobe(cache: &Path, registry: &str, arguments: &[&str]) -> Duration {
    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
    command
        .env("PIPROBE_CACHE_DIR", cache)
        .env("PIPROBE_REGISTRY_URL", registry)
        .env("PIPROBE_PI_VERSIONS", format!("{PI},{OLDER_PI}"));
    let output = command.args(arguments).output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{}", String::from_utf8_lossy(&output.stderr));
    started.elapsed()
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
    piprobe(&cache, &mirror, &["probe", "--load-only", "--pi", OLDER_PI, TWELVE[0]]);
    baseline::run(work.path(), &cache, &mirror);

    let row = |work: &str, run: &dyn Fn() -> Duration, ratio: &dyn Fn(f64) -> String| {
        let before = cpu::spent();
        let seconds = run().as_secs_f64();
        println!(
            "{work:<38} {seconds:>5.1} s, {:>5.1} s of CPU   {}",
            (cpu::spent() - before).as_secs_f64(),
            ratio(seconds)
        );
        seconds
    };
    let baseline =
        row("Baseline: npm install and one Pi run", &|| baseline::run(work.path(), &cache, &mirror), &|_| {
            String::new()
        });
    let load = row("Load check", &|| probe(true, WORKERS, &["--load-only"]), &|time| {
        format!("{:.2}x the baseline's speed", baseline / time)
    });
    row("Load check on one more Pi version", &|| probe(false, WORKERS, &["--load-only", "--pi", OLDER_PI]), &|time| {
        format!("{:.2}x the first one's time", time / load)
    });
    row("Full probe", &|| probe(true, WORKERS, &[]), &|time| format!("{:.2}x the baseline's time", time / baseline));
    let two_are_faster = |time| format!("two workers are {:.2}x as fast", time / load);
    row("Load check with one worker", &|| probe(true, 1, &["--load-only"]), &two_are_faster);
    // V8 compiles on a second core when there is one. A child takes its cores from the thread that starts it.
    let on_one_core = || {
        let (all, mut one) = (sched_getaffinity(THIS_THREAD).unwrap(), CpuSet::new());
        one.set((0..CpuSet::count()).find(|&core| all.is_set(core).unwrap()).unwrap()).unwrap();
        sched_setaffinity(THIS_THREAD, &one).unwrap();
        let time = probe(true, 1, &["--load-only"]);
        sched_setaffinity(THIS_THREAD, &all).unwrap();
        time
    };
    row("The same on one core", &on_one_core, &two_are_faster);

    let before = cpu::spent();
    let ours = cpu::ours_during(|| _ = probe(false, WORKERS, &["--load-only"]));
    let in_pi = cpu::spent() - before - ours;
    println!(
        "Once installed, a load check's own processes take {:.1}% of the CPU that Pi does",
        100.0 * ours.div_duration_f64(in_pi)
    );
}
