//! The commands that go through a whole catalog.

use std::{fs, path::Path, time::Instant};

use anyhow::ensure;
use piprobe_store::{Store, entity::report_body};
use sea_orm::prelude::*;

use crate::server::{self, DATABASE};

/// The reports that get real observations, to be judged again.
const REJUDGED: i64 = 3000;

pub async fn measure(dump: &Path, observations: &[Vec<u8>]) -> anyhow::Result<()> {
    let work = tempfile::tempdir()?;
    let [mirror, restored, backup] = ["mirror", "restored", "backup.db"].map(|name| work.path().join(name));
    let time = |folder: &Path, command: &str, file: Option<&Path>| {
        fs::create_dir_all(folder)?;
        let started = Instant::now();
        let output = server::piprobe(folder).arg(command).args(file).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        println!("  piprobe {command}: {:.1?}; {}", started.elapsed(), String::from_utf8_lossy(&output.stdout).trim());
        Ok(())
    };
    time(&mirror, "import", Some(dump))?;
    time(&mirror, "backup", Some(&backup))?;
    time(&restored, "restore", Some(&backup))?;

    let store = Store::open_file(&restored.join(DATABASE)).await?;
    for (id, packed) in (1..=REJUDGED).zip(observations.iter().cycle()) {
        let update = report_body::Entity::update_many().filter(report_body::Column::ReportId.eq(id));
        update.col_expr(report_body::Column::Observations, Expr::value(packed.clone())).exec(store.db()).await?;
    }
    store.close().await?;
    time(&restored, "rejudge", None)
}
