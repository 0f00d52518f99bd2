//! The real binary, on a database of its own and the stand-in for npm.

use std::{
    fs::File,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use piprobe_npm_standin::{Package, Standin};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use tokio::process::{Child, Command};

use super::{database::Database, eventually, reports::PI};

pub struct App {
    pub npm: Standin,
    pub database: Database,
    /// The data directory.
    pub dir: TempDir,
    pub binary: PathBuf,
}

impl App {
    pub fn new(database: Database) -> Self {
        piprobe_npm::install_tls_provider();
        Self {
            npm: Standin::start(),
            database,
            dir: TempDir::new().unwrap(),
            binary: env!("CARGO_BIN_EXE_piprobe").into(),
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).envs(self.npm.env()).stdin(Stdio::null()).kill_on_drop(true);
        command.env("PIPROBE_CACHE_DIR", PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("PIPROBE_DATA_DIR", self.dir.path()).env("PIPROBE_DATABASE_URL", self.database.url());
        command.envs([
            ("PIPROBE_PI_VERSIONS", PI),
            ("PIPROBE_STARTER", "off"),
            ("PIPROBE_LISTEN", "127.0.0.1:0"),
            ("PIPROBE_WORKERS", "1"),
            ("PIPROBE_RECHECK_SCHEDULE", "* * * * * *"),
            ("PIPROBE_LOG_FORMAT", "json"),
        ]);
        command
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub async fn run(&self, args: &[&str]) -> String {
        let (code, stdout, stderr) = finish(&mut self.command(args)).await;
        assert_eq!(code, 0, "{args:?}: {stderr}");
        stdout
    }

    pub async fn serve(&self, env: &[(&str, &str)]) -> Server {
        let process = Process::start(self.command(&["serve"]).envs(env.iter().copied()));
        let line = process.wait_for_log("Serving the catalog at").await;
        let url = line["message"].as_str().unwrap().rsplit(' ').next().unwrap().trim_end_matches('/').to_owned();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Server { process, url, http }
    }
}

/// The exit code, standard output and standard error.
pub async fn finish(command: &mut Command) -> (i32, String, String) {
    let output = command.output().await.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// A package whose extension is this code.
pub fn extension(name: &str, version: &str, body: &str) -> Package {
    Package::new(name, version).file("index.ts", format!("export default function (pi) {{ {body} }}"))
}

/// The cheapest package that is `ready`.
pub fn skill(name: &str, version: &str) -> Package {
    let text = "---\nname: greet\ndescription: Greets people by name.\n---\nSay hello.\n";
    Package::new(name, version).set("pi", serde_json::json!({"skills": ["skills"]})).file("skills/greet/SKILL.md", text)
}

/// Killed when dropped. A failing test shows its log.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self { child: command.stderr(File::create(log.path()).unwrap()).spawn().unwrap(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub async fn wait_for_log(&self, words: &str) -> Value {
        let find = |log: String| {
            assert!(!log.lines().any(|line| line.starts_with("error:")), "the process failed");
            log.lines().filter(|line| line.contains(words)).find_map(|line| serde_json::from_str(line).ok())
        };
        eventually(words, async || find(self.log())).await
    }

    pub async fn end(&mut self, signal: Signal) -> ExitStatus {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
        self.child.wait().await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

pub struct Server {
    pub process: Process,
    /// Without a slash at the end.
    pub url: String,
    pub http: reqwest::Client,
}

impl Server {
    /// Takes a path, or a whole address.
    pub fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("{}{}", self.url, path.trim_start_matches(&self.url)))
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        self.request(reqwest::Method::GET, path).send().await.unwrap()
    }

    pub fn post(&self, path: &str) -> reqwest::RequestBuilder {
        self.request(reqwest::Method::POST, path)
    }

    pub async fn text(&self, path: &str) -> String {
        self.get(path).await.text().await.unwrap()
    }

    pub async fn json(&self, path: &str) -> Value {
        self.get(path).await.json().await.unwrap()
    }

    /// Waits for a package's latest version to be this one and to have a verdict.
    pub async fn verdict(&self, name: &str, version: &str) -> String {
        eventually(name, async || {
            let item = self.json(&format!("/api/v1/packages/{name}")).await;
            item["verdict"]
                .as_str()
                .filter(|verdict| *verdict != "pending" && item["version"] == version)
                .map(str::to_owned)
        })
        .await
    }
}
