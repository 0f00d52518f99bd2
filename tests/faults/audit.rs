//! What must hold when it is all over.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use piprobe_shared::{FindingCode, Report, Severity, Verdict, change::ChangeKind};
use piprobe_store::entity::{change, package, report, verdict_history};
use serde_json::Value;

use crate::{
    PI_VERSIONS,
    cluster::{Cluster, Role},
    isolation,
    packages::{Kind, Packages, SECOND},
    support::{endpoint::Endpoint, eventually},
};

/// What a fault could have changed in a report. Notes are left out, since some are about timing.
fn gist(report: &Report) -> (Verdict, Vec<String>, BTreeSet<FindingCode>) {
    let tools = report.tools.iter().map(|tool| tool.name.clone()).collect();
    let findings = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
    (report.verdict, tools, findings.map(|finding| finding.code).collect())
}

async fn names(cluster: &Cluster) -> BTreeMap<i64, String> {
    cluster.all::<package::Entity>().await.into_iter().map(|row| (row.id, row.name)).collect()
}

/// Each version has one report on each Pi, the same as a probe gives now that all is calm, and never had another verdict.
pub async fn reports(cluster: &Cluster, packages: &Packages) {
    let names = names(cluster).await;
    let rows = cluster.all::<report::Entity>().await;
    let mut calm = BTreeMap::new();
    let mut expected_rows = 0;
    for planned in &packages.0 {
        for (version, pi) in planned.versions().iter().flat_map(|version| PI_VERSIONS.map(|pi| (*version, pi))) {
            let is_it = |row: &&report::Model| {
                (&*names[&row.package_id], &*row.version, &*row.pi_version) == (&planned.name, version, pi)
            };
            let found: Vec<_> = rows.iter().filter(is_it).collect();
            assert_eq!(found.len(), 1, "{}@{version} on {pi}", planned.name);
            expected_rows += 1;

            let kind = if planned.kind == Kind::Vanishing { Kind::Foreign } else { planned.kind };
            let expected = calm.entry((kind, version, pi)).or_insert_with(|| {
                let like = packages.0.iter().find(|other| other.kind == kind).unwrap();
                let probe = ["probe", "--json", "--pi", pi, &format!("npm:{}@{version}", like.name)];
                gist(&serde_json::from_slice(&cluster.piprobe().args(probe).output().unwrap().stdout).unwrap())
            });
            let report = cluster.store.report(found[0].id).await.unwrap();
            assert_eq!(&gist(&report), expected, "{}@{version} on {pi}: {:#?}", planned.name, report.findings);
            assert_eq!(report.verdict == Verdict::Broken, version == SECOND);
            assert_eq!(report.tools.is_empty(), version == SECOND || kind == Kind::Foreign);
        }
    }
    assert_eq!(rows.len(), expected_rows);
    assert_eq!(cluster.all::<verdict_history::Entity>().await.len(), expected_rows);
}

/// Each thing that happened is in the log once, and reached the subscriber under one id.
pub async fn events(cluster: &Cluster, packages: &Packages, endpoint: &Endpoint) {
    let names = names(cluster).await;
    let mut log = cluster.all::<change::Entity>().await;
    log.sort_by_key(|row| row.id);
    let mut logged = BTreeMap::<_, Vec<_>>::new();
    for row in log.iter().filter(|row| row.announced && *row.kind != ChangeKind::PickChanged) {
        logged.entry(&names[&row.package_id]).or_default().push(*row.kind);
    }
    for planned in &packages.0 {
        let later = match planned.kind {
            Kind::Regressing => Some(ChangeKind::VerdictChanged),
            Kind::Vanishing => Some(ChangeKind::Unpublished),
            Kind::Extension | Kind::Foreign => None,
        };
        let expected: Vec<_> = [ChangeKind::FirstVerdict].into_iter().chain(later).collect();
        assert_eq!(logged.remove(&planned.name).unwrap_or_default(), expected, "{}", planned.name);
    }

    // A delivery that a crash interrupted may come twice, and its id then says so.
    let announced: Vec<_> = log.iter().filter(|row| row.announced).map(|row| row.id).collect();
    let delivered = eventually("every event to be delivered", async || {
        let received = endpoint.at("/all");
        let by_id =
            received.iter().map(|request| (request.id().to_owned(), request.json()["data"]["id"].as_i64().unwrap()));
        Some(by_id.collect::<BTreeSet<_>>()).filter(|delivered| delivered.len() >= announced.len())
    });
    let mut delivered: Vec<_> = delivered.await.into_iter().map(|(_, change_id)| change_id).collect();
    delivered.sort_unstable();
    assert_eq!(delivered, announced);
}

/// Each site's own index has caught up.
pub async fn sites(cluster: &Cluster, packages: &Packages) {
    piprobe_npm::install_tls_provider();
    let count = |kind| packages.0.iter().filter(|planned| planned.kind == kind).count();
    let foreign = count(Kind::Foreign) + count(Kind::Vanishing);
    let expected = [("broken", count(Kind::Regressing)), ("not_applicable", foreign), ("pending", 0)];
    for site in cluster.members.iter().filter(|member| member.role != Role::Worker) {
        for (verdict, count) in expected {
            let url = format!("http://{}/api/v1/packages?q=pi&verdict={verdict}", site.address);
            let total = async || reqwest::get(&url).await.ok()?.json::<Value>().await.ok()?["total"].as_u64();
            eventually(&url, async || total().await.filter(|total| *total == count as u64)).await;
        }
    }
}

/// No process, no unfinished install, no stray temporary folder, and no panic in any log.
pub fn leavings() {
    assert_eq!(isolation::other_processes(), [""; 0]);
    let paths = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let unfinished: Vec<_> =
        paths(isolation::installs_dir()).filter(|path| !path.join("record.json").exists()).collect();
    assert!(unfinished.is_empty(), "{unfinished:?}");
    let is_database = |path: &std::path::Path| path.join("cluster").exists() || path.join("catalog.db").exists();
    for path in paths(std::env::temp_dir()).filter(|path| !is_database(path)) {
        let name = path.file_name().unwrap().to_string_lossy();
        // npm keeps Node's compile cache there.
        assert!(
            ["cache", "data-", "node-compile-cache"].iter().any(|ours| name.starts_with(ours)),
            "{path:?} was left"
        );
    }
    for log in paths(isolation::logs_dir()) {
        assert!(!fs::read_to_string(&log).unwrap().contains("panicked"), "{log:?}");
    }
}
