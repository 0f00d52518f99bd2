//! A sandbox for work on a package that does not involve Pi: packing it and installing it.

use std::{path::PathBuf, time::Duration};

use super::{Node, Toolchain};
use crate::{
    ProbeError, Progress,
    sandbox::{
        Mount, Output, Plan, Sandbox,
        protocol::{Program, Resources},
    },
};

const RESOURCES: Resources = Resources { memory_bytes: 4 << 30, tasks: 512, disk_bytes: 3 << 30, files: 300_000 };

pub struct Workshop {
    pub sandbox: Sandbox,
}

impl Toolchain {
    /// `binds` are read-only host folders that appear inside writable ones.
    pub async fn workshop(
        &self,
        mut mounts: Vec<Mount>,
        binds: Vec<(PathBuf, PathBuf)>,
        progress: &Progress,
    ) -> Result<Workshop, ProbeError> {
        mounts.push(self.node(progress).await?.mount());
        let plan = Plan { mounts, binds, ..Plan::new("localhost", "build", RESOURCES) };
        Ok(Workshop { sandbox: Sandbox::start(plan).await?.0 })
    }
}

impl Workshop {
    pub async fn run(&self, argv: &[&str], cwd: &str, timeout: Duration) -> anyhow::Result<Output> {
        let path = format!("{}/bin:/usr/bin:/bin", Node::INSIDE);
        let env = [("PATH", path.as_str()), ("HOME", "/home"), ("npm_config_update_notifier", "false")];
        let program = Program {
            argv: argv.iter().map(|argument| argument.to_string()).collect(),
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            cwd: cwd.into(),
            terminal: None,
        };
        self.sandbox.run(program, timeout).await
    }
}
