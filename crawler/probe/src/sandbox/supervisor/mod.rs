//! The supervisor, the sandbox's first process. It serves the host's requests, and ends when the host goes away.

mod files;
mod filter;
mod monitor;
mod mounts;
mod network;
mod spawn;
mod trace;

use std::{
    convert::Infallible,
    io::{BufRead, BufReader, IoSlice, Write},
    net::TcpListener,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::{UnixListener, UnixStream},
    },
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use anyhow::Context;
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        prctl,
        socket::{ControlMessage, MsgFlags, sendmsg},
        stat::{Mode, umask},
    },
};
use serde_json::{Value, to_value};

use super::protocol::{Endpoint, Envelope, Message, Request, Setup};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the supervisor before a lock can be poisoned")
}

/// The control socket, which all threads share.
struct HostSocket(Mutex<UnixStream>);

impl HostSocket {
    fn send(&self, message: Message, descriptors: &[OwnedFd]) {
        if self.try_send(message, descriptors).is_err() {
            std::process::exit(1);
        }
    }

    fn try_send(&self, message: Message, descriptors: &[OwnedFd]) -> anyhow::Result<()> {
        let line = serde_json::to_string(&Envelope { message, descriptors: descriptors.len() })? + "\n";
        let mut socket = lock(&self.0);
        if !descriptors.is_empty() {
            let raw: Vec<_> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
            let rights = [ControlMessage::ScmRights(&raw)];
            sendmsg::<()>(libc::STDOUT_FILENO, &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
        }
        Ok(socket.write_all(line.as_bytes())?)
    }
}

struct Supervisor {
    setup: Setup,
    monitor: Arc<monitor::Monitor>,
    trace: Arc<Mutex<trace::Trace>>,
    spawner: spawn::Spawner,
    files: files::Snapshot,
}

pub fn serve() -> anyhow::Result<Infallible> {
    prctl::set_dumpable(false)?;
    umask(Mode::from_bits_truncate(0o022));
    monitor::reserve_child_signal()?;
    // A panic in any thread ends the sandbox, since its record would be incomplete.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let control = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let host = Arc::new(HostSocket(Mutex::new(control.try_clone()?)));
    thread::spawn(|| {
        let stdin = std::io::stdin();
        while poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::empty())], PollTimeout::NONE).is_err() {}
        std::process::exit(0);
    });

    let mut supervisor = None;
    for line in BufReader::new(control).lines() {
        let result = match (serde_json::from_str(&line?)?, &mut supervisor) {
            (Request::Setup(setup), _) => {
                supervisor = Some(Supervisor::new(setup, &host)?);
                Ok((Value::Null, Vec::new()))
            }
            (request, supervisor) => {
                supervisor.as_mut().context("the first request must be the set-up")?.handle(request)
            }
        };
        match result {
            Ok((value, descriptors)) => host.send(Message::Reply(Ok(value)), &descriptors),
            Err(error) => host.send(Message::Reply(Err(format!("{error:#}"))), &[]),
        }
    }
    std::process::exit(0)
}

impl Supervisor {
    fn new(setup: Setup, host: &Arc<HostSocket>) -> anyhow::Result<Self> {
        mounts::prepare_root(&setup).context("cannot prepare the root")?;
        mounts::reset(&setup, false).context("cannot mount the writable folders")?;
        if setup.intercept {
            network::route_all_to_loopback().context("cannot route addresses to the gateway")?;
        }
        let (spawner, notifications) = spawn::Spawner::start(setup.resources)?;
        let trace = trace::start(notifications, setup.intercept.then(|| host.clone()))?;
        let monitor = monitor::Monitor::start(setup.resources, host.clone());
        Ok(Self { setup, monitor, trace, spawner, files: files::Snapshot::default() })
    }

    fn handle(&mut self, request: Request) -> anyhow::Result<(Value, Vec<OwnedFd>)> {
        let mut descriptors = Vec::new();
        let value = match request {
            Request::Setup(_) => anyhow::bail!("the sandbox is already set up"),
            Request::Reset { keep_layer } => {
                self.monitor.kill_all();
                to_value(mounts::reset(&self.setup, keep_layer)?)
            }
            Request::Plant(planted) => to_value(planted.iter().try_for_each(|file| self.files.plant(file))?),
            Request::Baseline { watch } => {
                self.files.changes(self.setup.layer.as_deref());
                lock(&self.trace).restart(watch);
                to_value(())
            }
            Request::Read { path, max_bytes } => {
                to_value(files::read(&path, max_bytes).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
            }
            Request::Transpiled => to_value(files::texts_in(mounts::TRANSPILER_CACHE.as_ref())),
            Request::PutTranspiled(texts) => {
                let folder = Path::new(mounts::TRANSPILER_CACHE);
                to_value(texts.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?)
            }
            Request::Listen(endpoint) => {
                descriptors.push(match endpoint {
                    Endpoint::Tcp(address) => TcpListener::bind(address)?.into(),
                    Endpoint::Unix(path) => UnixListener::bind(path)?.into(),
                });
                to_value(())
            }
            Request::Spawn(program) => {
                let name = program.argv.first().cloned().unwrap_or_default();
                lock(&self.trace).expect_spawn();
                let spawn = || self.spawner.spawn(program).with_context(|| format!("cannot start {name}"));
                let started_ms;
                (started_ms, descriptors) = self.monitor.follow(spawn)?;
                to_value(started_ms)
            }
            Request::Terminate => {
                self.monitor.terminate();
                to_value(())
            }
            Request::Settle { max_ms } => {
                self.monitor.settle(max_ms);
                to_value(())
            }
            Request::Collect => {
                let mut collected = lock(&self.trace).take();
                collected.files = self.files.changes(self.setup.layer.as_deref());
                // Comparing a changed file reads it, and that read is ours, not the package's.
                lock(&self.trace).forget_reads_of(&collected.files);
                to_value(collected)
            }
            Request::Survivors => to_value(monitor::command_lines()),
            Request::KillAll => {
                self.monitor.kill_all();
                to_value(())
            }
            Request::Clock => to_value(self.monitor.sample()),
        };
        Ok((value?, descriptors))
    }
}
