//! pnpm, as the single program that its makers publish on npm.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use anyhow::Context;

use super::{Node, Toolchain, get_or_create};
use crate::{ProbeError, Progress};

const MAJOR: u32 = 12;

impl Toolchain {
    pub async fn pnpm(&self, progress: &Progress) -> Result<PathBuf, ProbeError> {
        let folder = get_or_create(self.cache_dir.join(format!("pnpm-{MAJOR}")), |folder| async move {
            progress.fetching(&format!("pnpm {MAJOR}"));
            let spec = format!("@pnpm/exe.linux-{}@{MAJOR}", Node::arch()).parse().context("a valid name")?;
            let (client, release) = self.find_tool(&spec).await?;
            let tarball = release.download(&client).await?;
            tar::Archive::new(flate2::read::GzDecoder::new(&tarball[..])).unpack(&folder)?;
            Ok(std::fs::set_permissions(folder.join("package/pnpm"), std::fs::Permissions::from_mode(0o755))?)
        });
        Ok(folder.await?.join("package/pnpm"))
    }
}
