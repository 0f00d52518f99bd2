//! Who offers a tool.

use piprobe_shared::text;
use piprobe_store::Digest;
use serde::Serialize;
use utoipa::ToSchema;

use super::item::{Item, Window};
use crate::{
    catalog::Snapshot,
    http::{Problem, Result},
};

#[derive(Serialize, ToSchema)]
pub struct ToolOwners<'a> {
    pub name: &'a str,
    pub total: usize,
    /// Most used first.
    pub items: Vec<ToolOwner<'a>>,
}

#[derive(Serialize, ToSchema)]
pub struct ToolOwner<'a> {
    #[serde(flatten)]
    pub item: Item<'a>,
    /// Whether it registers the tool while loading. Pi does not start with two such packages.
    pub registers_at_load: bool,
}

pub fn owners<'a>(snapshot: &'a Snapshot, name: &'a str, window: Window) -> Result<ToolOwners<'a>> {
    let key = Digest::short_name(name);
    let owners = snapshot.offering(&key);
    let total = owners.len();
    if total == 0 {
        let name = text::one_line(name, 80);
        return Err(Problem::not_found(format!("No probed package offers a tool called \"{name}\".")));
    }
    let items = window.of(owners).map(|package| ToolOwner {
        item: Item::new(package, snapshot.headline_pi()),
        registers_at_load: package.has_exclusive(&key),
    });
    Ok(ToolOwners { name, total, items: items.collect() })
}
