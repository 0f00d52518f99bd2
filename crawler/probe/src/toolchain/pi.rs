//! Releases of Pi.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use piprobe_npm::PI_PACKAGE;
use piprobe_shared::PackageSpec;
use semver::Version;

use super::{
    Toolchain,
    disk::{self, get_or_create},
    installer::{self, Installer},
    proxy::Proxy,
};
use crate::{ProbeError, Progress, packument::parse_manifest};

/// How long the answer to "which Pi is the newest?" is cached.
const NEWEST_PI_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone)]
pub struct Pi {
    pub version: Version,
    pub folder: PathBuf,
    /// Its program, as a sandbox sees it.
    pub program: PathBuf,
    /// The release of jiti that it compiles extensions with.
    pub transpiler: Option<Version>,
}

impl Pi {
    /// Where sandboxes see it. Node's compile cache is keyed by path, so this cannot vary.
    pub const INSIDE: &str = "/opt/pi";
}

fn spec(wanted: Option<String>) -> PackageSpec {
    PackageSpec { name: PI_PACKAGE.parse().expect("a valid name"), wanted }
}

impl Toolchain {
    pub async fn newest_pi(&self) -> Result<Version, ProbeError> {
        let cache_file = self.cache_dir.join("newest-pi");
        let cached = fs::read_to_string(&cache_file).ok().and_then(|text| text.parse().ok());
        let age = cache_file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        match (cached, age) {
            (Some(version), Some(age)) if age < NEWEST_PI_LIFETIME => Ok(version),
            (cached, _) => match self.find_tool(&spec(None)).await {
                Ok((_, release)) => {
                    fs::create_dir_all(&self.cache_dir)
                        .and_then(|()| fs::write(&cache_file, &release.version))
                        .with_context(|| format!("cannot write {}", cache_file.display()))?;
                    Ok(release.version.parse().context("Pi's version is not semver")?)
                }
                // Local sources can be probed offline.
                Err(error) => cached.ok_or(error),
            },
        }
    }

    pub async fn pi(&self, version: &Version, progress: &Progress) -> Result<Pi, ProbeError> {
        disk::create_sandbox_folder(&self.packages_folder())?;
        let folder = get_or_create(self.packages_folder().join(format!("pi-{version}")), |folder| async move {
            progress.fetching(&format!("Pi {version}"));
            let (client, _) = self.find_tool(&spec(Some(version.to_string()))).await?;
            let versions = BTreeMap::from([(PI_PACKAGE.to_owned(), version.to_string())]);
            let proxy = Arc::new(Proxy::new(client, true));
            let outcome = installer::run(Installer::Pnpm, self, &folder, &versions, &proxy, progress).await?;
            Ok(outcome.map_err(|log| anyhow!("cannot install Pi {version}: {log}"))?)
        });
        let folder = folder.await?;
        let package = Path::new("node_modules").join(PI_PACKAGE);
        let manifest = parse_manifest(&fs::read(folder.join(&package).join("package.json"))?)?;
        let program = manifest["bin"]["pi"].as_str().context("Pi's package has no program")?;
        let jiti = fs::read(folder.join("node_modules/jiti/package.json")).ok();
        let transpiler = jiti.and_then(|bytes| parse_manifest(&bytes).ok()?["version"].as_str()?.parse().ok());
        let program = Path::new(Pi::INSIDE).join(package).join(program);
        Ok(Pi { version: version.clone(), program, folder, transpiler })
    }
}
