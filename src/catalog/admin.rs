//! The operator's commands: `reprobe`, `rejudge`, `hide`, `backup`, `restore` and `grant-worker`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use piprobe_crawler::queue::{self, JobQueue};
use piprobe_shared::{PackageName, PackageSpec, text};
use piprobe_store::{
    Store,
    entity::{package, pi_version, probe::Reason, version},
};
use sea_orm::prelude::*;

use super::database::Database;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Queue packages to be probed again
    Reprobe {
        /// NAME or NAME@VERSION. They go to the front of the queue, even if they were parked
        #[arg(required_unless_present = "all")]
        packages: Vec<PackageSpec>,
        /// Every package, behind new releases
        #[arg(long, conflicts_with = "packages")]
        all: bool,
        #[command(flatten)]
        database: Database,
    },
    /// Judge stored observations again, without running anything
    Rejudge {
        /// [default: all]
        packages: Vec<PackageName>,
        #[command(flatten)]
        database: Database,
    },
    /// Take packages off the site, the feeds and the queue
    Hide {
        #[arg(required = true)]
        packages: Vec<PackageName>,
        /// Show them again
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        database: Database,
    },
    /// Write the catalog to a file while it runs
    Backup {
        /// A file that does not exist yet. It will hold subscribers' addresses and secrets
        file: PathBuf,
        #[command(flatten)]
        database: Database,
    },
    /// Fill an empty catalog from a backup or a SQLite catalog
    Restore {
        /// A backup, or catalog.db from a data directory. It is only read
        file: PathBuf,
        #[command(flatten)]
        database: Database,
    },
    /// Give a PostgreSQL role the few rights that a worker needs
    GrantWorker {
        /// A role that exists already, and owns nothing
        role: String,
        #[command(flatten)]
        database: Database,
    },
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = match &self {
            Self::Restore { database, .. } | Self::GrantWorker { database, .. } => database.open().await?,
            Self::Reprobe { database, .. }
            | Self::Rejudge { database, .. }
            | Self::Hide { database, .. }
            | Self::Backup { database, .. } => database.open_existing().await?,
        };
        match self {
            Self::Reprobe { packages, all, .. } => reprobe(&store, &packages, all).await?,
            Self::Rejudge { packages, .. } => {
                let count = queue::rejudge(&store, &find_ids(&store, &packages).await?).await?;
                println!("Re-judged {}", text::count(count, "report"));
            }
            Self::Hide { packages, undo, .. } => {
                for (id, name) in find_ids(&store, &packages).await?.into_iter().zip(&packages) {
                    store.set_hidden(id, !undo).await?;
                    println!("{name} is {}", if undo { "shown" } else { "hidden" });
                }
            }
            Self::Backup { file, .. } => {
                store.back_up(&file).await?;
                println!("Wrote {}", file.display());
            }
            Self::Restore { file, database } => {
                store.restore(&file, &database.data_dir()?).await?;
                println!("Restored {}", file.display());
            }
            Self::GrantWorker { role, .. } => {
                JobQueue::open(&store).await?;
                store.grant_worker(&role).await?;
                println!("{} can now take probe jobs and hand back observations", text::printable(&role));
            }
        }
        store.close().await
    }
}

async fn reprobe(store: &Store, packages: &[PackageSpec], all: bool) -> anyhow::Result<()> {
    let matrix = pi_version::matrix(store.db()).await?;
    ensure!(!matrix.is_empty(), "no Pi release is known yet; run `piprobe crawl` first");
    let mut wanted = Vec::new();
    for spec in packages {
        let package = find(store, &spec.name).await?;
        ensure!(!package.hidden, "{} is hidden; show it first with `piprobe hide --undo`", spec.name);
        ensure!(*package.state == package::State::Listed, "the registry does not serve {}", spec.name);
        wanted.push((package.id, wanted_version(store, &package, spec).await?));
    }
    let write = store.write().await?;
    for (package_id, version) in &wanted {
        write.owe_now(*package_id, version, &matrix).await?;
    }
    let count = if all { write.owe_all(Reason::Reprobe).await? } else { wanted.len() };
    write.commit().await?;
    println!("Queued {} on Pi {}", text::count(count, "package"), text::list(&matrix, 10));
    Ok(())
}

pub async fn find(store: &Store, name: &PackageName) -> anyhow::Result<package::Model> {
    let found = package::Entity::find().filter(package::Column::Name.eq(name.as_str())).one(store.db()).await?;
    found.with_context(|| format!("{name} is not in the catalog"))
}

async fn find_ids(store: &Store, names: &[PackageName]) -> anyhow::Result<Vec<i64>> {
    let mut ids = Vec::new();
    for name in names {
        ids.push(find(store, name).await?.id);
    }
    Ok(ids)
}

/// The newest published version that a spec allows. With no version or range, that is the latest.
pub async fn wanted_version(store: &Store, package: &package::Model, spec: &PackageSpec) -> anyhow::Result<String> {
    let latest = package.version.as_deref().unwrap_or_default();
    let Some(wanted) = spec.wanted.as_deref().filter(|wanted| *wanted != "latest") else {
        return Ok(latest.to_owned());
    };
    let range =
        nodejs_semver::Range::parse(wanted).ok().with_context(|| format!("{wanted:?} is not a version or a range"))?;
    let rows = version::Entity::find().filter(version::Column::PackageId.eq(package.id)).all(store.db()).await?;
    let served = rows
        .into_iter()
        .filter(|row| !row.removed)
        .filter_map(|row| Some((nodejs_semver::Version::parse(&row.version).ok()?, row.version)));
    let best = served.filter(|(version, _)| range.satisfies(version)).max().map(|(_, text)| text);
    best.with_context(|| format!("{} has no version {wanted}; the latest is {latest}", spec.name))
}
