//! Finding and opening the catalog's database.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf};

use anyhow::{Context, ensure};
use piprobe_store::Store;

const SQLITE_FILE: &str = "catalog.db";

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct Database {
    /// Where the database and the search index are kept [default: piprobe in the user's data directory]
    #[arg(long, env = "PIPROBE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A postgres:// or sqlite: URL [default: SQLite in the data directory]
    #[arg(long, env = "PIPROBE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl Database {
    /// Creates the folder, for its owner alone: the database holds subscribers' addresses.
    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let dir = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("piprobe")));
        let dir = dir.context("this user has no data directory; set PIPROBE_DATA_DIR")?;
        DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(&dir)
            .with_context(|| format!("cannot create the data directory {}", dir.display()))?;
        Ok(dir)
    }

    /// Opens the catalog under any role, creating it if need be.
    pub async fn open_for_worker(&self) -> anyhow::Result<Store> {
        match self.url() {
            Some(url) => Store::open(url).await,
            None => Store::open_file(&self.data_dir()?.join(SQLITE_FILE)).await,
        }
    }

    /// Opens the catalog, creating it if need be.
    pub async fn open(&self) -> anyhow::Result<Store> {
        let store = self.open_for_worker().await?;
        ensure!(
            store.may_write().await?,
            "this database role can only run `piprobe worker`; use the catalog's own role"
        );
        Ok(store)
    }

    /// For commands that would succeed, to no purpose, on a new and empty catalog in a mistyped folder.
    pub async fn open_existing(&self) -> anyhow::Result<Store> {
        if self.url().is_none() {
            let dir = self.data_dir()?;
            ensure!(dir.join(SQLITE_FILE).exists(), "there is no catalog in {}; set PIPROBE_DATA_DIR", dir.display());
        }
        self.open().await
    }

    fn url(&self) -> Option<&str> {
        self.database_url.as_deref().map(str::trim).filter(|url| !url.is_empty())
    }
}
