//! Keeps the catalog's tables up to date with the registry: packages, versions, downloads, advisories and Pi's releases.
//!
//! Discovery and the schedules only queue names; [`fetch`] reads their packuments. Every cursor is stored in the same
//! transaction as the rows before it, so a crawl can be killed at any moment. The probe queue finds new versions in the tables.

mod advisories;
mod daemon;
mod discovery;
mod downloads;
mod fetch;
mod json;
mod packument;
mod pi_releases;
mod progress;
mod schedule;
mod settings;
mod summary;
mod sweep;

use std::collections::BTreeMap;

use piprobe_npm::{Client, Failure, Registries};
pub use piprobe_npm::{Pace, Traffic};
use piprobe_shared::PackageName;
use piprobe_store::{Store, entity::package::Origin};
use tokio::sync::{Mutex, watch};

pub use piprobe_shared::Service;
pub use piprobe_store::crawl::{Outcome, Progress};
pub use progress::describe as describe_progress;
pub use schedule::Schedule;
pub use settings::Settings;
use settings::{Endpoints, Switch};
pub use summary::Summary;

/// The keyword by which a package says that it is for Pi.
const KEYWORD: &str = "pi-package";
const STARTER_LIST: &str = include_str!("starter.txt");

/// How a service did. Ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    Worked,
    /// It is off, or not there, or refuses us. Asking again soon is pointless.
    Unavailable,
    Failed,
}

pub struct Crawler {
    store: Store,
    client: Client,
    settings: Settings,
    endpoints: Endpoints,
    progress: watch::Sender<Option<Progress>>,
    /// Held while a batch from the queue is being read, so that no two tasks read the same one.
    reading_queue: Mutex<()>,
    /// During a pass, the services' failures, which go in its summary and not in the log.
    pass_problems: Mutex<Option<BTreeMap<Service, String>>>,
}

impl Crawler {
    /// Makes no request and writes nothing.
    pub async fn new(store: Store, registries: Registries, settings: Settings) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            endpoints: Endpoints::choose(&settings, &registries).await?,
            client: Client::paced(registries, settings.pace, settings.contact.as_deref())?,
            settings,
            progress: watch::Sender::new(None),
            reading_queue: Mutex::new(()),
            pass_problems: Mutex::new(None),
        })
    }

    /// The latest progress of a long job, for a terminal. The same is logged and stored now and then.
    pub fn progress(&self) -> watch::Receiver<Option<Progress>> {
        self.progress.subscribe()
    }

    /// Adds the starter list. After an upgrade, has every packument parsed and classified afresh at its next check.
    async fn prepare(&self) -> anyhow::Result<()> {
        const READ_BY: &str = "read_by";
        const RELEASE: &str = env!("CARGO_PKG_VERSION");
        let read_by: Option<String> = self.store.crawl_state(READ_BY).await?;
        let write = self.store.write().await?;
        write.forget_last_run().await?;
        if self.settings.starter == Switch::On {
            write.track(&starter_names()?, Origin::Starter).await?;
        }
        if read_by.as_deref() != Some(RELEASE) {
            write.forget_etags().await?;
            write.set_crawl_state(READ_BY, &RELEASE).await?;
        }
        write.commit().await
    }

    /// Stores a service's failure for the status page, or clears it after a success.
    /// Errors of our own, such as the database's, pass through.
    async fn record_health(&self, service: Service, job: anyhow::Result<()>) -> anyhow::Result<Health> {
        let failure = job.err().map(anyhow::Error::downcast::<Failure>).transpose()?;
        let message = failure.as_ref().map(|failure| failure.public_message(service));
        let changed = self.store.set_problem(service, message.as_deref()).await?;
        match (self.pass_problems.lock().await.as_mut(), &failure) {
            (Some(problems), Some(failure)) => _ = problems.insert(service, failure.message(service)),
            (None, Some(failure)) if changed => tracing::warn!("{}", failure.message(service)),
            (None, None) if changed => tracing::info!("{} answers again", service.label()),
            _ => {}
        }
        Ok(failure
            .map_or(Health::Worked, |f| if f.cause.is_transient() { Health::Failed } else { Health::Unavailable }))
    }
}

pub fn starter_names() -> anyhow::Result<Vec<PackageName>> {
    Ok(STARTER_LIST.lines().filter(|line| !line.starts_with('#')).map(str::parse).collect::<Result<_, _>>()?)
}
