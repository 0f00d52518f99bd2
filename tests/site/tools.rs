//! Test-only programs from npm and PyPI, installed into the build folder on first use.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

const AXE: &str = "axe-core@4.14.1";
const SCHEMATHESIS: &str = "schemathesis==4.32.5";

/// A folder that `install` has filled, once, whichever test gets there first.
fn installed(package: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(package.replace(['@', '='], "-"));
    fs::create_dir_all(&folder).unwrap();
    let turn = File::create(folder.join("lock")).unwrap();
    turn.lock().unwrap();
    if !folder.join("done").exists() {
        install(&folder);
        fs::write(folder.join("done"), "").unwrap();
    }
    folder
}

pub fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} cannot be run: {error}"));
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{out}{err}");
}

pub fn axe_source() -> String {
    let folder = installed(AXE, |folder| {
        run(Command::new("npm")
            .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", AXE, "--prefix"])
            .arg(folder));
    });
    fs::read_to_string(folder.join("node_modules/axe-core/axe.min.js")).unwrap()
}

pub fn schemathesis() -> Command {
    let folder = installed(SCHEMATHESIS, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet", SCHEMATHESIS]));
    });
    Command::new(folder.join("bin/schemathesis"))
}
