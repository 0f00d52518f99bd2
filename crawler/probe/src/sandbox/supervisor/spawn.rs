//! Starting programs as an ordinary user with no capabilities, under limits and filters.

use std::{
    ffi::CStr,
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    sync::mpsc,
    thread,
};

use anyhow::Context;
use nix::{
    fcntl::{FcntlArg, FdFlag, OFlag, fcntl, open},
    pty::{Winsize, openpty},
    sched::{CloneFlags, unshare},
    sys::{
        prctl,
        resource::{Resource, getrlimit, setrlimit},
        stat::Mode,
    },
    unistd::{Pid, setsid, write},
};
use seccompiler::BpfProgram;

use super::filter;
use crate::sandbox::protocol::{Program, Resources, USER_ID};

/// The descriptor on which our observer inside Pi reports.
const SIDE_CHANNEL: i32 = 3;
const MAX_OPEN_FILES: u64 = 4096;

type Spawned = anyhow::Result<(Pid, Vec<OwnedFd>)>;

/// A thread that carries the tracing filter, which every program inherits from it.
pub struct Spawner {
    programs: mpsc::Sender<Program>,
    spawned: mpsc::Receiver<Spawned>,
}

impl Spawner {
    /// Also returns the descriptor on which traced calls are announced.
    pub fn start(resources: Resources) -> anyhow::Result<(Self, OwnedFd)> {
        let (refusals, notifications) = (filter::refusals()?, filter::notifications()?);
        let (programs, inbox) = mpsc::channel();
        let (outbox, spawned) = mpsc::channel();
        let (announce, listener) = mpsc::channel();
        thread::spawn(move || {
            let _ = announce.send(trace_this_thread(&notifications));
            for program in inbox {
                let _ = outbox.send(spawn(&program, resources, refusals.clone()));
            }
        });
        Ok((Self { programs, spawned }, listener.recv()?.context("cannot install the seccomp filter")?))
    }

    pub fn spawn(&self, program: Program) -> Spawned {
        self.programs.send(program)?;
        self.spawned.recv()?
    }
}

fn trace_this_thread(program: &BpfProgram) -> io::Result<OwnedFd> {
    prctl::set_no_new_privs()?;
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: `program` points at instructions that outlive the call, which returns a new descriptor or -1.
    unsafe {
        let listener = nix::errno::Errno::result(libc::syscall(libc::SYS_seccomp, mode, flags, &program))?;
        Ok(OwnedFd::from_raw_fd(listener as i32))
    }
}

fn spawn(program: &Program, resources: Resources, refusals: BpfProgram) -> Spawned {
    let (name, arguments) = program.argv.split_first().context("no program was named")?;
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(&program.env).current_dir(&program.cwd);
    let mut ours: Vec<OwnedFd> = Vec::new();
    if let Some((ws_col, ws_row)) = program.terminal {
        let pty = openpty(&Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave);
        ours.push(pty.master);
    } else {
        let ((stdin, input), (output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        ours.extend([input.into(), output.into(), errors.into()]);
    }
    let (side, their_side) = io::pipe()?;
    ours.push(side.into());

    let (has_terminal, id_map) = (program.terminal.is_some(), format!("{USER_ID} 0 1"));
    let confine = move || {
        setsid()?;
        // SAFETY: both calls take only integers.
        unsafe {
            if has_terminal {
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0);
            }
            libc::dup2(their_side.as_raw_fd(), SIDE_CHANNEL);
        }
        // The supervisor's capabilities do not reach into this namespace, and its own are lost at exec.
        unshare(CloneFlags::CLONE_NEWUSER)?;
        write_proc(c"/proc/self/uid_map", &id_map)?;
        write_proc(c"/proc/self/gid_map", &id_map)?;
        // If the machine runs short of memory, the kernel kills this first.
        write_proc(c"/proc/self/oom_score_adj", "1000")?;
        // The monitor enforces and reports lower limits. These bound a program between two of its samples.
        for (resource, limit) in [
            (Resource::RLIMIT_NPROC, resources.tasks + resources.tasks / 4),
            (Resource::RLIMIT_DATA, resources.memory_bytes * 2),
            (Resource::RLIMIT_NOFILE, MAX_OPEN_FILES),
            (Resource::RLIMIT_CORE, 0),
        ] {
            let limit = limit.min(getrlimit(resource)?.1);
            setrlimit(resource, limit, limit)?;
        }
        seccompiler::apply_filter(&refusals).map_err(|_| io::Error::last_os_error())
    };
    // SAFETY: `confine` makes system calls only. It neither allocates nor locks.
    let child = unsafe { command.pre_exec(confine) }.spawn()?;
    Ok((Pid::from_raw(child.id() as i32), ours))
}

fn write_proc(path: &CStr, text: &str) -> nix::Result<usize> {
    write(open(path, OFlag::O_WRONLY | OFlag::O_CLOEXEC, Mode::empty())?, text.as_bytes())
}
