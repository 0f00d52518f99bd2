//! Running a test in namespaces of its own, where its temporary folder is a small disk that it may fill, and where
//! every process is one that it started.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::PI_VERSIONS;

/// Set inside the namespaces, to a folder for logs that is not on the small disk.
const LOGS_VARIABLE: &str = "FAULT_LOGS";
const SHARED_CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
/// The shell stays as process 1, to reap orphans. bubblewrap refuses to start with an ordinary user's capabilities.
const SCRIPT: &str =
    r#"mount -t tmpfs -o size=600m tmpfs "$TMPDIR" && setpriv --ambient-caps=-all --inh-caps=-all "$@"; exit"#;

/// Runs `body`, by starting the test called `name` again inside the namespaces.
pub fn run(name: &str, body: impl Future<Output = ()>) {
    if env::var_os(LOGS_VARIABLE).is_some() {
        borrow_toolchain(Path::new(SHARED_CACHE), &cache_dir());
        return tokio::runtime::Runtime::new().unwrap().block_on(body);
    }
    let mut setup = Command::new(env!("CARGO_BIN_EXE_piprobe"));
    setup.args(["setup", "--cache-dir", SHARED_CACHE, "--pi-versions", &PI_VERSIONS.join(",")]);
    let output = setup.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let (disk, logs) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults").join(name));
    let _ = fs::remove_dir_all(&logs);
    fs::create_dir_all(&logs).unwrap();
    let mut unshare = Command::new("unshare");
    if !nix::unistd::geteuid().is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    unshare.args(["--mount", "--pid", "--mount-proc", "--kill-child", "sh", "-c", SCRIPT, "sh"]);
    unshare.arg(env::current_exe().unwrap()).args(["--exact", name, "--nocapture"]);
    let output = unshare.env("TMPDIR", disk.path()).env(LOGS_VARIABLE, &logs).output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    println!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"), "the processes' logs are in {}", logs.display());
}

pub fn logs_dir() -> PathBuf {
    env::var_os(LOGS_VARIABLE).unwrap().into()
}

pub fn cache_dir() -> PathBuf {
    env::temp_dir().join("cache")
}

pub fn installs_dir() -> PathBuf {
    cache_dir().join("packages/installs")
}

/// Links Node, pnpm and Pi from the shared cache. All that probes write stays on the small disk.
fn borrow_toolchain(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        match entry.file_name().to_str().unwrap() {
            "packages" => borrow_toolchain(&entry.path(), &to.join("packages")),
            name if ["node-", "pnpm-", "pi-"].iter().any(|tool| name.starts_with(tool)) => {
                std::os::unix::fs::symlink(entry.path(), to.join(name)).unwrap();
            }
            _ => {}
        }
    }
}

/// The command lines of the processes here, but for the shell, the test and PostgreSQL.
pub fn other_processes() -> Vec<String> {
    let ours = [1, std::process::id()];
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let commands =
        pids.filter(|pid| !ours.contains(pid)).filter_map(|pid| fs::read(format!("/proc/{pid}/cmdline")).ok());
    let commands = commands.map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "));
    commands.filter(|command| !command.is_empty() && !command.contains("postgres")).collect()
}
