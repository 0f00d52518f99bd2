//! The messages between the host and the supervisor.
//!
//! Messages are JSON lines on the supervisor's standard input, a socket. Descriptors travel on a second
//! socket, its standard output, each batch just ahead of the message that announces it.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use piprobe_judge::observation::Limit;
use piprobe_shared::report::FileChange;
use serde::{Deserialize, Serialize};

/// The user and group that programs see themselves as.
pub const USER_ID: u32 = 1000;
/// A folder that only the supervisor can enter.
pub const PRIVATE: &str = "/run/init";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Written to the root before it becomes read-only.
    pub system_files: Vec<(PathBuf, String)>,
    pub resources: Resources,
    /// Whether connections to outside addresses are handed to the host, instead of failing.
    pub intercept: bool,
    /// Where the read-only folder at `PRIVATE/lower` appears, with its changes kept apart.
    pub layer: Option<PathBuf>,
    /// The same for `PRIVATE/lower-cache`.
    pub cache: Option<PathBuf>,
    /// Read-only folders under `PRIVATE`, each with the place where it appears.
    pub binds: Vec<(PathBuf, PathBuf)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// Over all processes.
    pub memory_bytes: u64,
    /// Processes and threads.
    pub tasks: u64,
    pub disk_bytes: u64,
    pub files: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    Setup(Setup),
    /// Empties every writable folder but the compilers' caches and, if asked, the layer.
    Reset {
        keep_layer: bool,
    },
    /// Writes files. They are not reported as changes.
    Plant(Vec<Planted>),
    /// Forgets all activity so far, and watches these files for reads.
    Baseline {
        watch: Vec<PathBuf>,
    },
    Read {
        path: PathBuf,
        max_bytes: u64,
    },
    /// Answers with the transpiler's cache.
    Transpiled,
    /// Fills the transpiler's cache, before any program has run.
    PutTranspiled(Transpiled),
    /// Answers with a listening socket.
    Listen(Endpoint),
    /// Answers with the program's input, output, error and side channel, or with a terminal and the side channel.
    Spawn(Program),
    /// Sends SIGTERM to the program.
    Terminate,
    /// Waits until no process has anything to do, or for this long.
    Settle {
        max_ms: u64,
    },
    Collect,
    Survivors,
    KillAll,
    Clock,
}

/// The texts of the files in the transpiler's cache, by name.
pub type Transpiled = BTreeMap<String, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planted {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// Columns and rows of a pseudo-terminal to run in.
    pub terminal: Option<(u16, u16)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub message: Message,
    pub descriptors: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The answer to the oldest open request.
    Reply(Result<serde_json::Value, String>),
    Status(Status),
    /// A program is about to reach this outside address. A TCP listener and a UDP socket on it are attached.
    Intercepted(SocketAddr),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Milliseconds since the start, less the time that the sandbox waited for a CPU.
    pub clock_ms: u64,
    /// For how long, up to now, the programs have used less than a quarter of a CPU.
    pub idle_ms: u64,
    /// How and when the latest program ended.
    pub exit: Option<(Exit, u64)>,
    /// The limit for which everything was killed.
    pub limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// What happened since the last collection. Paths are the sandbox's own.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collected {
    pub files: Vec<Changed>,
    /// Watched files that were read, each with the programs then running.
    pub reads: Vec<(PathBuf, Vec<String>)>,
    pub programs: Vec<Started>,
    /// Names of programs that could not be started, since there is no such file.
    pub not_found: Vec<String>,
    pub connections: Vec<SocketAddr>,
    pub listens: Vec<SocketAddr>,
    pub overflowed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {
    pub path: String,
    pub change: FileChange,
    /// The text before and after, for a small text file.
    pub texts: Option<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Started {
    pub id: u32,
    /// The program that started it. None for the spawned program's own children.
    pub parent: Option<u32>,
    pub path: String,
    pub argv: Vec<String>,
}
