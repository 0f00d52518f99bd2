//! Starting bubblewrap: its arguments, and giving up root first.

use std::{
    convert::Infallible,
    ffi::OsString,
    fs::{self, File},
    os::{
        fd::{AsRawFd, IntoRawFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use nix::{
    fcntl::{OFlag, open},
    mount::{MsFlags, mount},
    sched::{CloneFlags, unshare},
    sys::stat::Mode,
    unistd::{Gid, Uid, setgid, setgroups, setuid},
};
use serde::{Deserialize, Serialize};

/// The host user that a sandbox runs as when piprobe runs as root.
const NOBODY: u32 = 65534;
/// Where the supervisor's program appears.
pub const SUPERVISOR: &str = "/init";

/// The host's programs and libraries. `/usr/local`, `/usr/etc` and `/usr/src` stay out: they hold a machine's own
/// configuration and work.
const SYSTEM: &[&str] = &[
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
];

/// What the supervisor may do inside the sandbox's own namespaces. Programs get none of these.
const SUPERVISOR_CAPABILITIES: &[&str] = &[
    "CAP_SYS_ADMIN",        // mount size-limited folders
    "CAP_NET_ADMIN",        // route every address to the gateway
    "CAP_NET_BIND_SERVICE", // listen on ports 53 and 443
    "CAP_SYS_PTRACE",       // read the arguments of traced calls
    "CAP_DAC_OVERRIDE",     // see files that a package made unreadable
    "CAP_FOWNER",           // copy up in the overlay
    "CAP_SETFCAP",          // map its own id to an ordinary one for programs
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
    pub writable: bool,
}

impl Mount {
    pub fn read_only(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), inside: inside.into(), writable: false }
    }

    pub fn writable(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { writable: true, ..Self::read_only(host, inside) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub bwrap: PathBuf,
    pub hostname: String,
    pub mounts: Vec<Mount>,
}

/// Makes a host file or folder belong to the user that sandboxes run as.
pub fn chown_to_sandbox(path: &Path) -> std::io::Result<()> {
    if Uid::effective().is_root() { std::os::unix::fs::lchown(path, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }
}

impl Launch {
    /// Replaces this process with bubblewrap.
    pub fn exec(mut self) -> anyhow::Result<Infallible> {
        let (program, mut copied) = (std::env::current_exe()?, Vec::new());
        if program.exists() {
            self.mounts.push(Mount::read_only(program, SUPERVISOR));
        } else {
            // An upgrade has replaced our binary. A deleted file cannot be mounted, so bubblewrap copies it.
            let running = open("/proc/self/exe", OFlag::O_RDONLY, Mode::empty())?.into_raw_fd();
            copied.extend(["--perms", "0555", "--ro-bind-data", &running.to_string(), SUPERVISOR].map(str::to_owned));
        }
        if Uid::effective().is_root() {
            self.stage_mounts().context("cannot prepare the sandbox's folders for an unprivileged user")?;
            setgroups(&[])?;
            setgid(Gid::from_raw(NOBODY))?;
            setuid(Uid::from_raw(NOBODY))?;
        }
        let error =
            Command::new(&self.bwrap).args(self.arguments()).args(copied).arg(SUPERVISOR).current_dir("/").exec();
        Err(error).with_context(|| format!("cannot run {}", self.bwrap.display()))
    }

    /// The folders to mount may be under one that only root can enter, such as `/root`. This binds each under `/tmp`,
    /// in a private mount namespace, where the unprivileged user can reach it.
    fn stage_mounts(&mut self) -> anyhow::Result<()> {
        const NONE: Option<&str> = None;
        unshare(CloneFlags::CLONE_NEWNS)?;
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
        let sources: Vec<File> = (self.mounts.iter())
            .map(|m| File::open(&m.host).with_context(|| m.host.display().to_string()))
            .collect::<Result<_, _>>()?;
        mount(Some("tmpfs"), "/tmp", Some("tmpfs"), MsFlags::empty(), Some("mode=755"))?;
        for (index, (entry, source)) in self.mounts.iter_mut().zip(sources).enumerate() {
            entry.host = PathBuf::from(format!("/tmp/{index}"));
            if source.metadata()?.is_dir() {
                fs::create_dir(&entry.host)?
            } else {
                fs::write(&entry.host, "")?
            }
            let source = format!("/proc/self/fd/{}", source.as_raw_fd());
            mount(Some(source.as_str()), &entry.host, NONE, MsFlags::MS_BIND, NONE)?;
        }
        Ok(())
    }

    fn arguments(&self) -> Vec<OsString> {
        let mut args: Vec<OsString> = [
            // No network, and no view of the host's processes, users or System V objects.
            "--unshare-all",
            // `--unshare-all` alone goes on without a user namespace when it cannot have one.
            "--unshare-user",
            // No way to type into the user's terminal.
            "--new-session",
            // The supervisor is process 1: no program can signal it, and when it ends they all do.
            "--as-pid-1",
            // With any other id bubblewrap nests a namespace, in which the capabilities below are void.
            "--uid",
            "0",
            "--gid",
            "0",
            "--hostname",
            &self.hostname,
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--cap-drop",
            "ALL",
        ]
        .map(OsString::from)
        .into();
        for capability in SUPERVISOR_CAPABILITIES {
            args.extend(["--cap-add".into(), capability.into()]);
        }
        for path in SYSTEM {
            match fs::read_link(path) {
                Ok(target) => args.extend(["--symlink".into(), target.into(), path.into()]),
                Err(_) => args.extend(["--ro-bind-try".into(), path.into(), path.into()]),
            }
        }
        for Mount { host, inside, writable } in &self.mounts {
            args.extend([if *writable { "--bind" } else { "--ro-bind" }.into(), host.into(), inside.into()]);
        }
        args
    }
}
