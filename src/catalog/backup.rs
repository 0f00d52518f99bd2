//! `piprobe backup` and `piprobe restore`.

use std::path::PathBuf;

use super::database::Database;

#[derive(clap::Args)]
pub struct Backup {
    /// A file that does not exist yet. It will hold subscribers' addresses and secrets
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

impl Backup {
    pub async fn run(self) -> anyhow::Result<()> {
        self.database.open_existing().await?.back_up(&self.file).await?;
        println!("Wrote {}", self.file.display());
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// A backup, or catalog.db from a data directory. It is only read
    file: PathBuf,
    #[command(flatten)]
    database: Database,
}

impl Restore {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.database.open().await?;
        store.restore(&self.file, &self.database.data_dir()?).await?;
        println!("Restored {}", self.file.display());
        store.close().await
    }
}
