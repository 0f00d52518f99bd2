//! Which probes are owed, and in what order.

use piprobe_shared::Verdict::Ready;
use piprobe_store::{
    Metadata, ProbeRequested,
    dump::DumpLine,
    entity::{package::Origin, pi_version},
};

use crate::support::{
    catalog::Catalog,
    database::Database,
    reports::{Edit, PI, report},
};

on_both_databases!(
    requests_come_before_releases_then_a_new_pi_then_backfill_by_downloads,
    a_release_supersedes_the_last_unless_someone_pinned_it,
    other_pi_versions_follow_the_headline_and_then_nothing_is_owed,
    a_hidden_package_is_not_probed,
    an_import_spares_the_probes_and_plans_across_batches,
);

async fn requests_come_before_releases_then_a_new_pi_then_backfill_by_downloads(database: Database) {
    let catalog = Catalog::new(database).await;
    for (name, downloads) in [("known-small", 1), ("known-big", 2), ("released", 0)] {
        catalog.backfill(name, downloads).await;
        catalog.settle(report(name, "1.0.0", Ready)).await;
    }
    for (name, downloads) in [("small", 10), ("big", 9_000_000_000), ("asked", 0)] {
        catalog.backfill(name, downloads).await;
    }
    catalog.use_pi(&["1.12.0"]).await;
    catalog.release("released", "2.0.0").await;
    catalog.store.request_package(&"asked".parse().unwrap(), Origin::Requested).await.unwrap();
    let order = ["asked@1.0.0", "released@2.0.0", "known-big@1.0.0", "known-small@1.0.0", "big@1.0.0", "small@1.0.0"];
    assert_eq!(catalog.owed().await, order.map(|package| format!("{package} on 1.12.0")));
}

async fn a_release_supersedes_the_last_unless_someone_pinned_it(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.release("pi-a", "1.0.0").await;
    assert_eq!(catalog.owed().await, ["pi-a@1.0.0 on 1.11.0"]);
    catalog.release("pi-a", "1.1.0").await;
    assert_eq!(catalog.owed().await, ["pi-a@1.1.0 on 1.11.0"]);

    let id = catalog.package("pi-a").await.id;
    let request = async |version, pi| catalog.store.request_probe(id, version, pi).await.unwrap();
    assert_eq!(request("1.1.0", PI).await, ProbeRequested::Owed);
    assert_eq!(request("9.9.9", PI).await, ProbeRequested::NoSuchVersion);
    assert_eq!(request("1.1.0", "9.9.9").await, ProbeRequested::NoSuchPiVersion);
    catalog.release("pi-a", "1.2.0").await;
    assert_eq!(catalog.owed().await, ["pi-a@1.1.0 on 1.11.0", "pi-a@1.2.0 on 1.11.0"]);
}

async fn other_pi_versions_follow_the_headline_and_then_nothing_is_owed(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.use_pi(&[PI, "1.5.0"]).await;
    catalog.backfill("pi-a", 1000).await;
    catalog.backfill("pi-b", 1).await;
    catalog.settle(report("pi-a", "1.0.0", Ready)).await;
    assert_eq!(catalog.owed().await, ["pi-b@1.0.0 on 1.11.0", "pi-a@1.0.0 on 1.5.0"]);
    catalog.settle(report("pi-b", "1.0.0", Ready)).await;
    for name in ["pi-a", "pi-b"] {
        catalog.settle(report(name, "1.0.0", Ready).on_pi("1.5.0")).await;
    }
    catalog.use_pi(&["1.5.0", PI]).await;
    assert!(catalog.owed().await.is_empty());

    let revision = catalog.store.revision().await.unwrap();
    catalog.store.plan_probes().await.unwrap();
    assert_eq!(catalog.store.revision().await.unwrap(), revision, "an unchanged catalog costs no write");
}

async fn a_hidden_package_is_not_probed(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.backfill("pi-a", 0).await;
    assert_eq!(catalog.owed().await.len(), 1);
    for (hidden, owed) in [(true, 0), (false, 1)] {
        catalog.store.set_hidden(catalog.package("pi-a").await.id, hidden).await.unwrap();
        assert_eq!(catalog.owed().await.len(), owed);
    }
}

async fn an_import_spares_the_probes_and_plans_across_batches(database: Database) {
    let catalog = Catalog::new(database).await;
    catalog.use_pi(&[]).await;
    let described = |text: &str| Metadata { description: text.into(), ..Default::default() };
    let line = |n: usize| {
        let name = format!("pi-{n}");
        let reports = Vec::from_iter(n.is_multiple_of(100).then(|| report(&name, "1.0.0", Ready).on_pi("1.11.3")));
        DumpLine { reports, metadata: described("nul \0"), ..DumpLine::new(&name, "1.0.0") }
    };
    let lines: Vec<_> = (0..1200).map(line).collect();
    let imported = catalog.store.import(lines.clone()).await.unwrap();
    assert_eq!((imported.packages, imported.reports), (1200, 12));
    assert_eq!(catalog.probes().await.len(), 1188);
    assert_eq!(pi_version::matrix(catalog.store.db()).await.unwrap(), ["1.11.3"]);
    assert_eq!(catalog.store.import(lines.clone()).await.unwrap(), Default::default());
    assert!(catalog.announced().await.is_empty());

    let dumped = catalog.store.dump_page(0, 1).await.unwrap();
    assert_eq!(dumped[0].1, DumpLine { metadata: described("nul \\u{0}"), ..lines[0].clone() });
}
