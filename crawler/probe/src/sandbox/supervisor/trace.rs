//! Recording programs started, addresses tried, ports opened and planted files read.
//!
//! The kernel holds a traced call until we have looked at it. This is for evidence only: what confines a program is
//! its namespaces, so a program that changes these arguments in a race can hide a call but cannot escape.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::File,
    net::{IpAddr, SocketAddr, TcpListener, UdpSocket},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileExt,
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use super::{HostSocket, lock, monitor};
use crate::sandbox::protocol::{Changed, Collected, Message, Started};

/// Entries of one kind between two collections. More than this is reported as an overflow.
const MAX_EVENTS: usize = 2_000;
/// Each costs two descriptors here and two in the host.
const MAX_INTERCEPTS: usize = 128;
const MAX_ARGUMENTS: usize = 40;
const MAX_ARGUMENT_BYTES: usize = 1024;
const DNS_PORT: u16 = 53;

pub struct Trace {
    collected: Collected,
    inotify: Inotify,
    watched: HashMap<WatchDescriptor, PathBuf>,
    /// The latest program of each live process but the spawned one, with its name.
    programs: HashMap<u32, (u32, String)>,
    /// The program that each process is searching PATH for.
    searches: HashMap<u32, String>,
    next_id: u32,
    /// Sockets bound to "any free port", by process and descriptor, until they listen.
    ephemeral: HashMap<(u32, u64), SocketAddr>,
    intercepted: HashSet<SocketAddr>,
    /// Whether the next program is the one that the host asked for.
    expecting_spawn: bool,
    host: Option<Arc<HostSocket>>,
}

/// Serves notifications in a thread. If `host` is given, it is sent sockets for the outside addresses that programs try.
pub fn start(notifications: OwnedFd, host: Option<Arc<HostSocket>>) -> anyhow::Result<Arc<Mutex<Trace>>> {
    let trace = Arc::new(Mutex::new(Trace {
        collected: Collected::default(),
        inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?,
        watched: HashMap::new(),
        programs: HashMap::new(),
        searches: HashMap::new(),
        next_id: 0,
        ephemeral: HashMap::new(),
        intercepted: HashSet::new(),
        expecting_spawn: false,
        host,
    }));
    let shared = trace.clone();
    thread::spawn(move || {
        loop {
            // SAFETY: the kernel wants the structure zeroed, and fills it in.
            let (result, call) = unsafe {
                let mut call: libc::seccomp_notif = std::mem::zeroed();
                (libc::ioctl(notifications.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call), call)
            };
            // The caller was killed or interrupted meanwhile.
            if result != 0 {
                continue;
            }
            lock(&shared).record(call.pid, call.data.nr.into(), call.data.args);
            let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
            let response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
            // SAFETY: the kernel only reads the response.
            unsafe { libc::ioctl(notifications.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
        }
    });
    Ok(trace)
}

impl Trace {
    pub fn restart(&mut self, watch: Vec<PathBuf>) {
        for (descriptor, _) in self.watched.drain() {
            let _ = self.inotify.rm_watch(descriptor);
        }
        self.take();
        for path in watch {
            // A package may have removed it in an earlier run.
            if let Ok(descriptor) = self.inotify.add_watch(&path, AddWatchFlags::IN_ACCESS) {
                self.watched.insert(descriptor, path);
            }
        }
    }

    pub fn expect_spawn(&mut self) {
        self.programs.clear();
        self.searches.clear();
        self.expecting_spawn = true;
    }

    pub fn take(&mut self) -> Collected {
        self.record_reads();
        std::mem::take(&mut self.collected)
    }

    pub fn forget_reads_of(&mut self, changed: &[Changed]) {
        self.record_reads();
        self.collected.reads.retain(|(path, _)| !changed.iter().any(|file| Path::new(&file.path) == path));
    }

    /// Called whenever the set of running programs is about to change, so that each read is paired with the right set.
    fn record_reads(&mut self) {
        while let Ok(events) = self.inotify.read_events() {
            let running: BTreeSet<_> = self.programs.values().map(|(_, name)| name.clone()).collect();
            for event in events {
                self.collected.overflowed |= event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
                if let Some(path) =
                    self.watched.get(&event.wd).filter(|_| event.mask.contains(AddWatchFlags::IN_ACCESS))
                {
                    let read = (path.clone(), running.iter().cloned().collect());
                    self.collected.overflowed |= !push_new(&mut self.collected.reads, read);
                }
            }
        }
        self.programs.retain(|pid, _| Path::new(&format!("/proc/{pid}")).exists());
    }

    fn record(&mut self, thread: u32, call: i64, args: [u64; 6]) -> Option<()> {
        let memory = Memory(File::open(format!("/proc/{thread}/mem")).ok()?);
        match call {
            libc::SYS_execve => self.record_exec(thread, &memory, args[0], args[1]),
            libc::SYS_execveat => self.record_exec(thread, &memory, args[1], args[2]),
            libc::SYS_exit_group => {
                self.record_reads();
                let pid = process_of(thread);
                if let Some(name) = self.searches.remove(&pid) {
                    push_new(&mut self.collected.not_found, name);
                }
                self.programs.remove(&pid).map(drop)
            }
            libc::SYS_connect => self.record_connection(memory.address(args[1])?),
            libc::SYS_sendto => self.record_connection(memory.address(args[4])?),
            // The address is the first field of a message header.
            libc::SYS_sendmsg | libc::SYS_sendmmsg => self.record_connection(memory.address(memory.pointer(args[1])?)?),
            libc::SYS_bind => match memory.address(args[1])? {
                any if any.port() == 0 => self.ephemeral.insert((thread, args[0]), any).map(drop),
                address => self.record_listen(address),
            },
            _ => self.ephemeral.remove(&(thread, args[0])).and_then(|address| self.record_listen(address)),
        }
    }

    fn record_exec(&mut self, thread: u32, memory: &Memory, path: u64, argv: u64) -> Option<()> {
        let path = memory.string(path)?;
        let pid = process_of(thread);
        // A search of PATH tries every folder. It has failed if the process exits before one try succeeds.
        let Ok(file) = Path::new(&format!("/proc/{thread}/cwd")).join(&path).canonicalize() else {
            if self.searches.len() < MAX_EVENTS {
                self.searches.insert(pid, program_name(&path, &[]));
            }
            return None;
        };
        self.searches.remove(&pid);
        if std::mem::take(&mut self.expecting_spawn) {
            return None;
        }
        self.record_reads();
        let pointers =
            (0..MAX_ARGUMENTS as u64).map_while(|index| memory.pointer(argv + index * 8).filter(|p| *p != 0));
        let argv: Vec<_> = pointers.map_while(|pointer| memory.string(pointer)).collect();
        let parent = std::iter::successors(Some(pid), |pid| {
            Some(monitor::field(&monitor::proc_file(*pid, "status"), "PPid:") as u32).filter(|parent| *parent > 1)
        })
        .find_map(|pid| self.programs.get(&pid))
        .map(|(id, _)| *id);

        self.next_id += 1;
        self.programs.insert(pid, (self.next_id, program_name(&path, &argv)));
        if self.collected.programs.len() == MAX_EVENTS {
            self.collected.overflowed = true;
            return None;
        }
        self.collected.programs.push(Started {
            id: self.next_id,
            parent,
            path: file.to_string_lossy().into_owned(),
            argv,
        });
        Some(())
    }

    fn record_connection(&mut self, address: SocketAddr) -> Option<()> {
        // The C library connects to port 0 to rank addresses, and sends nothing.
        if address.port() == 0 {
            return None;
        }
        self.collected.overflowed |= !push_new(&mut self.collected.connections, address);
        let host = self.host.as_ref()?;
        let is_local = address.ip().is_loopback() || address.ip().is_unspecified();
        if (is_local && address.port() != DNS_PORT) || self.intercepted.contains(&address) {
            return None;
        }
        if self.intercepted.len() == MAX_INTERCEPTS {
            self.collected.overflowed = true;
            return None;
        }
        let sockets = [TcpListener::bind(address).ok()?.into(), UdpSocket::bind(address).ok()?.into()];
        self.intercepted.insert(address);
        host.send(Message::Intercepted(address), &sockets);
        Some(())
    }

    fn record_listen(&mut self, address: SocketAddr) -> Option<()> {
        self.collected.overflowed |= !push_new(&mut self.collected.listens, address);
        Some(())
    }
}

/// False when the list is full.
fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) -> bool {
    if !list.contains(&item) {
        if list.len() == MAX_EVENTS {
            return false;
        }
        list.push(item);
    }
    true
}

fn process_of(thread: u32) -> u32 {
    monitor::field(&monitor::proc_file(thread, "status"), "Tgid:") as u32
}

/// The file's name, or for Node the script's: `node /opt/bin/npm root` is `npm`.
fn program_name(path: &str, argv: &[String]) -> String {
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    match argv.get(1) {
        Some(script) if name(path) == "node" => name(script),
        _ => name(path),
    }
}

/// A traced process's memory.
struct Memory(File);

impl Memory {
    fn bytes<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_at(&mut bytes, at).ok().map(|_| bytes)
    }

    fn pointer(&self, at: u64) -> Option<u64> {
        self.bytes(at).map(u64::from_ne_bytes)
    }

    fn string(&self, at: u64) -> Option<String> {
        let bytes = self.bytes::<MAX_ARGUMENT_BYTES>(at)?;
        Some(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
    }

    /// Reads a `sockaddr_in` or `sockaddr_in6`.
    fn address(&self, at: u64) -> Option<SocketAddr> {
        let bytes = self.bytes::<24>(at)?;
        let ip = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).ok()?),
            libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&bytes[8..]).ok()?).to_canonical(),
            _ => return None,
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]])))
    }
}
