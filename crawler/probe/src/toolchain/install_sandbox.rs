//! A sandbox for work on a package that does not involve Pi: packing it and installing it.

use std::{path::PathBuf, time::Duration};

use super::{Node, Toolchain};
use crate::{
    ProbeError, Progress,
    sandbox::{
        Mount, Output, Sandbox, SandboxConfig,
        protocol::{Program, Resources},
    },
};

const RESOURCES: Resources = Resources { memory_bytes: 4 << 30, tasks: 512, disk_bytes: 3 << 30, files: 300_000 };

impl Toolchain {
    /// `binds` are read-only host folders that appear inside writable ones.
    pub async fn install_sandbox(
        &self,
        mut mounts: Vec<Mount>,
        binds: Vec<(PathBuf, PathBuf)>,
        progress: &Progress,
    ) -> Result<Sandbox, ProbeError> {
        mounts.push(self.node(progress).await?.mount());
        let config = SandboxConfig { mounts, binds, ..SandboxConfig::new("localhost", "build", RESOURCES) };
        Ok(Sandbox::start(config).await?.0)
    }
}

impl Sandbox {
    /// Runs a command in an install sandbox, with Node on its path.
    pub(crate) async fn run_with_node(&self, argv: &[&str], cwd: &str, timeout: Duration) -> anyhow::Result<Output> {
        let path = format!("{}/bin:/usr/bin:/bin", Node::INSIDE);
        let env = [("PATH", path.as_str()), ("HOME", "/home"), ("npm_config_update_notifier", "false")];
        let program = Program {
            argv: argv.iter().map(|argument| argument.to_string()).collect(),
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            cwd: cwd.into(),
            terminal: None,
        };
        self.run(program, timeout).await
    }
}
