//! A stand-in for npm's registry, downloads and replication services, each on its own loopback port.
//!
//! It answers as the real services are documented or observed to, quirks included. It runs on a thread of its own, so
//! it works from plain and async tests alike, and it stops when dropped. Its methods panic on misuse, as tests want.

mod downloads;
mod ecosystem;
mod gate;
mod http;
mod package;
mod registry;
mod replication;
mod search;
mod server;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde_json::{Value, json};

pub use ecosystem::Planted;
pub use gate::{Allowance, Fault, Injection, Request, Service};
pub use package::Package;
use server::Server;
use world::{Stale, World};

/// How the services behave. The default has npm's search window, but no rate limit and no unsteady pages.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The registry's port; the downloads and replication services take the next two. With 0, any three free ports.
    pub port: u16,
    /// The largest `from` that search honours. Past it, search gives page one again.
    pub search_window: usize,
    pub search_allowance: Option<Allowance>,
    pub downloads_allowance: Option<Allowance>,
    /// Search pages drift, lose a row or come back empty now and then, and `total` is overstated.
    pub unsteady_search: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { port: 0, search_window: 5000, search_allowance: None, downloads_allowance: None, unsteady_search: false }
    }
}

impl Settings {
    /// Every quirk, on a clock that runs `speed` times as fast as npm's rate limiters.
    pub fn quirky(speed: u32) -> Self {
        Self {
            search_allowance: Some(Allowance { burst: 10, refill: Duration::from_secs(6) / speed }),
            downloads_allowance: Some(Allowance { burst: 40, refill: Duration::from_secs(2) / speed }),
            unsteady_search: true,
            ..Self::default()
        }
    }
}

pub struct Standin {
    world: Arc<Mutex<World>>,
    server: Server,
}

impl Standin {
    pub fn start() -> Self {
        Self::start_with(Settings::default()).expect("loopback should have free ports")
    }

    pub fn start_with(settings: Settings) -> anyhow::Result<Self> {
        let port = settings.port;
        let world = Arc::new(Mutex::new(World::new(settings)));
        Ok(Self { server: Server::start(port, &world)?, world })
    }

    /// The registry's address, with a trailing slash.
    pub fn url(&self) -> &str {
        self.service_url(Service::Registry)
    }

    pub fn service_url(&self, service: Service) -> &str {
        self.server.url(service)
    }

    /// The variables that point `piprobe` at all three services, with no waits between requests.
    pub fn env(&self) -> [(&'static str, &str); 4] {
        [
            ("PIPROBE_REGISTRY_URL", self.url()),
            ("PIPROBE_DOWNLOADS_URL", self.service_url(Service::Downloads)),
            ("PIPROBE_REPLICATION_URL", self.service_url(Service::Replication)),
            ("PIPROBE_PACE", "off"),
        ]
    }

    /// Adds a version, or replaces it, and makes it `latest` unless the package names another tag.
    pub fn publish(&self, package: Package) {
        let release = package.pack(self.url());
        self.world().publish(release);
    }

    /// Publishes, but the next `reads` requests for the packument still get the one from before.
    pub fn publish_lagging(&self, package: Package, reads: usize) {
        let release = package.pack(self.url());
        let mut world = self.world();
        let body = world.find(&release.name).map(registry::full_packument);
        world.publish(release).stale = Some(Stale { body, reads });
    }

    /// Publishes with a feed row that lands behind the head, where a follower's cursor has already been.
    pub fn publish_late(&self, package: Package) {
        let release = package.pack(self.url());
        let name = release.name.clone();
        let mut world = self.world();
        world.publish(release);
        world.move_row_back(&name);
    }

    /// Sets `deprecated` on every version: a message, `true`, or `false` or `""` to take it back.
    pub fn deprecate(&self, name: &str, message: impl Into<Value>) {
        let message = message.into();
        self.world().change(name, |document| document.versions.iter_mut().for_each(|v| v.deprecate(&message)));
    }

    /// Leaves npm's stub behind, and a `deleted` row in the feed.
    pub fn unpublish(&self, name: &str) {
        self.world().change(name, world::Document::unpublish);
    }

    /// Leaves npm's stub behind, and no row in the feed.
    pub fn unpublish_quietly(&self, name: &str) {
        self.world().edit(name, world::Document::unpublish);
    }

    /// Takes one version out of `versions` and leaves it in `time`.
    pub fn remove_version(&self, name: &str, version: &str) {
        self.world().change(name, |document| document.remove_version(version));
    }

    /// The name answers 404 from now on.
    pub fn purge(&self, name: &str) {
        self.world().change(name, |document| {
            document.unpublish();
            document.purged = true;
        });
    }

    /// Replaces the package with the placeholder that npm leaves after removing malware.
    pub fn hold_for_security(&self, name: &str) {
        self.unpublish_quietly(name);
        let holder = Package::library(name, "0.0.1-security")
            .set("description", "security holding package")
            .set("repository", json!({"type": "git", "url": "git+https://github.com/npm/security-holder.git"}))
            .maintainers(["npm"]);
        self.publish(holder);
    }

    /// Serves these bytes as the packument of a published name, until its next publish.
    pub fn serve_document(&self, name: &str, body: impl Into<Vec<u8>>) {
        self.world().change(name, |document| document.verbatim = Some(body.into().into()));
    }

    /// Cuts a tarball short, so that it no longer matches its integrity.
    pub fn corrupt_tarball(&self, name: &str, version: &str) {
        self.world().edit(name, |document| {
            let release = document.versions.iter_mut().find(|v| v.version == version).expect("no such version");
            release.tarball.truncate(release.tarball.len() / 2);
        });
    }

    /// With `None`, the downloads service does not know the name and search shows 0.
    pub fn set_downloads(&self, name: &str, monthly: Option<u64>) {
        self.world().edit(name, |document| document.monthly_downloads = monthly);
    }

    /// The downloads service's firewall answers 403 to any batch that holds both names.
    pub fn forbid_downloads_pair(&self, first: &str, second: &str) {
        self.world().forbidden_pairs.push([first.to_owned(), second.to_owned()]);
    }

    /// `vulnerable_versions` is a simple range, such as `<1.0.1`.
    pub fn add_advisory(&self, name: &str, vulnerable_versions: &str, severity: &str, title: &str) {
        let mut world = self.world();
        let id = 1_000_001 + world.advisories.len();
        let advisory = json!({
            "id": id, "url": format!("https://advisories.example/{id}"), "title": title, "severity": severity,
            "vulnerable_versions": vulnerable_versions, "cwe": ["CWE-400"], "cvss": {"score": 7.5, "vectorString": null},
        });
        world.advisories.push((name.to_owned(), advisory));
    }

    /// Numbers the feed afresh from 1, so that the head falls below every follower's cursor.
    pub fn reset_feed(&self) {
        self.world().renumber_feed();
    }

    /// Moves the feed's head on, as the rest of npm does by about 170,000 a day.
    pub fn advance_feed(&self, sequence_numbers: u64) {
        self.world().head += sequence_numbers;
    }

    /// The registry answers 401 to requests without `Authorization: Bearer <token>`.
    pub fn require_token(&self, token: &str) {
        self.world().gate.token = Some(token.to_owned());
    }

    pub fn inject(&self, injection: impl Into<Injection>) {
        self.world().gate.injections.push(injection.into());
    }

    pub fn clear_faults(&self) {
        self.world().gate.injections.clear();
    }

    /// Every request answered so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.world().gate.log.clone()
    }

    /// The same, and empties the log.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.world().gate.log)
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().expect("the stand-in has panicked")
    }
}
