//! Each web process keeps its own catalog and index up with the database.

use std::{fs, path::Path};

use piprobe_shared::{UseCase, Verdict};
use piprobe_store::entity::package;
use reqwest::StatusCode;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, sea_query::Expr};

use crate::{
    samples::{self, FULL, OLD_PI, unprobed, with_tools},
    site::{Catalog, expect},
    support::{
        database::Database,
        eventually,
        reports::{Edit, report},
    },
};

on_both_databases!(two_processes_see_every_write);

async fn two_processes_see_every_write(database: Database) {
    let catalog = Catalog::new(database, samples::catalog()).await;
    let sites = [catalog.serve().await, catalog.serve().await];
    let everywhere = async |query: &str, expected: &[&str]| {
        for site in &sites {
            site.wait_to_find(query, expected).await;
        }
    };
    let mut probed = unprobed("pi-newcomer", "Delegation to subagents", 0);
    probed.reports.push(with_tools(
        report("pi-newcomer", "2.0.0", Verdict::Ready).passing(UseCase::Subagents, 10),
        &["spawn_minion"],
    ));
    catalog.store.import(vec![probed]).await.unwrap();
    everywhere("q=minion&verdict=ready", &["pi-newcomer"]).await;

    // A release has no verdict until it has been probed itself.
    let release = piprobe_store::dump::DumpLine {
        version: "3.0.0".into(),
        published_at: Some(chrono::Utc::now()),
        ..unprobed("pi-chores", "Now with kanban", 1)
    };
    catalog.store.import(vec![release]).await.unwrap();
    everywhere("q=kanban&verdict=pending", &["pi-chores"]).await;
    everywhere("q=checklist", &[]).await;

    catalog.store.choose_pi_versions(&[OLD_PI.parse().unwrap()]).await.unwrap();
    everywhere("verdict=broken", &[FULL]).await;

    let write = catalog.store.write().await.unwrap();
    let hide = package::Entity::update_many().col_expr(package::Column::Hidden, Expr::value(true));
    let hide = hide.col_expr(package::Column::Revision, Expr::value(write.revision()));
    hide.filter(package::Column::Name.eq(FULL)).exec(write.db()).await.unwrap();
    write.commit().await.unwrap();
    everywhere("q=zeppelins", &[]).await;
    for path in ["/package/@acme/pi-finder", "/api/v1/packages/@acme/pi-finder", "/badge/@acme/pi-finder.svg"] {
        expect(sites[0].get(path), StatusCode::NOT_FOUND).await;
    }
}

fn each_file(folder: &Path, damage: impl Fn(&Path)) {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|ending| ending != "json" && ending != "lock"))
        .for_each(|path| damage(&path));
}

#[tokio::test]
async fn a_lost_or_damaged_index_rebuilds_itself() {
    let damages: [fn(&Path); 5] = [
        |folder| fs::remove_dir_all(folder).unwrap(),
        |folder| fs::write(folder.join("meta.json"), "{").unwrap(),
        |folder| each_file(folder, |file| fs::write(file, "x").unwrap()),
        |folder| each_file(folder, |file| fs::remove_file(file).unwrap()),
        |folder| {
            each_file(folder, |file| fs::write(file, [b"garbage", &fs::read(file).unwrap()[7..]].concat()).unwrap())
        },
    ];
    let catalog = Catalog::sample().await;
    let mut site = catalog.serve().await;
    for damage in damages {
        assert_eq!(site.found("q=zeppelins").await, [FULL]);
        drop(site);
        let claim = fs::File::open(catalog.index_dir().join("0.lock")).unwrap();
        eventually("the site to let go of its index", async || claim.try_lock().ok()).await;
        damage(&catalog.index_dir().join("0"));
        claim.unlock().unwrap();
        site = catalog.serve().await;
    }
    assert_eq!(site.found("q=zeppelins").await, [FULL]);

    fs::remove_dir_all(catalog.index_dir()).unwrap();
    catalog.store.import(vec![unprobed("pi-late", "Airships and zeppelins", 0)]).await.unwrap();
    site.wait_to_find("q=zeppelins", &["pi-late", FULL]).await;
    assert!(catalog.index_dir().join("0/meta.json").exists());
}

#[tokio::test]
async fn search_works_where_no_index_can_be_written() {
    let catalog = Catalog::sample().await;
    fs::write(catalog.index_dir(), "not a folder").unwrap();
    assert_eq!(catalog.serve().await.found("q=zeppelins").await, [FULL]);
}

#[tokio::test]
async fn a_large_catalog_opens_on_descriptions_and_then_gains_readmes() {
    let many = (0..2_100).map(|n| piprobe_store::dump::DumpLine::new(&format!("pi-{n}"), "1.0.0"));
    let catalog = Catalog::of(many.chain(samples::catalog()).collect()).await;
    let site = catalog.serve().await;
    assert_eq!(site.found("q=checklist").await, ["pi-chores"]);
    site.wait_to_find("q=zeppelins", &[FULL]).await;
    assert_eq!(site.found("q=online").await, [FULL, "pi-lookup", "pi-crashy"]);
}
