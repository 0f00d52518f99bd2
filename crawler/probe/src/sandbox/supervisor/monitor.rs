//! Measuring the sandbox's processes: their exits, their limits, and a clock that leaves out waits for a CPU.

use std::{
    collections::HashMap,
    fs,
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{SigSet, Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use piprobe_judge::observation::Limit;

use super::{HostSocket, lock, mounts};
use crate::sandbox::protocol::{Exit, Message, Resources, Status};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
/// Two samples this far apart that find every thread asleep mean that the sandbox is idle.
const SETTLE_INTERVAL: Duration = Duration::from_millis(3);
/// Bounds how much of a real delay can be blamed on earlier waits for a CPU.
const MAX_PENDING_WAIT: Duration = Duration::from_millis(250);
const EVERY_PROCESS: Pid = Pid::from_raw(-1);

pub struct Monitor {
    resources: Resources,
    host: Arc<HostSocket>,
    state: Mutex<State>,
}

struct State {
    status: Status,
    program: Option<Pid>,
    clock: Duration,
    sampled_at: Instant,
    /// Waiting that has not yet been taken off the clock.
    pending_wait: Duration,
    /// For each thread, how long it has run and how long it has waited to.
    times: HashMap<u32, (Duration, Duration)>,
}

/// Blocks SIGCHLD in this thread and in those that it starts, so that only the monitor receives it.
pub fn reserve_child_signal() -> nix::Result<()> {
    SigSet::from(Signal::SIGCHLD).thread_block()
}

impl Monitor {
    pub fn start(resources: Resources, host: Arc<HostSocket>) -> Arc<Self> {
        let state = State {
            status: Status::default(),
            program: None,
            clock: Duration::ZERO,
            pending_wait: Duration::ZERO,
            sampled_at: Instant::now(),
            times: HashMap::new(),
        };
        let monitor = Arc::new(Self { resources, host, state: Mutex::new(state) });
        let (sampler, reaper) = (monitor.clone(), monitor.clone());
        thread::spawn(move || {
            loop {
                thread::sleep(SAMPLE_INTERVAL);
                sampler.sample();
            }
        });
        thread::spawn(move || {
            while SigSet::from(Signal::SIGCHLD).wait().is_ok() {
                reaper.sample();
            }
        });
        monitor
    }

    /// Starts a program whose exit is to be reported, and returns the clock's reading.
    pub fn follow(
        &self,
        spawn: impl FnOnce() -> anyhow::Result<(Pid, Vec<OwnedFd>)>,
    ) -> anyhow::Result<(u64, Vec<OwnedFd>)> {
        self.sample();
        let mut state = lock(&self.state);
        let (pid, descriptors) = spawn()?;
        state.program = Some(pid);
        state.status = Status { clock_ms: state.status.clock_ms, ..Status::default() };
        self.host.send(Message::Status(state.status), &[]);
        Ok((state.status.clock_ms, descriptors))
    }

    /// Advances the clock, enforces the limits, reaps children and tells the host. Returns the clock's reading.
    pub fn sample(&self) -> u64 {
        let mut state = lock(&self.state);
        let pids = process_ids();
        state.advance_clock(&pids);
        if state.program.is_some() && state.status.limit.is_none() {
            state.status.limit = self.exceeded(&pids);
            if state.status.limit.is_some() {
                let _ = kill(EVERY_PROCESS, Signal::SIGKILL);
            }
        }
        loop {
            let (pid, exit) = match waitpid(EVERY_PROCESS, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
                Ok(WaitStatus::Exited(pid, code)) => (pid, Exit::Code(code)),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, Exit::Signal(signal as i32)),
                _ => break,
            };
            if state.program == Some(pid) {
                state.status.exit = Some((exit, state.status.clock_ms));
            }
        }
        self.host.send(Message::Status(state.status), &[]);
        state.status.clock_ms
    }

    fn exceeded(&self, pids: &[u32]) -> Option<Limit> {
        let (mut memory_kb, mut tasks, mut written) = (0, 0, 0);
        for pid in pids {
            let status = proc_file(*pid, "status");
            memory_kb += field(&status, "RssAnon:") + field(&status, "RssShmem:") + field(&status, "VmSwap:");
            tasks += field(&status, "Threads:");
            // Only an installer has a real disk to write to.
            written += field(&proc_file(*pid, "io"), "write_bytes:");
        }
        [
            (tasks > self.resources.tasks, Limit::Processes),
            (memory_kb * 1024 > self.resources.memory_bytes, Limit::Memory),
            (written > self.resources.disk_bytes || mounts::is_full(), Limit::Disk),
        ]
        .into_iter()
        .find_map(|(exceeded, limit)| exceeded.then_some(limit))
    }

    pub fn settle(&self, max_ms: u64) {
        let deadline_ms = self.sample() + max_ms;
        let mut idle_samples = 0;
        while idle_samples < 2 && lock(&self.state).status.clock_ms < deadline_ms {
            thread::sleep(SETTLE_INTERVAL);
            idle_samples = if process_ids().into_iter().any(is_busy) { 0 } else { idle_samples + 1 };
        }
    }

    pub fn terminate(&self) {
        let state = lock(&self.state);
        if let (Some(program), None) = (state.program, state.status.exit) {
            let _ = kill(program, Signal::SIGTERM);
        }
    }

    pub fn kill_all(&self) {
        while !process_ids().is_empty() {
            let _ = kill(EVERY_PROCESS, Signal::SIGKILL);
            thread::sleep(Duration::from_millis(1));
            self.sample();
        }
    }
}

impl State {
    /// Time counts unless a thread spent it waiting for a CPU that something outside the sandbox had.
    fn advance_clock(&mut self, pids: &[u32]) {
        let now = Instant::now();
        let elapsed = now - std::mem::replace(&mut self.sampled_at, now);
        let (mut ran, mut waited) = (Duration::ZERO, Duration::ZERO);
        let before = std::mem::take(&mut self.times);
        for (pid, thread) in pids.iter().flat_map(|pid| threads_of(*pid).into_iter().map(move |thread| (*pid, thread)))
        {
            // "412345678 9876543 210": nanoseconds run, nanoseconds waited, and time slices.
            let line = proc_file(pid, &format!("task/{thread}/schedstat"));
            let mut times = line.split(' ').map(|number| Duration::from_nanos(number.parse().unwrap_or(0)));
            let times = (times.next().unwrap_or_default(), times.next().unwrap_or_default());
            let (ran_before, waited_before) = before.get(&thread).copied().unwrap_or_default();
            ran += times.0.saturating_sub(ran_before);
            waited = waited.max(times.1.saturating_sub(waited_before));
            self.times.insert(thread, times);
        }
        // The kernel reports a wait only once it is over, so a long one is deducted over the next samples.
        let pending_wait = self.pending_wait + waited;
        let deducted = pending_wait.min(elapsed.saturating_sub(ran));
        self.pending_wait = (pending_wait - deducted).min(MAX_PENDING_WAIT);
        let counted = elapsed - deducted;
        self.clock += counted;
        self.status.idle_ms = if 4 * ran < counted { self.status.idle_ms + counted.as_millis() as u64 } else { 0 };
        self.status.clock_ms = self.clock.as_millis() as u64;
    }
}

fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Every process but the supervisor.
pub fn process_ids() -> Vec<u32> {
    let mut pids = numbered_entries("/proc");
    pids.retain(|pid| *pid != 1);
    pids
}

/// Empty when the process has gone.
pub fn proc_file(pid: u32, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into_owned()
}

/// The number in a line such as `RssAnon:    1234 kB`.
pub fn field(text: &str, label: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(label));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

fn threads_of(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn is_busy(pid: u32) -> bool {
    threads_of(pid).into_iter().any(|thread| {
        // "42 (node) R 1 …", where the name may hold anything.
        let stat = proc_file(pid, &format!("task/{thread}/stat"));
        stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
    })
}

/// The arguments of each live process.
pub fn command_lines() -> Vec<Vec<String>> {
    (process_ids().into_iter())
        .map(|pid| {
            proc_file(pid, "cmdline").split('\0').filter(|a| !a.is_empty()).map(str::to_owned).collect::<Vec<_>>()
        })
        .filter(|argv| !argv.is_empty())
        .collect()
}
