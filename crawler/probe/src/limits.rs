//! How much a package may use, and how long we wait for it. Times leave out waiting for a CPU.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// For Pi's first request, and for install scripts.
    pub start: Duration,
    /// For one tool call.
    pub call: Duration,
    /// For Pi to exit after an ordinary run. Past this it "never exits".
    pub exit: Duration,
    /// Over all of a sandbox's processes.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub tasks: u64,
    pub disk_bytes: u64,
    pub files: u64,
    /// On standard output and error together.
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            start: Duration::from_secs(60),
            call: Duration::from_secs(20),
            // The slowest real package seen holds Pi for 30 s.
            exit: Duration::from_secs(40),
            memory_bytes: 2 << 30,
            tasks: 400,
            disk_bytes: 512 << 20,
            files: 50_000,
            output_bytes: 32 << 20,
        }
    }
}

impl Limits {
    /// The defaults, with no wait longer than `timeout`.
    pub fn with_timeout(timeout: Duration) -> Self {
        Self { start: timeout, call: timeout, exit: timeout, ..Self::default() }
    }
}
