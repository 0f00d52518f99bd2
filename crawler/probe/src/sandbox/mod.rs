//! The host's handle on a sandbox.
//!
//! bubblewrap builds an empty root with no network. Its first process is this same binary, as the *supervisor*,
//! which starts programs, enforces their limits and records what they do. Programs run one user namespace further in,
//! with no capabilities and a seccomp filter, so they cannot touch the supervisor or its records.

mod advice;
mod config;
mod launch;
pub mod protocol;
mod supervisor;

use std::{
    io::{IoSliceMut, Read},
    net::{Shutdown, SocketAddr},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::{
            net::{UnixDatagram, UnixStream},
            process::CommandExt,
        },
    },
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, anyhow};
pub use config::SandboxConfig;
pub use launch::{Mount, chown_to_sandbox};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use protocol::{Collected, Endpoint, Envelope, Exit, Message, Planted, Program, Request, Status, Transpiled};
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::{mpsc, oneshot, watch},
};
use tokio_util::task::AbortOnDropHandle;

use crate::ProbeError;

/// The variable that makes this binary start bubblewrap instead of reading its arguments.
const LAUNCH_VARIABLE: &str = "PIPROBE_SANDBOX_LAUNCH";
/// How much of a helper program's output is read. It may be a tarball.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// Call this first in `main`. It returns an exit code when this process was started as a part of a sandbox.
pub fn run_if_sandbox_part() -> Option<ExitCode> {
    let result = if let Ok(launch) = std::env::var(LAUNCH_VARIABLE) {
        // SAFETY: `main` has started no other thread yet.
        unsafe { std::env::remove_var(LAUNCH_VARIABLE) };
        serde_json::from_str::<launch::Launch>(&launch).map_err(Into::into).and_then(launch::Launch::exec)
    } else if std::env::args_os().next().is_some_and(|name| name == launch::SUPERVISOR) {
        supervisor::serve()
    } else {
        return None;
    };
    let Err(error) = result;
    eprintln!("{error:#}");
    Some(ExitCode::FAILURE)
}

/// Starts a sandbox with everything that a probe's has, and runs git in it.
pub async fn check() -> Result<(), ProbeError> {
    let resources = protocol::Resources { memory_bytes: 1 << 30, tasks: 64, disk_bytes: 1 << 20, files: 100 };
    let layer = Some(("/usr/share".into(), "/home/layer".into()));
    let (sandbox, _) =
        Sandbox::start(SandboxConfig { intercept: true, layer, ..SandboxConfig::new("localhost", "user", resources) })
            .await?;
    let git = Program { argv: vec!["/usr/bin/git".into(), "--version".into()], cwd: "/".into(), ..Program::default() };
    match sandbox.run(git, Duration::from_secs(30)).await {
        Ok(output) if output.succeeded() => Ok(()),
        _ if !Path::new("/usr/bin/git").exists() => Err(ProbeError::NoSandbox(advice::no_git())),
        Ok(output) => Err(ProbeError::NoSandbox(advice::for_failure(&output.log()))),
        Err(error) => Err(ProbeError::NoSandbox(advice::for_failure(&format!("{error:#}")))),
    }
}

type Reply = (Result<serde_json::Value, String>, Vec<OwnedFd>);
/// An outside address, with a TCP listener and a UDP socket that receive what programs send to it.
pub type Intercepted = (SocketAddr, Vec<OwnedFd>);

/// Dropping it ends every process inside, and frees every file that they wrote.
pub struct Sandbox {
    bwrap: Child,
    control: UnixStream,
    requests: mpsc::UnboundedSender<(Request, oneshot::Sender<Reply>)>,
    status: watch::Receiver<Status>,
    _relay: AbortOnDropHandle<anyhow::Result<()>>,
}

/// How a helper program ended, with what it printed.
pub struct Output {
    /// None when it ran out of time or hit a limit.
    pub exit: Option<Exit>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// The command lines of the processes that it left running.
    pub survivors: Vec<Vec<String>>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Some(Exit::Code(0))
    }

    pub fn log(&self) -> String {
        format!("{}\n{}", String::from_utf8_lossy(&self.stdout), self.stderr).trim().to_owned()
    }
}

impl Sandbox {
    pub async fn start(config: SandboxConfig) -> Result<(Self, mpsc::UnboundedReceiver<Intercepted>), ProbeError> {
        let bwrap = which::which("bwrap").map_err(|_| ProbeError::NoSandbox(advice::not_installed()))?;
        let (launch, setup) = config.split(bwrap);
        let (mut sandbox, intercepted) = Self::spawn(&launch).context("cannot start the sandbox")?;
        if let Err(error) = sandbox.ask::<()>(Request::Setup(setup)).await {
            sandbox.stop();
            let mut log = String::new();
            if let Some(stderr) = &mut sandbox.bwrap.stderr {
                stderr.read_to_string(&mut log).context("cannot read bubblewrap's message")?;
            }
            let cause = if log.trim().is_empty() { format!("{error:#}") } else { log.trim().to_owned() };
            return Err(ProbeError::NoSandbox(advice::for_failure(&cause)));
        }
        Ok((sandbox, intercepted))
    }

    fn spawn(launch: &launch::Launch) -> anyhow::Result<(Self, mpsc::UnboundedReceiver<Intercepted>)> {
        let (control, their_control) = UnixStream::pair()?;
        let (descriptors, their_descriptors) = UnixDatagram::pair()?;
        let bwrap = Command::new("/proc/self/exe")
            .env_clear()
            .env(LAUNCH_VARIABLE, serde_json::to_string(launch)?)
            .stdin(OwnedFd::from(their_control))
            .stdout(OwnedFd::from(their_descriptors))
            .stderr(Stdio::piped())
            // Keeps Ctrl-C from the sandbox, whose death would look like the package's failure.
            .process_group(0)
            .spawn()?;
        control.set_nonblocking(true)?;
        let stream = tokio::net::UnixStream::from_std(control.try_clone()?)?;
        let (requests, inbox) = mpsc::unbounded_channel();
        let (status_sender, status) = watch::channel(Status::default());
        let (intercepts, intercepted) = mpsc::unbounded_channel();
        let relay = AbortOnDropHandle::new(tokio::spawn(relay(stream, descriptors, inbox, status_sender, intercepts)));
        Ok((Self { bwrap, control, requests, status, _relay: relay }, intercepted))
    }

    /// The supervisor exits when its socket closes, also when we are killed, and the kernel then ends all that is inside.
    fn stop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.bwrap.wait();
    }

    async fn ask_for_descriptors<T: DeserializeOwned>(&self, request: Request) -> anyhow::Result<(T, Vec<OwnedFd>)> {
        let (sender, answer) = oneshot::channel();
        let _ = self.requests.send((request, sender));
        let (reply, descriptors) = answer.await.map_err(|_| anyhow!("the sandbox ended unexpectedly"))?;
        Ok((serde_json::from_value(reply.map_err(|error| anyhow!("in the sandbox: {error}"))?)?, descriptors))
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> anyhow::Result<T> {
        Ok(self.ask_for_descriptors(request).await?.0)
    }

    pub async fn reset(&self, keep_layer: bool) -> anyhow::Result<()> {
        self.ask(Request::Reset { keep_layer }).await
    }

    pub async fn plant(&self, files: Vec<Planted>) -> anyhow::Result<()> {
        self.ask(Request::Plant(files)).await
    }

    pub async fn baseline(&self, watch: Vec<std::path::PathBuf>) -> anyhow::Result<()> {
        self.ask(Request::Baseline { watch }).await
    }

    /// The start of a regular file, or None when there is none at that path.
    pub async fn read(&self, path: &Path) -> anyhow::Result<Option<String>> {
        self.ask(Request::Read { path: path.to_owned(), max_bytes: 1 << 20 }).await
    }

    pub async fn transpiled(&self) -> anyhow::Result<Transpiled> {
        self.ask(Request::Transpiled).await
    }

    pub async fn put_transpiled(&self, files: Transpiled) -> anyhow::Result<()> {
        self.ask(Request::PutTranspiled(files)).await
    }

    pub async fn listen(&self, endpoint: Endpoint) -> anyhow::Result<OwnedFd> {
        let ((), mut sockets) = self.ask_for_descriptors(Request::Listen(endpoint)).await?;
        sockets.pop().context("the supervisor sent no socket")
    }

    /// Starts a program, and returns the clock's reading with the descriptors of [`Request::Spawn`].
    pub async fn spawn_program(&self, program: Program) -> anyhow::Result<(u64, Vec<OwnedFd>)> {
        self.ask_for_descriptors(Request::Spawn(program)).await
    }

    pub async fn terminate(&self) -> anyhow::Result<()> {
        self.ask(Request::Terminate).await
    }

    pub async fn settle(&self, max: Duration) -> anyhow::Result<()> {
        self.ask(Request::Settle { max_ms: max.as_millis() as u64 }).await
    }

    pub async fn collect(&self) -> anyhow::Result<Collected> {
        self.ask(Request::Collect).await
    }

    /// The command lines of the processes that are still alive.
    pub async fn survivors(&self) -> anyhow::Result<Vec<Vec<String>>> {
        self.ask(Request::Survivors).await
    }

    pub async fn kill_all(&self) -> anyhow::Result<()> {
        self.ask(Request::KillAll).await
    }

    /// See [`Status::clock_ms`].
    pub async fn clock_ms(&self) -> anyhow::Result<u64> {
        self.ask(Request::Clock).await
    }

    pub fn status(&self) -> Status {
        *self.status.borrow()
    }

    pub fn statuses(&self) -> watch::Receiver<Status> {
        self.status.clone()
    }

    /// Waits until the program ends, a limit is hit, or the clock reaches the deadline.
    pub async fn wait(&self, deadline_ms: u64) -> anyhow::Result<Status> {
        let mut status = self.statuses();
        let over = status.wait_for(|s| s.exit.is_some() || s.limit.is_some() || s.clock_ms >= deadline_ms).await;
        Ok(*over.map_err(|_| anyhow!("the sandbox ended unexpectedly"))?)
    }

    /// Runs a program to its end with no input, and kills what it leaves behind.
    pub async fn run(&self, program: Program, timeout: Duration) -> anyhow::Result<Output> {
        let (started_ms, descriptors) = self.spawn_program(program).await?;
        let mut outputs = descriptors.into_iter().skip(1).map(read_to_end);
        let (stdout, stderr) = outputs.next().zip(outputs.next()).context("the supervisor sent no pipes")?;
        let end = async {
            let status = self.wait(started_ms + timeout.as_millis() as u64).await?;
            let survivors = if status.exit.is_some() { self.survivors().await? } else { Vec::new() };
            self.kill_all().await?;
            anyhow::Ok((status, survivors))
        };
        let ((status, survivors), stdout, stderr) = tokio::try_join!(end, stdout, stderr)?;
        let exit = status.exit.filter(|_| status.limit.is_none()).map(|(exit, _)| exit);
        Ok(Output { exit, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned(), survivors })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn read_to_end(descriptor: OwnedFd) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe::Receiver::from_owned_fd(descriptor)?.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

/// Carries requests to the supervisor, and passes on its replies, statuses and intercepted sockets.
async fn relay(
    mut stream: tokio::net::UnixStream,
    descriptors: UnixDatagram,
    mut inbox: mpsc::UnboundedReceiver<(Request, oneshot::Sender<Reply>)>,
    status: watch::Sender<Status>,
    intercepts: mpsc::UnboundedSender<Intercepted>,
) -> anyhow::Result<()> {
    let (reader, mut writer) = stream.split();
    let (waiters, mut waiting) = mpsc::unbounded_channel();
    let send = async {
        while let Some((request, waiter)) = inbox.recv().await {
            let _ = waiters.send(waiter);
            writer.write_all((serde_json::to_string(&request)? + "\n").as_bytes()).await?;
        }
        Ok(())
    };
    let receive = async {
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await? {
            let envelope: Envelope = serde_json::from_str(&line)?;
            let received = if envelope.descriptors > 0 { receive_descriptors(&descriptors)? } else { Vec::new() };
            match envelope.message {
                Message::Reply(reply) => drop(waiting.try_recv()?.send((reply, received))),
                Message::Status(latest) => drop(status.send(latest)),
                Message::Intercepted(address) => drop(intercepts.send((address, received))),
            }
        }
        Ok(())
    };
    tokio::select! { result = send => result, result = receive => result }
}

fn receive_descriptors(socket: &UnixDatagram) -> anyhow::Result<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 4]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC | MsgFlags::MSG_DONTWAIT;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
    let Some(ControlMessageOwned::ScmRights(raw)) = message.cmsgs()?.next() else {
        anyhow::bail!("the supervisor announced descriptors and sent none");
    };
    // SAFETY: the kernel has just created these descriptors for this process.
    Ok(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect())
}
