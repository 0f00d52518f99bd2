//! For each package: a fresh home, `npm install` with an empty cache, and one `pi -p` run in a plain sandbox.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Command,
    sync::Mutex,
    time::{Duration, Instant},
};

use nix::unistd::Uid;
use piprobe_shared::PackageSpec;
use serde_json::json;

use super::{PI, TWELVE, WORKERS};

const NOBODY: u32 = 65_534;
/// The scripted model, which has to be inside a sandbox that has no network.
const MODEL: &str = r#"require("http").createServer((request, response) => request.resume().on("end", () => {
  response.end('data: {"choices":[{"index":0,"delta":{"content":"Done."},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n');
})).listen(8000)"#;
const SANDBOX: &str = "--unshare-all --as-pid-1 --new-session --die-with-parent --cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp --ro-bind /usr /usr \
                       --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --chdir /home";

pub fn run(work: &Path, cache: &Path, registry: &str) -> Duration {
    let (homes, queue, started) =
        (tempfile::tempdir_in(work).unwrap(), Mutex::new(TWELVE.iter().enumerate()), Instant::now());
    fs::set_permissions(&homes, fs::Permissions::from_mode(0o755)).unwrap();
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                std::iter::from_fn(next)
                    .for_each(|(index, spec)| check(spec, &homes.path().join(index.to_string()), cache, registry))
            });
        }
    });
    started.elapsed()
}

fn check(spec: &str, home: &Path, cache: &Path, registry: &str) {
    let node = cache.join("node-22/prefix");
    let provider = json!({"baseUrl": "http://127.0.0.1:8000/v1", "api": "openai-completions", "apiKey": "local", "models": [{"id": "scripted"}]});
    fs::create_dir_all(home.join(".pi/agent")).unwrap();
    fs::write(home.join(".pi/agent/models.json"), json!({"providers": {"local": provider}}).to_string()).unwrap();
    let is_root = Uid::effective().is_root();
    for folder in ["", ".pi", ".pi/agent"].iter().filter(|_| is_root) {
        std::os::unix::fs::chown(home.join(folder), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let finish = |command: &mut Command| {
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.current_dir(home).output().unwrap();
        assert!(output.status.success(), "{spec}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    };

    let mut npm = Command::new(node.join("bin/npm"));
    npm.env_clear().env("HOME", home).env("PATH", format!("{}/bin:/usr/bin", node.display()));
    finish(npm.args([
        "install",
        "--prefix=.",
        "--ignore-scripts",
        "--legacy-peer-deps",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--registry",
        registry,
        spec,
    ]));

    let name = spec.parse::<PackageSpec>().unwrap().name;
    let script = format!(
        "node -e \"$0\" & pi -p --mode json --no-session --model local/scripted -e /home/node_modules/{name} Hello </dev/null"
    );
    let mut bwrap = Command::new("/usr/bin/bwrap");
    bwrap.env_clear().env("HOME", "/home").env("PATH", "/node/bin:/pi/node_modules/.bin:/usr/bin");
    bwrap
        .arg("--bind")
        .arg(home)
        .args(["/home", "--ro-bind"])
        .arg(&node)
        .args(["/node", "--ro-bind"])
        .arg(cache.join(format!("packages/pi-{PI}")))
        .arg("/pi");
    assert!(
        finish(bwrap.args(SANDBOX.split_whitespace()).args(["sh", "-c", &script, MODEL])).contains("Done."),
        "{spec}"
    );
}
