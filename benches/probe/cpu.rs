//! Where a command's CPU time goes.

use std::{
    collections::HashMap,
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

/// piprobe, the copy of it that starts a sandbox, bubblewrap, and the supervisor.
const OURS: [&str; 4] = ["piprobe", "exe", "bwrap", "init"];

/// Of all the processes that have been waited for so far.
pub fn spent() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().cast_unsigned())
}

/// The part that piprobe's own processes spend during `work`, sampled every 10 ms.
pub fn ours_during(work: impl FnOnce()) -> Duration {
    let (before, done) = (ticks(), AtomicBool::new(false));
    thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut latest = HashMap::new();
            while !done.load(Relaxed) {
                latest.extend(ticks().into_iter().filter(|(pid, _)| !before.contains_key(pid)));
                thread::sleep(Duration::from_millis(10));
            }
            Duration::from_millis(10 * latest.values().sum::<u64>())
        });
        work();
        done.store(true, Relaxed);
        sampler.join().unwrap()
    })
}

/// Hundredths of a second, by process.
fn ticks() -> HashMap<String, u64> {
    let ticks = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        // "42 (init) S 1 …"
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (pid, rest) = stat.split_once(" (")?;
        let (_, fields) = rest.rsplit_once(") ").filter(|(name, _)| OURS.contains(name))?;
        Some((pid.to_owned(), fields.split(' ').skip(11).take(2).flat_map(str::parse::<u64>).sum()))
    });
    ticks.collect()
}
