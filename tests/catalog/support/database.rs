//! An empty database for one test. For PostgreSQL that is a server of its own, on loopback.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use piprobe_store::Store;
use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Database {
    pub dir: TempDir,
    /// PostgreSQL's.
    port: Option<u16>,
}

impl Database {
    pub fn sqlite() -> Self {
        Self { dir: TempDir::new().unwrap(), port: None }
    }

    /// The catalog's role is `catalog`, which owns the database and is no superuser. `prober` has no rights yet.
    pub fn postgres() -> Self {
        let database = Self { dir: TempDir::new().unwrap(), port: Some(super::free_port()) };
        if nix::unistd::geteuid().is_root() {
            std::os::unix::fs::chown(database.dir.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        database.run("initdb", &["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]);
        database.start();
        let setup = ["CREATE ROLE catalog LOGIN", "CREATE ROLE prober LOGIN", "CREATE DATABASE catalog OWNER catalog"];
        let url = format!("postgres://postgres@127.0.0.1:{}", database.port.unwrap());
        database.run("psql", &[url.as_str(), "-c", setup[0], "-c", setup[1], "-c", setup[2]]);
        database
    }

    pub fn is_postgres(&self) -> bool {
        self.port.is_some()
    }

    pub fn url(&self) -> String {
        self.url_as("catalog")
    }

    pub fn url_as(&self, role: &str) -> String {
        match self.port {
            Some(port) => format!("postgres://{role}@127.0.0.1:{port}/catalog"),
            None => format!("sqlite:{}", self.dir.path().join("catalog.db").display()),
        }
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.url()).await.unwrap()
    }

    pub fn start(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=16MB", self.port.unwrap());
        self.run("pg_ctl", &["start", "--wait", "--timeout=300", "--log=log", "-o", &options]);
    }

    /// Stops the server without a checkpoint, as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(find_program(program));
        command.args(args).env("PGDATA", "cluster").current_dir(self.dir.path());
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, args: &[&str]) {
        let output = self.command(program, args).output().expect("PostgreSQL is missing; scripts/test installs it");
        let log = std::fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
        assert!(output.status.success(), "{program}: {}{log}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.is_postgres() {
            let _ = self.command("pg_ctl", &["stop", "--mode=immediate"]).output();
        }
    }
}

/// Debian keeps the server's programs off the path.
fn find_program(name: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}
