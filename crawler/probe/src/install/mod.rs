//! Installing sources into a tree, without running any package's code.

mod tree;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Context;
use futures::future::try_join_all;
use piprobe_judge::observation::Installation;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    ProbeError, Progress, Source,
    packument::{Packument, Release},
    source::{self, tarball::Tarball},
    toolchain::{
        Toolchain,
        installer::{self, Installer},
        installs::{Folder, Record},
        proxy::Proxy,
    },
};

pub struct Installed {
    pub folder: Folder,
    pub record: Record,
}

/// A source whose content is known by its hash.
pub enum Pinned {
    Published(Packument, Box<Release>),
    Packed(Box<Tarball>),
}

impl Pinned {
    pub async fn new(source: &Source, toolchain: &Toolchain, progress: &Progress) -> Result<Self, ProbeError> {
        let bytes = match source {
            Source::Npm(spec) => {
                let (document, release) = Packument::resolve(&toolchain.client, spec).await?;
                return Ok(Self::Published(document, Box::new(release)));
            }
            Source::Git(given) => source::pack_git(given, toolchain, progress).await?,
            Source::Path(path) => source::pack_path(path, true, toolchain, progress).await?,
            Source::InPlace(path) => source::pack_path(path, false, toolchain, progress).await?,
        };
        Ok(Self::Packed(Box::new(Tarball::read(bytes, source.to_string()).await?)))
    }

    /// Pi loads any number of paths that share a name, and one tree holds each name once, so the later ones get a number.
    async fn rename_duplicates(pinned: &[Self]) -> Result<Vec<Option<Self>>, ProbeError> {
        let mut taken: BTreeSet<String> = (pinned.iter())
            .filter_map(|source| match source {
                Self::Published(_, release) => Some(release.name.to_string()),
                Self::Packed(_) => None,
            })
            .collect();
        let mut renamed = Vec::new();
        for source in pinned {
            renamed.push(match source {
                Self::Packed(tarball) if !taken.insert(tarball.name.to_string()) => {
                    let mut names = (2..).map(|number| format!("{}-{number}", tarball.name));
                    let name = names.find(|name| taken.insert(name.clone())).context("the numbers never end")?;
                    let bytes = source::loose::rename(tarball, &name)?;
                    Some(Self::Packed(Box::new(Tarball::read(bytes, tarball.shipped.id.source.clone()).await?)))
                }
                _ => None,
            });
        }
        Ok(renamed)
    }

    /// Equal for two sources only if they would give the same report.
    pub fn identity(&self) -> String {
        match self {
            Self::Published(_, release) => format!("{} {} {}", release.name, release.tarball, release.integrity),
            Self::Packed(tarball) => format!("{:?}", tarball.shipped.id),
        }
    }

    async fn fetch(&self, toolchain: &Toolchain) -> Result<(Packument, Tarball), ProbeError> {
        match self {
            Self::Published(document, release) => {
                let bytes = release.download(&toolchain.client).await?;
                let mut tarball = Tarball::read(bytes, format!("npm:{}@{}", release.name, release.version)).await?;
                // A manifest can claim any name and version, so those of the registry are used.
                tarball.name = release.name.clone();
                (tarball.shipped.id.name, tarball.shipped.id.version) =
                    (release.name.to_string(), release.version.clone());
                Ok((document.clone(), tarball))
            }
            Self::Packed(tarball) => {
                let (id, mut manifest) = (&tarball.shipped.id, tarball.manifest.clone());
                manifest["dist"] = json!({"integrity": id.integrity});
                manifest["version"] = json!(id.version);
                let document =
                    json!({"name": id.name, "dist-tags": {"latest": id.version}, "versions": {&id.version: manifest}});
                Ok((serde_json::from_value(document).context("a manifest is an object")?, (**tarball).clone()))
            }
        }
    }
}

/// Which earlier installs may be reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Any,
    /// Only one that npm made.
    Npm,
    /// None: resolve the dependencies again.
    Never,
}

/// Installs the packages together. A package that npm refuses is a result, in the record's `failure`.
pub async fn install(
    pinned: &[Pinned],
    reuse: Reuse,
    toolchain: &Toolchain,
    progress: &Progress,
) -> Result<Installed, ProbeError> {
    let identities: Vec<_> = pinned.iter().map(Pinned::identity).collect();
    let key = hex::encode(&Sha256::digest(format!("{} {identities:?}", env!("CARGO_PKG_VERSION")))[..12]);
    if reuse != Reuse::Never
        && let Some((folder, record)) = Folder::find(&toolchain.installs_folder(), &key)
        && (record.by_npm || reuse == Reuse::Any)
    {
        return Ok(Installed { folder, record });
    }

    progress.stage("Installing");
    let renamed = Pinned::rename_duplicates(pinned).await?;
    let distinct = pinned.iter().zip(&renamed).map(|(source, renamed)| renamed.as_ref().unwrap_or(source));
    let fetched = try_join_all(distinct.map(|source| source.fetch(toolchain))).await?;
    let packages: Vec<_> = fetched.iter().map(|(_, tarball)| tarball.shipped.clone()).collect();
    let mut versions = BTreeMap::new();
    for package in packages.iter().filter(|package| package.other_platform.is_none()) {
        if versions.insert(package.id.name.clone(), package.id.version.clone()).is_some() {
            return Err(ProbeError::BadPackage(format!("two of the sources are both named {}", package.id.name)));
        }
    }
    let mut installation = Installation::default();
    let mut installer = if reuse == Reuse::Npm { Installer::Npm } else { Installer::Pnpm };
    let folder = loop {
        let folder = Folder::create(&toolchain.installs_folder(), &key).await?;
        let proxy = Arc::new(Proxy::new(toolchain.client.clone(), installer == Installer::Pnpm));
        for (document, tarball) in &fetched {
            proxy.preload(&tarball.name, &tarball.shipped.id.version, document.clone(), tarball.bytes.clone());
        }
        let outcome = installer::run(installer, toolchain, folder.path(), &versions, &proxy, progress).await?;
        installation.remote_dependencies.extend(proxy.log().remote_dependencies);
        installation.failure = outcome.err();
        match &installation.failure {
            Some(reason) if installer == Installer::Pnpm => tracing::debug!("pnpm failed, so npm decides: {reason}"),
            _ => break folder,
        }
        installer = Installer::Npm;
    };

    let (path, names) = (folder.path().to_owned(), versions.into_keys().collect::<Vec<_>>());
    let summarize = move || tree::summarize(&path, &names.iter().map(String::as_str).collect::<Vec<_>>());
    installation.tree = tokio::task::spawn_blocking(summarize).await.context("the survey was stopped")?;
    let record = Record { packages, installation, by_npm: installer == Installer::Npm };
    if record.installation.failure.is_none() {
        folder.keep(&record)?;
    }
    Ok(Installed { folder, record })
}
