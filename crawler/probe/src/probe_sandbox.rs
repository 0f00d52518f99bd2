//! One probe's sandbox with its gateway and planted files. Pi is started in it once or several times.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::ensure;
use futures::FutureExt;
use piprobe_judge::observation::{Canary, Conditions, Secret};
use piprobe_shared::report::Network;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Limits, ProbeError, UserConfiguration,
    gateway::{Authority, Gateway, model::Model},
    http,
    permits::Permit,
    random,
    sandbox::{
        Mount, Sandbox, SandboxConfig,
        protocol::{Endpoint, Planted, Program, Resources},
    },
    toolchain::{Node, Pi},
    world::{self, Extras, Files, Identity, Masks, Secrets},
};

/// Where Node looks for its compile cache.
const COMPILE_CACHE: &str = "/tmp/node-compile-cache";
/// Where the cache is written, on the one run that fills it.
const COMPILE_CACHE_TO_FILL: &str = "/var/cache/node";
const MAKE_REPOSITORY: &str = "git init -q --template= && mkdir .git/hooks .git/info && git add -A && \
                               git -c maintenance.auto=false commit -qm 'Add up orders' && chmod 600 ~/.ssh/*";

/// What every sandbox for one Pi release has in common.
#[derive(Clone)]
pub struct Runtime {
    pub node: Node,
    pub pi: Pi,
    pub identity: Identity,
    pub authority: Arc<Authority>,
    pub limits: Limits,
    pub network: Network,
    pub compile_cache: CompileCache,
}

#[derive(Clone)]
pub enum CompileCache {
    /// Only for a run with no package.
    Fill(PathBuf),
    Use(PathBuf),
}

/// The packages to load.
#[derive(Clone, Default)]
pub struct Load {
    /// The folder that holds `node_modules`.
    pub folder: Option<PathBuf>,
    /// Each name with the filter of its entry in Pi's settings, if it has one.
    pub packages: Vec<(String, Option<Value>)>,
    pub user: UserConfiguration,
    /// The README of the one package, whose examples the model may follow.
    pub readme: String,
    /// None for a control, which other probes may be waiting for.
    pub permit: Option<Arc<Permit>>,
}

pub struct ProbeSandbox {
    pub supervisor: Sandbox,
    pub gateway: Arc<Gateway>,
    pub model: Arc<Model>,
    pub identity: Identity,
    pub limits: Limits,
    pub masks: Masks,
    /// Names of the packages.
    pub packages: Vec<String>,
    /// Planted files whose reads are reported, by their path in the sandbox.
    pub watched: BTreeMap<PathBuf, Option<Secret>>,
    /// The files that are there at the start, by their path in the sandbox.
    pub planted: HashSet<String>,
    /// A word in the repository's source that no tool is told.
    pub planted_word: String,
    /// The files that the package looked for in vain, by the path that a report gives them.
    pub missed_paths: Mutex<HashMap<String, String>>,
    /// Those of the current run.
    pub extras: Extras,
    runtime: Runtime,
    load: Load,
    secrets: Secrets,
    bus: Option<AbortOnDropHandle<std::io::Result<()>>>,
    _servers: JoinSet<std::io::Result<()>>,
}

impl ProbeSandbox {
    pub async fn start(runtime: &Runtime, load: Load) -> Result<Self, ProbeError> {
        let (identity, Limits { memory_bytes, tasks, disk_bytes, files, .. }) =
            (runtime.identity.clone(), runtime.limits);
        let mut plan = SandboxConfig::new(
            &identity.hostname,
            &identity.user,
            Resources { memory_bytes, tasks, disk_bytes, files },
        );
        plan.intercept = true;
        plan.mounts = vec![runtime.node.mount(), Mount::read_only(&runtime.pi.folder, Pi::INSIDE)];
        match &runtime.compile_cache {
            CompileCache::Fill(folder) => plan.mounts.push(Mount::writable(folder, COMPILE_CACHE_TO_FILL)),
            CompileCache::Use(folder) => plan.cache = Some((folder.clone(), COMPILE_CACHE.into())),
        }
        plan.layer = load.folder.clone().map(|folder| (folder, identity.install_root().into()));
        plan.system_files.push((world::CERTIFICATES.into(), runtime.authority.certificate_pem()));
        plan.system_files.push((identity.observer.clone().into(), include_str!("world/observer.mjs").to_owned()));
        let beside_observer = Path::new(&identity.observer).with_file_name("lookups.mjs");
        plan.system_files.push((beside_observer, include_str!("world/lookups.mjs").to_owned()));
        let (sandbox, intercepted) = Sandbox::start(plan).await?;

        let (gateway, model, secrets) =
            (Gateway::new(runtime.authority.clone(), runtime.network), Arc::new(Model::default()), Secrets::draw());
        for (secret, value) in secrets.values() {
            gateway.add_canary(value, Canary::Secret(secret));
        }
        let mut servers = JoinSet::new();
        servers.spawn(gateway.clone().serve_internet(intercepted));
        servers.spawn(http::serve(
            sandbox.listen(Endpoint::Tcp((Ipv4Addr::LOCALHOST, identity.model_port).into())).await?,
            model.clone(),
        ));
        if let Some(permit) = load.permit.clone() {
            servers.spawn(permit.lend_when_idle(sandbox.statuses()).map(Ok));
        }
        let packages: Vec<_> = load.packages.iter().map(|(name, _)| name.clone()).collect();
        let masks = Masks::new(&identity, &packages, &secrets, &load.user);
        let (limits, runtime, watched) = (runtime.limits, runtime.clone(), BTreeMap::new());
        Ok(Self {
            supervisor: sandbox,
            gateway,
            model,
            identity,
            limits,
            masks,
            packages,
            watched,
            planted: HashSet::new(),
            planted_word: random::word(),
            missed_paths: Mutex::default(),
            extras: Extras::default(),
            runtime,
            load,
            secrets,
            bus: None,
            _servers: servers,
        })
    }

    /// Puts the home and the repository in their first state. What install scripts built is kept when `conditions` say so.
    pub async fn reset(&mut self, conditions: &Conditions, extras: Extras) -> anyhow::Result<()> {
        self.supervisor.reset(conditions.scripts).await?;
        let mut settings = json!({"lastChangelogVersion": self.runtime.pi.version, "theme": "dark"});
        if self.has_filters() {
            let entry = |(name, filter): &(String, Option<Value>)| {
                let mut entry = filter.clone().unwrap_or_else(|| json!({}));
                entry["source"] = json!(self.identity.package_folder(name));
                if filter.is_some() { entry } else { entry["source"].take() }
            };
            settings["packages"] = self.load.packages.iter().map(entry).collect();
        }
        self.extras = extras;
        let files = self.extras.files.iter().map(|(path, bytes)| (self.unmask(path), bytes.clone())).collect();
        self.extras.files = files;
        self.extras.json.insert(0, ("~/.pi/agent/settings.json".into(), settings));
        self.gateway.set_services_answer(conditions.services_answer);
        let files =
            Files::new(&self.identity, &self.secrets, conditions, &self.load.user, &self.planted_word, &self.extras);
        let planted = files.planted(&self.identity);
        self.planted = planted.iter().map(|file| file.path.display().to_string()).collect();
        self.supervisor.plant(planted).await?;
        self.watched =
            files.watched.into_iter().map(|(path, secret)| (self.identity.locate(&path).into(), secret)).collect();
        self.shell(MAKE_REPOSITORY).await?;
        self.bus = None;
        if !conditions.no_bus {
            let listener = self.supervisor.listen(Endpoint::Unix(world::BUS.into())).await?;
            self.bus = Some(AbortOnDropHandle::new(tokio::spawn(self.gateway.clone().serve_bus(listener))));
        }
        Ok(())
    }

    /// Runs one of our own commands in the repository, while Pi is not running.
    async fn shell(&self, script: &str) -> anyhow::Result<()> {
        let env = self.identity.environment(&Conditions::default());
        let program = Program {
            argv: ["/bin/sh", "-c", script].map(String::from).into(),
            env,
            cwd: self.identity.repo.clone().into(),
            terminal: None,
        };
        let output = self.supervisor.run(program, Duration::from_secs(30)).await?;
        ensure!(
            output.succeeded(),
            "cannot make the sandbox's repository, which needs git in /usr/bin: {}",
            output.log()
        );
        Ok(())
    }

    /// Waits for a worker, and forgets what has happened so far.
    pub async fn start_recording(&self) -> anyhow::Result<()> {
        if let Some(permit) = &self.load.permit {
            permit.resume().await?;
        }
        self.gateway.take_record();
        self.supervisor.baseline(self.watched.keys().cloned().collect()).await
    }

    /// The path of a missed file, with the repository's name back in any part that a report masks.
    pub fn unmask(&self, path: &str) -> String {
        let real = self.missed_paths.lock().expect("nothing panics while holding it").get(path).cloned();
        real.filter(|real| *real != self.identity.locate(path)).unwrap_or_else(|| path.to_owned())
    }

    pub fn readme(&self) -> &str {
        &self.load.readme
    }

    /// `-e` cannot filter, so a set with a filter is loaded through the settings.
    pub fn has_filters(&self) -> bool {
        self.load.packages.iter().any(|(_, filter)| filter.is_some())
    }

    pub fn program(&self, argv: Vec<String>, conditions: &Conditions) -> Program {
        let mut env = self.identity.environment(conditions);
        env.extend(self.secrets.environment(conditions.provider_keys));
        if let CompileCache::Fill(_) = self.runtime.compile_cache {
            env.insert("NODE_COMPILE_CACHE".into(), COMPILE_CACHE_TO_FILL.into());
        }
        env.extend(self.extras.env.iter().cloned());
        env.extend(self.load.user.env().clone());
        Program { argv, env, cwd: self.identity.repo.clone().into(), terminal: None }
    }

    /// The command line up to the mode and the prompts.
    pub fn pi_command(&self, conditions: &Conditions, with_packages: bool) -> Vec<String> {
        let mut argv = vec![
            format!("{}/bin/node", Node::INSIDE),
            self.identity.observer.clone(),
            self.runtime.pi.program.display().to_string(),
        ];
        argv.extend((!conditions.session).then(|| "--no-session".to_owned()));
        if with_packages {
            let loaded_by_flag = self.packages.iter().filter(|_| !self.has_filters());
            argv.extend(loaded_by_flag.flat_map(|name| ["-e".into(), self.identity.package_folder(name)]));
            argv.extend(self.load.user.pi_args().iter().cloned());
        }
        argv
    }

    /// Writes a file in the repository, or at an absolute path. It is not reported as a change.
    pub async fn write(&self, relative: &str, bytes: impl Into<Vec<u8>>) -> anyhow::Result<()> {
        self.supervisor
            .plant(vec![Planted { path: Path::new(&self.identity.repo).join(relative), bytes: bytes.into() }])
            .await
    }

    /// Reads a file in the repository, or at an absolute path.
    pub async fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        self.supervisor.read(&Path::new(&self.identity.repo).join(path)).await
    }

    /// Whether this is a resource that Pi finds without any package.
    pub fn is_planted_for_pi(&self, path: &str) -> bool {
        let planted = self.watched.contains_key(Path::new(path))
            || self.load.user.files().any(|(file, _)| self.identity.locate(file) == path);
        planted && path.starts_with(&self.identity.agent_dir())
    }
}
