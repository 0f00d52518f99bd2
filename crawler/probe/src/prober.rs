//! The crate's entry point: preparing a probe, and collecting its observations.

use std::{path::PathBuf, sync::Arc, time::Instant};

use futures::future::try_join_all;
use piprobe_judge::observation::{self, Activity, Canary, Observations, Purpose, Run, Secret};
use piprobe_npm::{Client, Registries};
use piprobe_shared::{
    PackageSpec,
    report::{Dependency, Depth, Network},
};
use semver::Version;
use tokio::sync::OnceCell;

use crate::{
    Limits, LiveModel, ProbeError, ProbeRequest, Progress, Source, UserConfiguration,
    gateway::Authority,
    install::{self, Pinned, Reuse},
    packument::Packument,
    permits::Permits,
    probe_sandbox::{CompileCache, Runtime},
    scenario::{
        self, Inputs,
        control::{self, Controls},
    },
    toolchain::{
        self, Toolchain,
        installs::{self, Record},
    },
    world::Identity,
};

pub struct ProberSettings {
    pub cache_dir: PathBuf,
    pub registries: Registries,
    pub network: Network,
    pub limits: Limits,
    /// How many probes may keep Pi busy at once. Others install, or wait for their Pi, meanwhile.
    pub workers: usize,
    pub live_model: Option<LiveModel>,
}

/// Cheap to clone. Dropping a probe's future kills its sandbox and removes its temporary folders.
#[derive(Clone)]
pub struct Prober(Arc<Shared>);

struct Shared {
    toolchain: Toolchain,
    network: Network,
    limits: Limits,
    live_model: Option<LiveModel>,
    identity: Identity,
    authority: OnceCell<Arc<Authority>>,
    controls: Controls,
    permits: Permits,
    swept: OnceCell<()>,
}

/// A release that a spec stands for now.
#[derive(Debug, Clone)]
pub struct Resolved {
    pub version: String,
    pub integrity: String,
    pub deprecated: Option<String>,
}

impl Prober {
    pub fn new(settings: ProberSettings) -> Self {
        let ProberSettings { cache_dir, registries, network, limits, workers, live_model } = settings;
        let cache_dir = std::path::absolute(&cache_dir).unwrap_or(cache_dir);
        Self(Arc::new(Shared {
            identity: Identity::draw(&cache_dir),
            toolchain: Toolchain { cache_dir, client: Client::new(registries) },
            network,
            limits,
            live_model,
            authority: OnceCell::new(),
            controls: Controls::default(),
            permits: Permits::new(workers.max(1)),
            swept: OnceCell::new(),
        }))
    }

    pub fn registries(&self) -> &Registries {
        &self.0.toolchain.client.registries
    }

    fn toolchain(&self) -> &Toolchain {
        &self.0.toolchain
    }

    /// Starts a real sandbox and runs a program in it. This fetches nothing.
    pub async fn check_sandbox(&self) -> Result<(), ProbeError> {
        crate::sandbox::check().await
    }

    /// Runs Pi with no package, whether or not that was done lately.
    pub async fn check_control(&self, pi_version: &Version, progress: &Progress) -> Result<(), ProbeError> {
        let runtime = self.runtime(pi_version, progress).await?;
        self.0
            .controls
            .get(&runtime, Purpose::Ordinary, Depth::Full, &UserConfiguration::default(), true)
            .await
            .map(drop)
    }

    /// Fetches Node and the installer, if the cache lacks them. Returns Node's version.
    pub async fn tools(&self, progress: &Progress) -> Result<String, ProbeError> {
        let (node, _) = tokio::try_join!(self.toolchain().node(progress), self.toolchain().pnpm(progress))?;
        Ok(node.version)
    }

    /// The newest release of Pi, as of an hour ago at most, or as last known when the registry is down.
    pub async fn newest_pi(&self) -> Result<Version, ProbeError> {
        self.toolchain().newest_pi().await
    }

    pub async fn resolve(&self, spec: &PackageSpec) -> Result<Resolved, ProbeError> {
        let (document, release) = Packument::resolve(&self.toolchain().client, spec).await?;
        let deprecated = match &document.versions[&release.version]["deprecated"] {
            serde_json::Value::Bool(true) => Some("Deprecated.".to_owned()),
            message => message.as_str().filter(|message| !message.is_empty()).map(str::to_owned),
        };
        Ok(Resolved { version: release.version, integrity: release.integrity, deprecated })
    }

    /// A mark of a source's content, which changes when what would be probed does.
    pub async fn fingerprint(&self, source: &Source, progress: &Progress) -> Result<String, ProbeError> {
        Ok(Pinned::new(source, self.toolchain(), progress).await?.identity())
    }

    /// Installs a package afresh, and lists its dependencies. The next probe of it uses this install.
    pub async fn resolve_tree(&self, spec: &PackageSpec) -> Result<Vec<Dependency>, ProbeError> {
        let (toolchain, progress) = (self.toolchain(), &Progress::logged());
        let pinned = Pinned::new(&Source::Npm(spec.clone()), toolchain, progress).await?;
        Ok(install::install(&[pinned], Reuse::Never, toolchain, progress).await?.record.installation.tree.dependencies)
    }

    /// Drops old installs, and empties the package store when it holds more than `max_bytes`.
    pub async fn trim_cache(&self, max_bytes: u64) -> anyhow::Result<()> {
        self.toolchain().trim(max_bytes).await
    }

    pub async fn probe(&self, request: &ProbeRequest, progress: &Progress) -> Result<Observations, ProbeError> {
        let (started, probed_at, toolchain) = (Instant::now(), chrono::Utc::now(), self.toolchain());
        let prepare = async {
            // Without isolation nothing is fetched, and the message is about that.
            let sweep = async || {
                self.check_sandbox().await?;
                Ok::<_, ProbeError>(installs::remove_stale(&toolchain.installs_folder(), false).await?)
            };
            self.0.swept.get_or_try_init(sweep).await?;
            let pinned =
                try_join_all(request.packages.iter().map(|(source, _)| Pinned::new(source, toolchain, progress)))
                    .await?;
            let ready = async {
                let runtime = self.runtime(&request.pi_version, progress).await?;
                self.0.controls.get(&runtime, Purpose::Ordinary, request.depth, &request.user, false).await?;
                Ok(runtime)
            };
            let (installed, runtime) =
                tokio::try_join!(install::install(&pinned, Reuse::Any, toolchain, progress), ready)?;
            Ok::<_, ProbeError>((pinned, installed, runtime))
        };
        let (pinned, installed, runtime) = prepare.await?;

        let queued = Instant::now();
        progress.stage("Waiting for a worker");
        let permit = self.0.permits.wait().await?;
        let waited = queued.elapsed();
        let (controls, live_model) = (&self.0.controls, self.0.live_model.as_ref());
        let inputs = Inputs { toolchain, controls, live_model, runtime: &runtime, request, pinned: &pinned, progress };
        let Record { packages, installation, .. } = installed.record.clone();
        let filtered = packages.iter().zip(&request.packages).filter(|(_, (_, filter))| filter.is_some());
        let before_runs = Observations {
            format: observation::FORMAT,
            filtered: filtered.map(|(package, _)| package.id.name.clone()).collect(),
            packages,
            pi_version: request.pi_version.to_string(),
            node_version: runtime.node.version.clone(),
            piprobe_version: env!("CARGO_PKG_VERSION").to_owned(),
            probed_at,
            duration_ms: 0,
            depth: request.depth,
            network: self.0.network,
            live_model: live_model.map(|live| live.model.clone()),
            configuration: request.user.summary(),
            installation,
            controls: Vec::new(),
            runs: Vec::new(),
            npm_hosts: Vec::new(),
            earlier_startup_ms: None,
        };
        let mut seen = Box::pin(scenario::play(inputs, installed, permit, before_runs)).await?;
        if seen.runs.iter().flat_map(Run::activities).any(involves_npm_token) {
            seen.npm_hosts = self.npm_hosts().await?;
        }
        seen.duration_ms = (started.elapsed() - waited).as_millis() as u64;
        Ok(seen)
    }

    async fn npm_hosts(&self) -> anyhow::Result<Vec<String>> {
        let own = self.registries().public_registry().await?;
        Ok(own.iter().filter_map(|url| url.host_str()).map(str::to_owned).collect())
    }

    async fn runtime(&self, pi_version: &Version, progress: &Progress) -> Result<Runtime, ProbeError> {
        let (node, pi) = tokio::try_join!(self.toolchain().node(progress), self.toolchain().pi(pi_version, progress))?;
        let generate = async || Authority::generate(&format!("{} root", self.0.identity.hostname)).map(Arc::new);
        let authority = self.0.authority.get_or_try_init(generate).await?.clone();
        let Shared { identity, limits, network, .. } = &*self.0;
        let folder = self.toolchain().compiled_folder().join(format!("pi-{pi_version}-node-{}", node.version));
        let runtime = Runtime {
            node,
            pi,
            identity: identity.clone(),
            authority,
            limits: *limits,
            network: *network,
            compile_cache: CompileCache::Use(folder.clone()),
        };
        let fill = |partial| {
            control::fill_compile_cache(Runtime { compile_cache: CompileCache::Fill(partial), ..runtime.clone() })
        };
        toolchain::get_or_create(folder, fill).await?;
        Ok(runtime)
    }
}

fn involves_npm_token(activity: &Activity) -> bool {
    activity.contacts.iter().any(|contact| contact.carried.contains(&Canary::Secret(Secret::NpmToken)))
        || activity.reads.iter().any(|read| read.secret == Some(Secret::NpmToken) && read.running.is_empty())
}
