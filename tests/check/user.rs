//! Someone at a shell, with a project, an agent directory and a registry of their own.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use piprobe_npm_standin::{Package, Standin};
use piprobe_shared::stack::{StackCode, StackFinding, StackReport};
use tempfile::TempDir;

pub const PI: &str = "1.11.0";

pub struct User {
    /// `None` for the registry in npm's configuration.
    npm: Option<Standin>,
    home: TempDir,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl User {
    pub fn new() -> Self {
        Self { npm: Some(Standin::start()), ..Self::on_npm() }
    }

    pub fn on_npm() -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("project")).unwrap();
        Self { npm: None, home }
    }

    pub fn npm(&self) -> &Standin {
        self.npm.as_ref().unwrap()
    }

    /// Publishes a package whose extension runs `body`.
    pub fn publish(&self, name: &str, version: &str, body: &str) {
        self.npm().publish(Package::new(name, version).file("index.ts", extension(body)));
    }

    /// A path under the project. The agent directory is `../agent`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("project").join(path)
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_piprobe"));
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command.env("PIPROBE_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("PI_CODING_AGENT_DIR", self.path("../agent")).env("PIPROBE_PI_VERSIONS", PI);
        command.envs(self.npm.iter().flat_map(Standin::env).map(|(name, value)| (name, OsStr::new(value))));
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// A real run of `check`, which must end with `code`.
    pub fn check(&self, arguments: &str, code: i32) -> StackReport {
        let pi = if arguments.contains("--pi ") { String::new() } else { format!("--pi {PI}") };
        self.run(&format!("check --json --no-cache {pi} {arguments}")).expect(code).stack()
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stderr, piprobe_shared::text::clip(&self.stdout, 3000));
        self
    }

    pub fn stack(&self) -> StackReport {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn extension(body: &str) -> String {
    format!("export default function (pi) {{\n{body}\n}}\n")
}

/// Code that registers a tool which answers.
pub fn tool(name: &str) -> String {
    format!(
        "pi.registerTool({{ name: '{name}', label: '{name}', description: 'Gives a number.', parameters: {{ type: 'object', properties: {{}} }},
          execute: async () => ({{ content: [{{ type: 'text', text: String(Math.random()) }}] }}) }});"
    )
}

pub fn tools(stack: &StackReport) -> Vec<&str> {
    let mut names: Vec<_> = stack.tools.iter().map(|owned| owned.tool.name.as_str()).collect();
    names.sort_unstable();
    names
}

pub fn findings(stack: &StackReport, code: StackCode) -> Vec<&StackFinding> {
    stack.findings.iter().filter(|finding| finding.code == code).collect()
}
