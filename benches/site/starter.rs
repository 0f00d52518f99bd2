//! Real reports, READMEs and observations, from probing the starter list once.

use std::{fs, path::Path};

use piprobe_store::{Store, dump::DumpLine, entity::report_body};
use sea_orm::EntityTrait;

use crate::server::{DATABASE, Server};

const PI_VERSIONS: &str = "1.11.0,1.5.0";

pub struct Starter {
    pub lines: Vec<DumpLine>,
    /// As they are stored.
    pub observations: Vec<Vec<u8>>,
}

impl Starter {
    /// Makes the catalog in `folder`, unless an earlier run did.
    pub async fn obtain(folder: &Path) -> anyhow::Result<Self> {
        if !folder.join("complete").exists() {
            eprintln!("Probing the starter list, from the registry that npm is configured with");
            fs::create_dir_all(folder)?;
            let server = Server::start_on_npm(folder, PI_VERSIONS).await?;
            let is_done = |versions: &serde_json::Value| {
                let counts = versions["items"].as_array().into_iter().flatten().map(|pi| {
                    pi["verdicts"].as_object().into_iter().flatten().filter_map(|(_, count)| count.as_u64()).sum()
                });
                matches!(Vec::<u64>::from_iter(counts)[..], [headline, older] if headline >= 12 && headline == older)
            };
            server.wait_for("/api/v1/pi-versions", is_done).await?;
            fs::write(folder.join("complete"), "")?;
        }
        let store = Store::open_file(&folder.join(DATABASE)).await?;
        let bodies = report_body::Entity::find().all(store.db()).await?;
        Ok(Self {
            lines: store.dump_page(0, 100).await?.into_iter().map(|(_, line)| line).collect(),
            observations: bodies.into_iter().filter_map(|body| body.observations).collect(),
        })
    }
}
