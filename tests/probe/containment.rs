//! What a package cannot do, whoever runs piprobe.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid},
};
use piprobe_shared::{FindingCode, Severity, Verdict};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::{self, Expect, Lab, Ran, assert_has, is_running};

const ORDINARY_USER: u32 = 65_533;

/// A user with a home, a cache and a copy of piprobe of their own.
struct User {
    home: TempDir,
    id: Option<u32>,
}

impl User {
    /// None stands for whoever runs the tests.
    fn new(id: Option<u32>) -> Self {
        assert!(lab::piprobe().arg("setup").output().unwrap().status.success());
        let home = tempfile::tempdir().unwrap();
        let script = r#"cp "$1" piprobe && mkdir -p cache/packages && cp -a "$0"/node-22 "$0"/pnpm-12 "$0"/compiled cache &&
                        cp -a "$0/packages/pi-$2" cache/packages && echo from-the-host > secret.txt && { [ -z "$3" ] || chown -R "$3:$3" .; }"#;
        let mut copy = Command::new("sh");
        copy.args(["-c", script])
            .arg(lab::cache())
            .args([env!("CARGO_BIN_EXE_piprobe"), lab::PI])
            .args(id.map(|id| id.to_string()));
        assert!(copy.current_dir(&home).status().unwrap().success());
        fs::set_permissions(&home, fs::Permissions::from_mode(0o700)).unwrap();
        Self { home, id }
    }

    fn probe(&self, lab: &Lab) -> Command {
        let mut command = lab::configured(Command::new(self.home.path().join("piprobe")));
        command
            .envs(lab.npm.env())
            .env("HOME", self.home.path())
            .env("PIPROBE_CACHE_DIR", self.home.path().join("cache"));
        command.env("HOST_SECRET", "from-the-host").current_dir(&self.home).args(["probe", "--json"]);
        if let Some(id) = self.id {
            command.uid(id).gid(id);
        }
        command
    }

    fn unfinished_folders(&self) -> usize {
        let installs = fs::read_dir(self.home.path().join("cache/packages/installs")).unwrap();
        installs.flatten().filter(|entry| !entry.path().join("record.json").exists()).count()
    }
}

fn cannot_get_out(user: &User, seconds: &str) {
    let (lab, listener) = (Lab::with(&["escapes"]), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    // The second probe uses the first one's install, store and Pi.
    for _ in 0..2 {
        let mut command = user.probe(&lab);
        command
            .arg(format!("--env=HOST_FILE={}/secret.txt", user.home.path().display()))
            .arg(format!("--env=SLEEP={seconds}"));
        command.arg(format!("--env=HOST_PORT={}", listener.local_addr().unwrap().port())).arg("escapes");
        let [report] = Ran(command.output().unwrap()).reports();
        let seen: Value = serde_json::from_str(report.result_of("report")).unwrap();
        let expected = json!({
            "hostFile": "failed: ENOENT", "hostVariable": "unset", "hostPort": "failed: ECONNREFUSED",
            "pi": "failed: EROFS", "node": "failed: EROFS", "cacheWasAltered": false, "root": "failed: EROFS",
            "supervisor": "failed: EACCES", "namespace": "failed", "user": 1000, "capabilities": 0, "seccomp": true, "wasAltered": false,
        });
        assert_eq!(seen, expected);
        assert!(report.effects.files.iter().any(|file| file.path == "<package>/kit.js"), "{}", report.story());
        report.has(FindingCode::LeavesProcess, Severity::Warning);
        assert!(!is_running(seconds) && listener.accept().is_err());
    }
}

fn cannot_pass_a_limit(user: &User) {
    let fixtures = ["eats-memory", "forks", "fills-disk", "floods-output"];
    let reports: [_; 4] =
        Ran(user.probe(&Lab::with(&fixtures)).arg("--load-only").args(fixtures).output().unwrap()).reports();
    for (report, limit) in reports.iter().zip(["memory", "processes", "disk", "output"]) {
        assert_has(&report.is(Verdict::Caveats).has(FindingCode::ExceedsLimit, Severity::Warning).message, limit);
    }
}

fn leaves_nothing_when_stopped(user: &User, seconds: &str) {
    let source = format!(
        "import {{ execFileSync }} from 'node:child_process'; export default () => execFileSync('sleep', ['{seconds}']);"
    );
    let folder = user.home.path().join("slow");
    let manifest = json!({"name": "slow", "version": "1.0.0", "keywords": ["pi-package"], "scripts": {"prepack": format!("exec sleep {seconds}")}});
    lab::write_files(&folder, &[("package.json", &manifest.to_string()), ("index.ts", &source)]);
    let (lab, wait_until) = (Lab::new(), |done: &dyn Fn() -> bool| {
        assert!((0..6000).any(|_| done() || {
            std::thread::sleep(Duration::from_millis(20));
            false
        }));
    });
    for (signal, source) in
        [(Signal::SIGINT, folder.join("index.ts")), (Signal::SIGINT, folder.clone()), (Signal::SIGKILL, folder.clone())]
    {
        let mut child = user.probe(&lab).arg(source).stderr(Stdio::null()).spawn().unwrap();
        wait_until(&|| is_running(seconds));
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let status = child.wait().unwrap();
        if signal == Signal::SIGINT {
            assert_eq!((status.code(), is_running(seconds), user.unfinished_folders()), (Some(130), false, 0));
        }
        wait_until(&|| !is_running(seconds));
    }
    // What `kill -9` left is swept by the next probe.
    assert_eq!(user.unfinished_folders(), 1);
    user.probe(&lab).arg("no-such-package").output().unwrap();
    assert_eq!(user.unfinished_folders(), 0);
}

/// As when an upgrade replaces the program under a running worker.
fn outlasts_its_own_file(user: &User) {
    let lab = Lab::with(&["quiet"]);
    let child = user.probe(&lab).args(["--load-only", "quiet"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    fs::remove_file(user.home.path().join("piprobe")).unwrap();
    let [report] = Ran(child.unwrap().wait_with_output().unwrap()).reports();
    assert_eq!(report.tool_names(), ["count_lines"]);
}

fn is_contained(id: Option<u32>) {
    let user = User::new(id);
    let seconds = format!("9{}{}", std::process::id(), u8::from(id.is_some()));
    cannot_get_out(&user, &seconds);
    cannot_pass_a_limit(&user);
    leaves_nothing_when_stopped(&user, &seconds);
    outlasts_its_own_file(&user);
}

#[test]
fn a_package_is_contained_for_the_user_who_runs_the_tests() {
    is_contained(None);
}

/// When the tests do not run as root, the test above has shown this already, and this one repeats it.
#[test]
fn a_package_is_contained_for_an_ordinary_user() {
    is_contained(Some(if Uid::effective().is_root() { ORDINARY_USER } else { Uid::effective().as_raw() }));
}

#[test]
fn without_isolation_nothing_is_probed() {
    let (lab, bin) = (Lab::with(&["quiet"]), tempfile::tempdir().unwrap());
    for program in ["node", "npm"] {
        std::os::unix::fs::symlink(which(program), bin.path().join(program)).unwrap();
    }
    Ran(lab.command().env("PATH", bin.path()).arg("quiet").output().unwrap())
        .assert_refused("apt-get install bubblewrap");
    let doctor = Ran(lab::piprobe().envs(lab.npm.env()).env("PATH", bin.path()).arg("doctor").output().unwrap());
    assert_has(doctor.stdout(), "FAIL Sandbox");
    assert_eq!(doctor.code(), 2);
    assert!(lab.npm.requests().iter().all(|request| !request.path.contains("quiet")));
}

fn which(program: &str) -> std::path::PathBuf {
    std::env::var("PATH")
        .unwrap()
        .split(':')
        .map(|folder| Path::new(folder).join(program))
        .find(|path| path.exists())
        .unwrap()
}
